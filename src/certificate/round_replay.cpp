#include "certificate/round_replay.h"

#include <algorithm>
#include <cmath>

#include "proof/softmax_outputs.h"
#include "proof/team.h"
#include "sdp/second_order.h"

namespace onnxverify::certificate {
namespace {

core::End end_of(std::uint32_t code) {
  return {code / 2, code % 2};
}

std::vector<float> unpacked(PositionsView positions, std::size_t count) {
  return positions.unpack(count).value_or(std::vector<float>(count));
}

/// What the splits above a node leave of each neuron's bounds. Empty if they leave nothing of one.
/// The neurons are in the order of their first splits.
template <class T>
std::optional<std::vector<proof::Restriction<T>>> restrictions_of(const core::Forward<T>& forward,
                                                                  std::span<const Split> splits,
                                                                  std::uint32_t node) {
  std::vector<std::uint32_t> path;
  for (; node != 0; node = splits[(node - 1) / 2].node) {
    path.push_back(node);
  }
  std::ranges::reverse(path);
  std::vector<proof::Restriction<T>> all;
  for (const std::uint32_t half : path) {
    const Split& split = splits[(half - 1) / 2];
    auto held = std::ranges::find_if(all, [&](const proof::Restriction<T>& each) {
      return each.layer == split.layer && each.neuron == split.neuron;
    });
    if (held == all.end()) {
      held = all.insert(held, {split.layer, split.neuron,
                               proof::whole_range(forward, split.layer, split.neuron)});
    }
    if (half % 2 == 1) {
      held->range.upper = std::min<T>(held->range.upper, split.point);
    } else {
      held->range.lower = std::max<T>(held->range.lower, split.point);
    }
  }
  for (proof::Restriction<T>& each : all) {
    if (each.range.lower > each.range.upper) {
      return std::nullopt;
    }
    each = proof::restrict(forward, each.layer, each.neuron, each.range);
  }
  return all;
}

bool replay_second_order(proof::Crown<double>& crown, const plan::Claims<double>& claims,
                         proof::Ledger& ledger) {
  sdp::SecondOrder second_order(crown);
  if (!second_order.propagate()) {
    return false;
  }
  ledger.note_rows(claims, second_order.bound_rows(claims.rows));
  return true;
}

/// Search has them only in double, and the replay in double has already noted what they show.
bool replay_second_order(proof::Crown<float>& /*crown*/, const plan::Claims<float>& /*claims*/,
                         proof::Ledger& /*ledger*/) {
  return false;
}

}  // namespace

template <class T>
RoundReplay<T>::RoundReplay(const proof::Context& context)
    : crown_(context, context.threads()), slots_(crown_.forward()), passes_(context.threads()) {}

template <class T>
proof::TunedPass<T>& RoundReplay<T>::pass(unsigned worker) {
  if (!passes_[worker]) {
    passes_[worker] = std::make_unique<Pass>(crown_.pass(worker), slots_);
  }
  return *passes_[worker];
}

template <class T>
bool RoundReplay<T>::run(const spec::Case& which, const plan::Claims<T>& claims,
                         std::span<const Round> rounds, proof::Ledger& ledger) {
  bool is_free_of_faults = false;
  bool has_bounds = false;
  for (const Round& round : rounds) {
    if ((is_free_of_faults && ledger.is_proved()) || crown_.context().must_stop()) {
      break;
    }
    crown_.set_box(which);
    if (round.has(Round::kSecondOrder)) {
      has_bounds = false;
      is_free_of_faults |= replay_second_order(crown_, claims, ledger);
      continue;
    }
    has_bounds = bound_layers(round, claims, has_bounds);
    if (!has_bounds) {
      continue;
    }
    is_free_of_faults = true;
    ledger.note_rows(crown_, claims);
    if (round.has(Round::kOutputs) && !ledger.is_proved()) {
      crown_.refine_outputs();
      run_tiles(round, crown_.forward().plan().output_index());
      proof::tighten_softmax_outputs(crown_);
      ledger.note_rows(crown_, claims);
    }
    // Where a sum of (row - limit) with weights that are not negative is above 0, so is some row.
    run_trees(
        round, claims, 0, [&](std::uint32_t clause) { return !ledger.is_excluded(clause); },
        [&](std::uint32_t clause, T least) { ledger.note(clause, least, least > 0); });
  }
  return is_free_of_faults;
}

/// `has_bounds` if the Crown has bounds over this same box.
template <class T>
bool RoundReplay<T>::bound_layers(const Round& round, const plan::Claims<T>& claims,
                                  bool has_bounds) {
  if (!round.has(Round::kRelaxes)) {
    return crown_.propagate_intervals();
  }
  std::size_t parameters = 0;
  for (const SlotGroup& group : round.slots) {
    parameters += group.neurons.size() * group.parameters_each;
  }
  positions_ = unpacked(round.positions.view(), parameters);
  groups_adopted_ = 0;
  own_parameters_.clear();
  slots_.clear();
  const std::vector<T> known =
      has_bounds && round.has(Round::kKeeps) ? crown_.refined_bounds() : std::vector<T>();
  const T* next = known.data();
  const bool is_bounded = crown_.propagate([&](std::uint32_t index) {
    next = known.empty() ? nullptr : crown_.intersect(index, next);
    adopt_slots(round, index);
    crown_.refine(index);
    run_tiles(round, index);
    const core::BoundArrays<T> bounds =
        crown_.forward().bounds(crown_.forward().plan().layer(index));
    run_trees(
        round, claims, index, [&](std::uint32_t /*end*/) { return index != 0; },
        [&](std::uint32_t end, T least) { core::tighten_end(bounds, end_of(end), least); });
    keep_unstable(round, index);
  });
  if (is_bounded) {
    adopt_slots(round, crown_.forward().plan().output_index());
  }
  return is_bounded;
}

template <class T>
void RoundReplay<T>::adopt_slots(const Round& round, std::uint32_t index) {
  slots_.extend_to(index);
  while (groups_adopted_ < round.slots.size() && round.slots[groups_adopted_].layer <= index) {
    adopt_group(round.slots[groups_adopted_++]);
  }
}

/// Matches search's slots with this replay's by neuron, and gives each unstable ReLU the lower
/// slope that it had in search. As in a TunedPass, the intercept holds for any slope in [0, 1].
template <class T>
void RoundReplay<T>::adopt_group(const SlotGroup& recorded) {
  const auto* own = slots_.group(recorded.layer);
  T* lower_slopes = crown_.forward().relaxation(crown_.forward().plan().layer(recorded.layer));
  std::uint32_t slot = 0;
  for (const std::uint32_t neuron : recorded.neurons) {
    while (own != nullptr && slot < own->neurons.size() && own->neurons[slot] < neuron) {
      ++slot;
    }
    if (own == nullptr || slot == own->neurons.size() || own->neurons[slot] != neuron) {
      own_parameters_.insert(own_parameters_.end(), recorded.parameters_each, core::kNoElement);
      continue;
    }
    if (own->fans.empty()) {
      lower_slopes[neuron] = positions_[own_parameters_.size()];
    }
    for (std::uint32_t side = 0; side < own->parameters_each(); ++side) {
      own_parameters_.push_back(own->first_parameter + slot * own->parameters_each() + side);
    }
  }
}

/// A ReLU that only just turns out stable here would lose its slot, and with it a slope that the
/// proof may need. So its bounds are widened to straddle 0 again, which is always sound.
template <class T>
void RoundReplay<T>::keep_unstable(const Round& round, std::uint32_t index) {
  constexpr T kHair = 0x1p-60;
  const core::Plan plan = crown_.forward().plan();
  const core::BoundArrays<T> bounds = crown_.forward().bounds(plan.layer(index));
  for (const SlotGroup& group : round.slots) {
    if (group.parameters_each == 1 && plan.input_index(plan.layer(group.layer)) == index) {
      for (const std::uint32_t j : group.neurons) {
        bounds.set(j, {std::min(bounds.lower[j], -kHair), std::max(bounds.upper[j], kHair)});
      }
    }
  }
}

template <class T>
void RoundReplay<T>::run_tiles(const Round& round, std::uint32_t index) {
  std::vector<const Tile*> tiles;
  for (const Tile& tile : round.tiles) {
    if (tile.layer == index) {
      tiles.push_back(&tile);
    }
  }
  std::vector<std::vector<T>> found(tiles.size());
  proof::parallel_for(crown_.threads(), tiles.size(), [&](std::size_t item, unsigned worker) {
    found[item] = bound_ends(*tiles[item], pass(worker));
  });
  const core::BoundArrays<T> bounds = crown_.forward().bounds(crown_.forward().plan().layer(index));
  for (std::size_t item = 0; item < tiles.size(); ++item) {
    for (std::size_t place = 0; place < found[item].size(); ++place) {
      core::tighten_end(bounds, end_of(tiles[item]->ends[place]), found[item][place]);
    }
  }
}

template <class T>
std::vector<T> RoundReplay<T>::bound_ends(const Tile& tile, Pass& pass) const {
  const std::size_t ends = tile.ends.size();
  const std::vector<float> positions =
      unpacked(tile.positions.view(), tile.parameters.size() * ends);
  std::vector<T> bounds;
  while (bounds.size() < ends && !crown_.context().must_stop()) {
    const std::size_t first = bounds.size();
    pass.begin(static_cast<std::uint32_t>(std::min<std::size_t>(crown_.max_lanes(), ends - first)),
               Pass::Ending::AtBoxes, tile.layer);
    pass.reset_positions();
    for (std::size_t i = 0; i < tile.parameters.size(); ++i) {
      if (const std::uint32_t parameter = tile.parameters[i];
          parameter < own_parameters_.size() && own_parameters_[parameter] != core::kNoElement) {
        std::copy_n(&positions[i * ends + first], pass.count(),
                    pass.positions(own_parameters_[parameter]));
      }
    }
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      pass.lane(lane).end = end_of(tile.ends[first + lane]);
    }
    pass.run();
    for (std::uint32_t lane = 0; lane < pass.count(); ++lane) {
      bounds.push_back(pass.bound(lane));
    }
  }
  return bounds;
}

template <class T>
bool RoundReplay<T>::load_leaf(const TreeLeaf& from, const plan::Claims<T>& claims, Pass& pass,
                               std::uint32_t lane) const {
  auto restrictions = restrictions_of(crown_.forward(), from.tree->splits, from.leaf.node);
  if (!restrictions) {
    return false;
  }
  proof::Lane<T>& into = pass.lane(lane);
  into.restrictions = std::move(*restrictions);
  for (const Multiplier& multiplier : from.leaf.multipliers) {
    // One that names no neuron is left out, which is as sound as a size of 0.
    if (const std::uint32_t place = multiplier.end / 2; place < into.restrictions.size()) {
      into.restrictions[place].multiplier =
          multiplier.end % 2 != 0 ? -multiplier.size : multiplier.size;
    }
  }
  if (from.tree->layer != 0) {
    into.end = end_of(from.tree->objective);
  } else {
    for (const std::uint32_t row : claims.clauses[from.tree->objective]) {
      into.rows.push_back(&claims.rows[row]);
    }
  }
  into.weights.assign(from.leaf.weights.begin(), from.leaf.weights.end());
  const std::vector<float> positions = unpacked(from.leaf.positions, own_parameters_.size());
  for (std::size_t parameter = 0; parameter < positions.size(); ++parameter) {
    if (own_parameters_[parameter] != core::kNoElement) {
      pass.positions(own_parameters_[parameter])[lane] = positions[parameter];
    }
  }
  return true;
}

template <class T>
template <class Wanted, class Note>
void RoundReplay<T>::run_trees(const Round& round, const plan::Claims<T>& claims,
                               std::uint32_t layer, Wanted wanted, Note note) {
  std::vector<TreeLeaf> leaves;
  for (const NeuronTree& tree : round.trees) {
    if (tree.layer != layer || !wanted(tree.objective)) {
      continue;
    }
    const std::size_t rows = layer == 0 ? claims.clauses[tree.objective].size() : 0;
    for (const LeafView& leaf :
         tree.view_leaves(rows, own_parameters_.size()).value_or(std::vector<LeafView>())) {
      leaves.push_back({&tree, leaf});
    }
  }
  std::vector<T> margins(leaves.size(), -core::kInfinity<T>);
  const std::size_t lanes = crown_.max_lanes();
  const auto bound_leaves = [&](std::size_t item, unsigned worker) {
    if (crown_.context().must_stop()) {
      return;
    }
    const std::size_t first = item * lanes;
    Pass& with = pass(worker);
    with.begin(static_cast<std::uint32_t>(std::min(lanes, leaves.size() - first)),
               layer == 0 ? Pass::Ending::AtInput : Pass::Ending::AtBoxes,
               layer == 0 ? std::nullopt : std::optional(layer));
    with.reset_positions();
    std::vector<bool> is_reachable(with.count());
    for (std::uint32_t lane = 0; lane < with.count(); ++lane) {
      is_reachable[lane] = load_leaf(leaves[first + lane], claims, with, lane);
    }
    with.place_restrictions();
    with.run();
    for (std::uint32_t lane = 0; lane < with.count(); ++lane) {
      margins[first + lane] = is_reachable[lane] ? with.bound(lane) : core::kInfinity<T>;
    }
  };
  proof::parallel_for(crown_.threads(), (leaves.size() + lanes - 1) / lanes, bound_leaves);
  for (std::size_t first = 0; first < leaves.size(); first += leaves[first].tree->leaf_count()) {
    const NeuronTree& tree = *leaves[first].tree;
    note(tree.objective, std::ranges::min(std::span(margins).subspan(first, tree.leaf_count())));
  }
}

template class RoundReplay<float>;
template class RoundReplay<double>;

}  // namespace onnxverify::certificate
