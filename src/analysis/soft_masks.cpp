#include "analysis/soft_masks.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/probe.h"
#include "core/elementary.h"
#include "core/primitives/softmax.h"
#include "proof/crown.h"

namespace onnxverify::analysis {
namespace {

using Row = core::SoftmaxRow<float>;

/// An execution that does not subtract the row's maximum needs the score itself to be that low.
bool vanishes(const Row& row, std::uint32_t k) {
  return !row.matters(k) && (row.softmax.spelled_out == 0 || row.blocked(k) ||
                             row.score(k).upper <= -core::kVanishingGap);
}

void add_row(const Row& row, SoftMaskBounds& found) {
  double best_blocked = -INFINITY;
  double best_visible = -INFINITY;
  double count = 0;
  for (std::uint32_t k = 0; k < row.softmax.width; ++k) {
    const bool is_gone = vanishes(row, k);
    found.vanishing[row.first + k] = found.vanishing[row.first + k] && is_gone;
    if (is_soft(row.mask(k))) {
      found.all_vanish = found.all_vanish && is_gone;
      best_blocked = std::max<double>(best_blocked, row.score(k).upper);
      ++count;
    } else if (!row.blocked(k)) {
      best_visible = std::max<double>(best_visible, row.score(k).lower);
    }
  }
  if (count > 0) {
    // Each blocked weight is at most exp(its score - the best visible score).
    const double lead = core::min<double>(core::up(best_blocked - best_visible), INFINITY);
    const double leak = core::up(count * core::exp_bounds(lead).upper);
    found.lead = std::max(found.lead, lead);
    found.real_leak = std::max(found.real_leak, core::min(leak, 1.0));
  }
}

void give_up(SoftMaskBounds& found) {
  found = {found.layer, std::vector(found.vanishing.size(), false), false, INFINITY, 1};
}

void add_box(const proof::Crown<float>& crown, MaskBounds& bounds) {
  const core::Plan plan = crown.forward().plan();
  if (!crown.has_bounds() && bounds.fault.empty()) {
    bounds.fault = crown.context().describe(crown.fault(), crown.fault_layer());
  }
  for (SoftMaskBounds& found : bounds.soft) {
    if (!crown.has_bounds() && found.layer >= crown.fault_layer()) {
      give_up(found);
      continue;
    }
    const core::Layer& layer = plan.layer(found.layer);
    const auto& softmax = plan.parameters<core::SoftmaxParameters>(layer);
    for (std::uint32_t first = 0; first < layer.size; first += softmax.width) {
      Row row{crown.forward(), layer, softmax, first};
      row.find_greatest();
      add_row(row, found);
    }
  }
}

bool all_vanish(const MaskBounds& bounds) {
  return std::ranges::all_of(bounds.soft, &SoftMaskBounds::all_vanish);
}

MaskBounds bound_boxes(proof::Crown<float>& crown, std::span<const spec::Case> cases,
                       bool by_intervals) {
  const proof::Context& context = crown.context();
  MaskBounds bounds;
  for (const std::uint32_t index : soft_layers(context.plan())) {
    bounds.soft.push_back({index, std::vector(context.plan().layer(index).size, true)});
  }
  for (const spec::Case& which : cases) {
    if (&which != cases.data() && context.must_stop()) {
      std::ranges::for_each(bounds.soft, give_up);
      bounds.fault = context.interrupted() ? "interrupted" : "out of time";
      break;
    }
    crown.set_box(which);
    by_intervals ? crown.propagate_intervals() : crown.propagate();
    add_box(crown, bounds);
  }
  return bounds;
}

/// The most weight that each layer's blocked keys get at a few points of the first box.
std::vector<double> sampled_weights(const proof::Context& context, const spec::Query& query,
                                    const MaskBounds& bounds) {
  constexpr int kSamples = 64;
  std::vector<double> weights(bounds.soft.size());
  if (std::ranges::any_of(query.rows, constrains_inputs)) {
    return weights;
  }
  const Probe probe(context);
  Sampler sampler(query.cases.front());
  for (int sample = 0; sample < kSamples && (sample == 0 || !context.must_stop()); ++sample) {
    probe.run(sampler.point());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      weights[i] = core::max(probe.blocked_weight(bounds.soft[i].layer), weights[i]);
    }
  }
  return weights;
}

}  // namespace

std::vector<std::uint32_t> soft_layers(core::Plan plan) {
  std::vector<std::uint32_t> layers;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    if (plan.layer(index).primitive != core::Primitive::Softmax) {
      continue;
    }
    const auto& softmax = plan.parameters<core::SoftmaxParameters>(plan.layer(index));
    const auto* mask = plan.at<core::MaskEntry>(softmax.mask_at);
    if (std::any_of(mask, mask + softmax.mask_period, is_soft)) {
      layers.push_back(index);
    }
  }
  return layers;
}

MaskBounds bound_masks(const proof::Context& context, std::span<const spec::Case> cases) {
  proof::Crown<float> crown(context, context.threads());
  MaskBounds bounds = bound_boxes(crown, cases, true);
  const bool is_settled = bounds.fault.empty() && all_vanish(bounds);
  if (is_settled || context.options().method == Method::Intervals || context.must_stop()) {
    return bounds;
  }
  return bound_boxes(crown, cases, false);
}

std::vector<std::string> soft_mask_warnings(const plan::CompiledPlan& compiled,
                                            const spec::Query& query, const Options& options) {
  if (soft_layers(compiled.view()).empty()) {
    return {};
  }
  Options brief = options;
  brief.timeout_seconds /= 10;
  const proof::Context context(compiled, brief);
  const MaskBounds bounds = bound_masks(context, query.cases);
  if (all_vanish(bounds)) {
    return {};
  }
  const std::vector<double> weights = sampled_weights(context, query, bounds);
  std::vector<std::string> warnings;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::string& name = compiled.name(bounds.soft[i].layer);
    if (weights[i] > 0) {
      warnings.push_back(
          fmt::format("the soft mask at node `{}` is beaten inside the region: "
                      "blocked keys get a weight of {:.3g} at one input",
                      name, weights[i]));
    } else if (!bounds.soft[i].all_vanish) {
      warnings.push_back(fmt::format(
          "the soft mask at node `{}` may be beaten inside the region: see `onnxverify masks`",
          name));
    }
  }
  return warnings;
}

}  // namespace onnxverify::analysis
