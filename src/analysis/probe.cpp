#include "analysis/probe.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/soft_masks.h"
#include "core/primitives/softmax.h"

namespace onnxverify::analysis {

bool constrains_inputs(const spec::Row& row) {
  return std::ranges::all_of(
      row.terms, [](const spec::Term& term) { return term.side == spec::Term::Side::Input; });
}

std::vector<float> Sampler::point() {
  std::vector<std::uint32_t> elements(box_.lower.size());
  std::iota(elements.begin(), elements.end(), 0U);
  std::vector<float> drawn(elements.size());
  redraw(elements, drawn);
  return drawn;
}

void Sampler::redraw(std::span<const std::uint32_t> elements, std::span<float> point) {
  constexpr std::size_t kSteps = 1U << 16U;
  const std::size_t steps = below(3) == 0 ? kSteps : 1;
  for (const std::uint32_t i : elements) {
    const double part = static_cast<double>(below(steps + 1)) / static_cast<double>(steps);
    point[i] = static_cast<float>(std::lerp<double>(box_.lower[i], box_.upper[i], part));
  }
}

void Probe::run(std::span<const float> input) const {
  std::ranges::copy(input, values_.bounds(values_.plan().layer(0)).lower);
  core::evaluate(values_);
}

double Probe::weight(std::uint32_t index, std::uint32_t j) const {
  const core::Layer& layer = values_.plan().layer(index);
  const float y = values(layer)[j];
  return values_.plan().parameters<core::SoftmaxParameters>(layer).logarithm != 0 ? std::exp(y) : y;
}

double Probe::blocked_weight(std::uint32_t index) const {
  const core::Plan plan = values_.plan();
  const auto& softmax = plan.parameters<core::SoftmaxParameters>(plan.layer(index));
  double most = 0;
  for (std::uint32_t first = 0; first < plan.layer(index).size; first += softmax.width) {
    double total = 0;
    for (std::uint32_t j = first; j < first + softmax.width; ++j) {
      total += is_soft(core::mask_of(plan, softmax, j)) ? weight(index, j) : 0;
    }
    most = core::max(total, most);
  }
  return most;
}

double Probe::blocked_lead(std::uint32_t index) const {
  const core::Plan plan = values_.plan();
  const auto& softmax = plan.parameters<core::SoftmaxParameters>(plan.layer(index));
  const std::span<const float> scores = values(plan.input(plan.layer(index)));
  double most = -INFINITY;
  for (std::uint32_t first = 0; first < scores.size(); first += softmax.width) {
    double blocked = -INFINITY;
    double visible = -INFINITY;
    for (std::uint32_t j = first; j < first + softmax.width; ++j) {
      const core::MaskEntry mask = core::mask_of(plan, softmax, j);
      const double kept = mask.kind == core::MaskEntry::Kind::Adds ? scores[j] : 0;
      double& best = is_soft(mask) ? blocked : visible;
      best = core::max(kept + mask.offset, best);
    }
    most = core::max(blocked - visible, most);
  }
  return most;
}

}  // namespace onnxverify::analysis
