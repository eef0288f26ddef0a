#include "search/influence.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "search/branching.h"

namespace onnxverify::search {
namespace {

using Pass = TunedPass<float>;

/// Adds each lane's coefficients, times its weight, to the weights of the slots that it reached.
/// Returns the most that any one slot's lines cost each lane.
std::array<float, kMostLanes> spread(const Pass& pass, std::span<const float> lane_weights,
                                     std::vector<float>& slot_weights) {
  // Splits turn some coefficients round, so the line that is not in use counts a little too.
  constexpr float kOtherSide = 0.2F;
  std::array<float, kMostLanes> dearest{};
  for (const std::uint32_t layer : pass.slots().layers()) {
    const auto& group = *pass.slots().group(layer);
    for (std::size_t i = 0; layer <= pass.top() && i < pass.reached(layer).slots.size(); ++i) {
      const std::uint32_t slot = group.first_slot + pass.reached(layer).slots[i];
      const core::Interval<float> gaps =
          line_gaps(pass.backward().forward(), group, pass.reached(layer).neurons[i]);
      const float on_lower = group.fans.empty() ? kOtherSide : 1;
      for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
        const float a = pass.seen(slot)[lane];
        const float size = a < 0 ? -a : on_lower * a;
        slot_weights[slot] += lane_weights[lane] * size;
        dearest[lane] = std::max(dearest[lane], size * gaps.upper);
      }
    }
  }
  return dearest;
}

/// For the inputs of one group, whose slots have their whole weights.
std::vector<Influence> weigh_ends(Pass& pass, const Crown<float>& crown,
                                  const Slots<float>::Group& group,
                                  std::vector<float>& slot_weights) {
  const core::Forward<float>& forward = pass.backward().forward();
  const std::uint32_t index = forward.plan().input_index(forward.plan().layer(group.layer));
  const core::Layer& layer = forward.plan().layer(index);
  std::vector<Influence> ends;
  if (!layer.has(core::Layer::kRefined) || layer.activation != group.layer ||
      group.first_slot == 0) {
    return ends;
  }
  std::vector<float> rates;
  for (std::uint32_t slot = 0; slot < group.neurons.size(); ++slot) {
    const float weight = slot_weights[group.first_slot + slot];
    for (std::uint32_t upper = 0; upper < 2 && weight > 0; ++upper) {
      const std::uint32_t neuron = group.neurons[slot];
      ends.push_back({{neuron, upper}, weight, 0});
      rates.push_back(weight * gap_rate(forward, layer, forward.bounds(layer)[neuron], upper != 0));
    }
  }
  const std::uint32_t lanes = crown.max_lanes();
  for (std::size_t first = 0; first < ends.size() && !crown.context().must_stop(); first += lanes) {
    pass.begin(static_cast<std::uint32_t>(std::min<std::size_t>(lanes, ends.size() - first)),
               Pass::Ending::AtBoxes, index);
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      pass.lane(lane).end = ends[first + lane].end;
    }
    pass.run();
    const auto dearest = spread(pass, std::span(rates).subspan(first), slot_weights);
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      // If n splits leave 1/n of what there is to gain, the best n goes with its root.
      ends[first + lane].share = std::sqrt(rates[first + lane] * dearest[lane]);
    }
  }
  return ends;
}

/// The rows of the worst clauses, each weighed by how far its clause is from a proof.
std::vector<float> weigh_slots(Pass& pass, std::uint32_t lanes, const plan::Claims<float>& claims,
                               const Ledger& ledger) {
  std::vector<const plan::ClaimRow<float>*> rows;
  std::vector<float> row_weights;
  for (const std::uint32_t clause : ledger.open()) {
    const auto share = static_cast<float>(ledger.margin(clause) / ledger.margin());
    for (const std::uint32_t row : claims.clauses[clause]) {
      rows.push_back(&claims.rows[row]);
      row_weights.push_back(share > 0 ? share : 1);
    }
  }
  std::vector<float> slot_weights(pass.slots().count());
  pass.begin(static_cast<std::uint32_t>(std::min<std::size_t>(rows.size(), lanes)),
             Pass::Ending::AtInput);
  for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
    pass.lane(lane).rows = {rows[lane]};
    pass.lane(lane).weights = {1};
  }
  pass.run();
  spread(pass, row_weights, slot_weights);
  return slot_weights;
}

}  // namespace

float gap_rate(const core::Forward<float>& forward, const core::Layer& layer,
               core::Interval<float> x, bool upper) {
  const core::Plan plan = forward.plan();
  const auto& activation = plan.parameters<core::Activation>(plan.layer(layer.activation));
  if (!(x.lower < x.upper) || core::is_linear_on(activation, x)) {
    return 0;
  }
  const float width = x.upper - x.lower;
  if (activation.function == core::Function::Relu) {
    const float other_side = (upper ? -x.lower : x.upper) / width;
    return other_side * other_side;
  }
  // The gap grows about as the square of the width.
  return 2 * mean_gap(core::relax(activation, x, forward.semantics()), x) / width;
}

std::vector<std::vector<Influence>> find_influences(Tuner& tuner, const plan::Claims<float>& claims,
                                                    const Ledger& ledger) {
  const Crown<float>& crown = tuner.crown();
  const core::Plan plan = crown.forward().plan();
  Pass& pass = tuner.ascent(0).pass();
  std::vector<float> slot_weights = weigh_slots(pass, crown.max_lanes(), claims, ledger);
  std::vector<std::vector<Influence>> layers(plan.layer_count());
  double total = 0;
  for (std::size_t place = pass.slots().layers().size(); place-- > 0;) {
    const auto& group = *pass.slots().group(pass.slots().layers()[place]);
    for (const Influence& each : weigh_ends(pass, crown, group, slot_weights)) {
      layers[plan.input_index(plan.layer(group.layer))].push_back(each);
      total += each.share;
    }
  }
  for (std::vector<Influence>& ends : layers) {
    for (Influence& each : ends) {
      each.share = std::isnormal(total) ? static_cast<float>(each.share / total) : 0;
    }
  }
  return layers;
}

}  // namespace onnxverify::search
