#include "search/tighten.h"

#include <algorithm>
#include <cmath>

#include "search/names.h"

namespace onnxverify::search {

using core::End;

Tuner::Tuner(Crown<float>& crown, CaseRecorder* recorder)
    : crown_(crown), recorder_(recorder), slots_(crown.forward()), ascents_(crown.threads()) {}

Ascent& Tuner::ascent(unsigned worker) {
  if (!ascents_[worker]) {
    ascents_[worker] = std::make_unique<Ascent>(crown_.pass(worker), slots_);
  }
  return *ascents_[worker];
}

void Tuner::adopt_bounds() {
  slots_.clear();
  slots_.extend_to(crown_.forward().plan().output_index());
}

bool Tuner::tighten(int steps, bool keeps_bounds, const Crown<float>::Tightener& further) {
  const std::vector<float> known = keeps_bounds ? crown_.refined_bounds() : std::vector<float>();
  const float* next = known.data();
  slots_.clear();
  const bool bounded = crown_.propagate([&](std::uint32_t index) {
    next = known.empty() ? nullptr : crown_.intersect(index, next);
    tighten_layer(index, steps);
    if (further) {
      further(index);
    }
  });
  if (bounded) {
    slots_.extend_to(crown_.forward().plan().output_index());
  }
  if (bounded && recorder_ != nullptr) {
    recorder_->add_round(crown_.forward(), keeps_bounds);
  }
  return bounded;
}

double Tuner::rows_to_tighten() {
  const core::Plan plan = crown_.forward().plan();
  double below = 0;
  double total = 0;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    below += proof::layer_work(plan, layer);
    if (layer.has(core::Layer::kRefined) && slots_.count() > 0 &&
        index >= slots_.layers().front()) {
      crown_.list_unstable(layer, 0, ends_);
      total += 2 * static_cast<double>(ends_.size()) * below;
    }
  }
  return total / below;
}

void Tuner::tighten_layer(std::uint32_t index, int steps) {
  const core::Layer& layer = crown_.forward().plan().layer(index);
  slots_.extend_to(index);
  // Plain CROWN first: it is far cheaper, and settles some neurons with the tighter layers below.
  crown_.refine(index);
  for (const std::uint32_t upper : {1U, 0U}) {
    if (slots_.count() > 0) {
      crown_.list_unstable(layer, upper, ends_);
      tighten_ends(index, steps, recorder_);
    }
  }
}

void Tuner::tighten_outputs(int steps, bool serves_proof) {
  const core::Plan plan = crown_.forward().plan();
  ends_.clear();
  for (std::uint32_t neuron = 0; neuron < plan.output().size; ++neuron) {
    ends_.push_back({neuron, 0});
    ends_.push_back({neuron, 1});
  }
  tighten_ends(plan.output_index(), steps, serves_proof ? recorder_ : nullptr);
}

void Tuner::tighten_ends(std::uint32_t index, int steps, CaseRecorder* recorder) {
  const std::size_t tile = crown_.arrange(crown_.forward().plan().layer(index), ends_);
  const auto run_tile = [&](std::size_t item, unsigned worker) {
    tighten_tile(ascent(worker), index,
                 std::span(ends_).subspan(item * tile, std::min(tile, ends_.size() - item * tile)),
                 steps, recorder);
  };
  parallel_for(crown_.threads_for(index, ends_.size() * 2 * steps),
               (ends_.size() + tile - 1) / tile, std::cref(run_tile));
}

void Tuner::tighten_tile(Ascent& with, std::uint32_t index, std::span<const End> ends, int steps,
                         CaseRecorder* recorder) {
  const Ascent::Schedule schedule = {steps, 0.45F, 0.14F};
  const core::BoundArrays<float> bounds =
      crown_.forward().bounds(crown_.forward().plan().layer(index));
  TunedPass<float>& pass = with.pass();
  with.keep_inputs(false);
  pass.begin(static_cast<std::uint32_t>(ends.size()), TunedPass<float>::Ending::AtBoxes, index);
  for (std::uint32_t lane = 0; lane < ends.size(); ++lane) {
    pass.lane(lane).end = ends[lane];
  }
  certificate::BestPositions best;
  for (int iteration = 0; iteration <= steps && !crown_.context().must_stop(); ++iteration) {
    pass.run();
    for (std::uint32_t lane = 0; lane < ends.size(); ++lane) {
      core::tighten_end(bounds, ends[lane], pass.bound(lane));
    }
    if (recorder != nullptr) {
      best.note(pass);
    }
    if (iteration < steps) {
      with.step(schedule, iteration);
    }
  }
  if (recorder != nullptr) {
    recorder->add_tile(best, pass);
  }
}

}  // namespace onnxverify::search
