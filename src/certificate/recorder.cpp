#include "certificate/recorder.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

namespace onnxverify::certificate {
namespace {

using Pass = proof::TunedPass<float>;

template <class Item>
std::size_t bytes_of(const std::vector<Item>& items) {
  return items.size() * sizeof(Item);
}

std::size_t bytes_of(const Positions& positions) {
  return bytes_of(positions.codes) + bytes_of(positions.others);
}

/// The neurons that proof::Slots would list, without the cost of its fans.
template <class T>
void list_slots(const core::Forward<T>& forward, std::uint32_t index, Round& round,
                std::vector<float>& positions) {
  const core::Layer& layer = forward.plan().layer(index);
  const auto& activation = forward.plan().template parameters<core::Activation>(layer);
  const bool is_relu = activation.function == core::Function::Relu;
  const core::BoundArrays<T> x = forward.input_bounds(layer);
  SlotGroup group = {index, is_relu ? 1U : 2U, {}};
  for (std::uint32_t j = 0; j < layer.size; ++j) {
    if (is_relu ? core::min(-x.lower[j], x.upper[j]) > 0 : !core::is_linear_on(activation, x[j])) {
      group.neurons.push_back(j);
    }
  }
  const std::size_t first = positions.size();
  positions.resize(first + group.neurons.size() * group.parameters_each);
  if (is_relu) {
    std::ranges::transform(group.neurons, positions.data() + first,
                           [slopes = forward.relaxation(layer)](std::uint32_t j) {
                             return static_cast<float>(slopes[j]);
                           });
  }
  if (!group.neurons.empty()) {
    round.slots.push_back(std::move(group));
  }
}

bool repeats(const Round& round, const Round& before) {
  return round.tiles.empty() && round.trees.empty() && before.tiles.empty() &&
         round.flags == before.flags && !round.has(Round::kKeeps) && round.slots == before.slots &&
         round.positions == before.positions;
}

/// Calls `visit(parameter, slot, is_relu)` for each parameter that the last run reached.
template <class Visit>
void for_each_reached(const Pass& pass, Visit visit) {
  for (const std::uint32_t layer : pass.slots().layers()) {
    if (layer > pass.top()) {
      break;
    }
    const auto& group = *pass.slots().group(layer);
    const std::uint32_t each = group.parameters_each();
    for (const std::uint32_t slot : pass.reached(layer).slots) {
      for (std::uint32_t side = 0; side < each; ++side) {
        visit(group.first_parameter + slot * each + side, group.first_slot + slot, each == 1);
      }
    }
  }
}

/// Valid until this thread's next call, like the next.
std::span<const float> positions_of(const Pass& pass, std::uint32_t lane) {
  thread_local std::vector<float> positions;
  positions.assign(pass.slots().parameters(), 0);
  for_each_reached(pass, [&, into = positions.data()](std::uint32_t parameter, auto, auto) {
    into[parameter] = pass.positions(parameter)[lane];
  });
  return positions;
}

std::span<const Multiplier> multipliers_of(std::span<const proof::Restriction<float>> restrictions,
                                           const proof::Restriction<float>* half) {
  thread_local std::vector<Multiplier> multipliers;
  multipliers.resize(std::max(multipliers.size(), restrictions.size()));
  std::size_t count = 0;
  // Search too keeps restrictions in the order of their first splits. A branch on which of them
  // have a multiplier could not be predicted.
  for (std::uint32_t place = 0; place < restrictions.size(); ++place) {
    const proof::Restriction<float>& held = restrictions[place];
    const bool is_replaced =
        half != nullptr && half->neuron == held.neuron && half->layer == held.layer;
    multipliers[count] = {2 * place + (held.multiplier < 0 ? 1U : 0U), std::abs(held.multiplier)};
    count += is_replaced ? 0 : static_cast<std::size_t>(held.multiplier != 0);
  }
  return std::span(multipliers).first(count);
}

/// Returns the node of the lower half.
std::uint32_t append(std::vector<Split>& splits, const Split& split) {
  splits.push_back(split);
  return 2 * static_cast<std::uint32_t>(splits.size()) - 1;
}

std::uint32_t code_of(core::End end) {
  return 2U * end.neuron + end.upper;
}

}  // namespace

std::uint32_t add_split(std::vector<Split>& splits, std::uint32_t node,
                        const proof::Restriction<float>& lower_half) {
  return append(splits, {node, lower_half.layer, lower_half.neuron, lower_half.range.upper});
}

void BestPositions::list_reached(const Pass& pass) {
  for_each_reached(pass, [this](std::uint32_t parameter, std::uint32_t slot, bool is_relu) {
    parameters_.push_back(parameter);
    slots_.push_back(is_relu ? slot : core::kNoElement);
  });
  bounds_.assign(pass.count(), -INFINITY);
  positions_.resize(parameters_.size() * pass.count());
}

void BestPositions::note(const Pass& pass) {
  if (bounds_.empty()) {
    list_reached(pass);
  }
  const std::size_t lanes = pass.count();
  const std::vector<float> ones(lanes, 1);
  std::vector<float> gains(lanes);
  for (std::uint32_t lane = 0; lane < lanes; ++lane) {
    gains[lane] = pass.bound(lane) - bounds_[lane];
    bounds_[lane] = std::max(bounds_[lane], pass.bound(lane));
  }
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    // A ReLU's lower slope matters only under a positive coefficient, and 0 packs best.
    const float* used = slots_[i] != core::kNoElement ? pass.seen(slots_[i]) : ones.data();
    const float* now = pass.positions(parameters_[i]);
    float* best = &positions_[i * lanes];
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const float position = now[lane];
      const float before = best[lane];
      const float needed = used[lane] > 0 ? position : 0;
      best[lane] = gains[lane] > 0 ? needed : before;
    }
  }
}

Tile BestPositions::tile(const Pass& pass) const {
  Tile tile = {pass.top(), {}, parameters_, Positions::pack(positions_)};
  for (std::uint32_t lane = 0; lane < bounds_.size(); ++lane) {
    tile.ends.push_back(code_of(pass.lane(lane).end));
  }
  return tile;
}

template <class T>
void CaseRecorder::add_round(const core::Forward<T>& forward, bool keeps_bounds) {
  Round round;
  if (forward.relaxes()) {
    if constexpr (std::is_same_v<T, float>) {
      round.tiles = std::exchange(tiles_, {});
      round.trees = std::exchange(end_trees_, {});
    }
    round.flags = Round::kRelaxes | (keeps_bounds ? Round::kKeeps : 0U) |
                  (bounds_outputs_ && !keeps_bounds ? Round::kOutputs : 0U);
    std::vector<float> positions;
    for (std::uint32_t index = 0; index < forward.plan().layer_count(); ++index) {
      if (forward.plan().layer(index).primitive == core::Primitive::Activation) {
        list_slots(forward, index, round, positions);
      }
    }
    round.positions = Positions::pack(positions);
  }
  std::vector<Round>& rounds = proof_.rounds;
  if (rounds.empty() || !repeats(round, rounds.back())) {
    rounds.insert(std::is_same_v<T, float> ? rounds.end() : rounds.begin(), std::move(round));
  }
}
template void CaseRecorder::add_round(const core::Forward<float>&, bool);
template void CaseRecorder::add_round(const core::Forward<double>&, bool);

void CaseRecorder::add_second_order_round() {
  Round round;
  round.flags = Round::kSecondOrder;
  proof_.rounds.insert(proof_.rounds.begin(), std::move(round));
}

void CaseRecorder::add_tile(const BestPositions& best, const Pass& pass) {
  Tile tile = best.tile(pass);
  const bool is_of_outputs = tile.layer == pass.backward().plan().output_index();
  const std::scoped_lock lock(mutex_);
  if (!tile.ends.empty() && has_room(bytes_of(tile.parameters) + bytes_of(tile.positions))) {
    (is_of_outputs ? proof_.rounds.back().tiles : tiles_).push_back(std::move(tile));
  }
}

void CaseRecorder::add_end_tree(std::uint32_t layer, core::End end, std::vector<Split> splits,
                                std::span<const EndLeaf> leaves) {
  NeuronTree tree;
  tree.layer = layer;
  tree.objective = code_of(end);
  tree.splits = std::move(splits);
  std::size_t bytes = bytes_of(tree.splits);
  for (const EndLeaf& leaf : leaves) {
    bytes +=
        tree.add_leaf(leaf.node, {}, multipliers_of(leaf.restrictions, nullptr), leaf.positions);
  }
  const std::scoped_lock lock(mutex_);
  if (has_room(bytes)) {
    end_trees_.push_back(std::move(tree));
  }
}

Place CaseRecorder::plant(std::uint32_t clause) {
  std::vector<NeuronTree>& trees = proof_.rounds.back().trees;
  trees.emplace_back().objective = clause;
  return {static_cast<std::uint32_t>(trees.size() - 1), 0};
}

Place CaseRecorder::split(Place place, const proof::Restriction<float>& lower_half) {
  const std::scoped_lock lock(mutex_);
  if (!has_room(sizeof(Split))) {
    return place;
  }
  return {place.tree,
          add_split(proof_.rounds.back().trees[place.tree].splits, place.node, lower_half)};
}

void CaseRecorder::add_leaf(Place place, std::span<const float> weights,
                            std::span<const Multiplier> multipliers,
                            std::span<const float> positions) {
  const std::scoped_lock lock(mutex_);
  if (bytes_ <= kMostBytes) {
    bytes_ += proof_.rounds.back().trees[place.tree].add_leaf(place.node, weights, multipliers,
                                                              positions);
  }
}

void CaseRecorder::close(Place place, const Pass& pass, std::uint32_t lane,
                         const proof::Restriction<float>* half) {
  add_leaf(place, pass.lane(lane).weights, multipliers_of(pass.lane(lane).restrictions, half),
           positions_of(pass, lane));
}

void CaseRecorder::exclude(std::uint32_t clause, const plan::Claims<float>& claims,
                           const Pass& pass, std::uint32_t lane) {
  const proof::Lane<float>& used = pass.lane(lane);
  std::vector<float> weights;
  std::size_t next = 0;
  for (const std::uint32_t row : claims.clauses[clause]) {
    const bool is_used = next < used.rows.size() && used.rows[next] == &claims.rows[row];
    weights.push_back(is_used ? used.weights[next++] : 0);
  }
  add_leaf(plant(clause), weights, {}, positions_of(pass, lane));
}

std::uint32_t CaseRecorder::split_input(std::uint32_t node, std::uint32_t input, float point) {
  const std::scoped_lock lock(mutex_);
  return has_room(sizeof(Split)) ? append(proof_.inputs.splits, {node, 0, input, point}) : node;
}

void CaseRecorder::close_input(std::uint32_t node) {
  const std::scoped_lock lock(mutex_);
  if (has_room(sizeof node)) {
    proof_.inputs.leaves.push_back(node);
  }
}

CaseProof CaseRecorder::finish() && {
  for (Round& round : proof_.rounds) {
    std::erase_if(round.trees, [](const NeuronTree& tree) {
      return tree.leaf_count() != tree.splits.size() + 1;
    });
  }
  if (proof_.inputs.leaves.size() != proof_.inputs.splits.size() + 1) {
    proof_.inputs = {};
  }
  return std::move(proof_);
}

std::optional<Evidence> Recorder::finish() && {
  if (!counterexample_.empty()) {
    return Evidence{{}, std::move(counterexample_)};
  }
  if (bytes_ > kMostBytes) {
    return std::nullopt;
  }
  Evidence evidence;
  for (CaseRecorder& each : cases_) {
    evidence.cases.push_back(std::move(each).finish());
  }
  return evidence;
}

}  // namespace onnxverify::certificate
