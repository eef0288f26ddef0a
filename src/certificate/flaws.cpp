#include "certificate/flaws.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iterator>
#include <stdexcept>

namespace onnxverify::certificate {
namespace {

struct Flaw : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Values>
void require(bool holds, fmt::format_string<const Values&...> otherwise, const Values&... values) {
  if (!holds) {
    throw Flaw(fmt::format(otherwise, values...));
  }
}

/// Calls `inspect` on each item, and puts its name and number before any flaw.
template <class Item, class Inspect>
void inspect_each(std::string_view name, const std::vector<Item>& items, Inspect inspect) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    try {
      inspect(items[i]);
    } catch (const Flaw& flaw) {
      throw Flaw(fmt::format("{} {}: {}", name, i, flaw.what()));
    }
  }
}

bool rises(const std::vector<std::uint32_t>& items, std::size_t end) {
  return std::ranges::adjacent_find(items, std::greater_equal()) == items.end() &&
         (items.empty() || items.back() < end);
}

void inspect_size(std::string_view name, float size) {
  require(std::isfinite(size), "a {} is not a finite number", name);
  require(size >= 0, "a {} is negative: {}", name, size);
}

/// Each split's halves share its point, so by induction the nodes that are not split cover the
/// root. Every one of those must be a leaf.
void inspect_cover(const std::vector<Split>& splits, const std::vector<std::uint32_t>& leaves) {
  std::vector<std::uint32_t> depths = {0};
  std::vector<bool> used(2 * splits.size() + 1);
  const auto use = [&](std::uint32_t node) {
    require(node < depths.size(), "node {} is used before any split has made it", node);
    require(!used[node], "node {} is used twice", node);
    used[node] = true;
  };
  for (const Split& split : splits) {
    use(split.node);
    require(std::isfinite(split.point), "a split's point is not a finite number");
    const std::uint32_t depth = depths[split.node] + 1;
    require(depth <= kMostDepth, "it is deeper than the limit of {} splits", kMostDepth);
    depths.insert(depths.end(), 2, depth);
  }
  std::ranges::for_each(leaves, use);
  const auto missing = std::find(used.begin(), used.end(), false);
  require(missing == used.end(), "the leaves do not cover the region: node {} has no leaf",
          missing - used.begin());
}

class Inspector {
 public:
  Inspector(core::Plan plan, const spec::Case& which) : plan_(plan), which_(which) {}

  void inspect_round(const Round& round) {
    const bool has_choices = !round.tiles.empty() || !round.trees.empty();
    require(round.flags <= Round::kSecondOrder, "unknown flags");
    require(round.flags != Round::kSecondOrder || !has_choices,
            "second-order bounds allow no slopes or splits");
    require(round.has(Round::kRelaxes) || round.flags == Round::kSecondOrder ||
                (round.flags == 0 && !has_choices),
            "intervals alone allow no slopes or splits");
    lowest_.clear();
    layers_.clear();
    last_layer_ = 0;
    inspect_each("slot group", round.slots, [this](const SlotGroup& each) { add_slots(each); });
    inspect_positions(round.positions.view(), lowest_, 1);
    inspect_each("tile", round.tiles, [this](const Tile& each) { inspect_tile(each); });
    inspect_each("tree", round.trees, [this](const NeuronTree& each) { inspect_tree(each); });
  }

  void inspect_inputs(const InputTree& tree) const {
    for (const Split& split : tree.splits) {
      require(split.layer == 0 && split.neuron < plan_.layer(0).size,
              "a split of the box names no input");
    }
    if (!tree.splits.empty() || !tree.leaves.empty()) {
      inspect_cover(tree.splits, tree.leaves);
    }
  }

 private:
  [[nodiscard]] const core::Layer& activation(std::uint32_t index) const {
    require(
        index < plan_.layer_count() && plan_.layer(index).primitive == core::Primitive::Activation,
        "layer {} is not an activation", index);
    return plan_.layer(index);
  }

  void add_slots(const SlotGroup& group) {
    const core::Layer& layer = activation(group.layer);
    const bool is_relu = plan_.parameters<core::Activation>(layer).function == core::Function::Relu;
    require(group.layer > last_layer_, "the layers are out of order");
    require(group.parameters_each == (is_relu ? 1 : 2), "its parameters do not suit its function");
    require(rises(group.neurons, layer.size), "its neurons are out of order or out of range");
    last_layer_ = group.layer;
    lowest_.insert(lowest_.end(), group.neurons.size() * group.parameters_each, is_relu ? 0 : -1);
    layers_.resize(lowest_.size(), group.layer);
  }

  /// `lanes` positions for each of the parameters whose lowest values are given.
  static void inspect_positions(PositionsView positions, std::span<const float> lowest,
                                std::size_t lanes) {
    const std::optional<std::vector<float>> values = positions.unpack(lowest.size() * lanes);
    if (!values) {
      throw Flaw("the number of slopes is wrong");
    }
    for (std::size_t parameter = 0; parameter < lowest.size(); ++parameter) {
      for (const float value : std::span(*values).subspan(parameter * lanes, lanes)) {
        require(lowest[parameter] <= value && value <= 1,
                "a slope is out of range: {} is not in [{}, 1]", value, lowest[parameter]);
      }
    }
  }

  void inspect_tile(const Tile& tile) const {
    require(tile.layer < plan_.layer_count(), "there is no layer {}", tile.layer);
    require(!tile.ends.empty() && std::ranges::max(tile.ends) / 2 < plan_.layer(tile.layer).size,
            "its ends are missing or out of range");
    require(rises(tile.parameters, lowest_.size()),
            "its parameters are out of order or out of range");
    std::vector<float> lowest(tile.parameters.size());
    std::ranges::transform(tile.parameters, lowest.begin(),
                           [this](std::uint32_t parameter) { return lowest_[parameter]; });
    inspect_positions(tile.positions.view(), lowest, tile.ends.size());
  }

  void inspect_tree(const NeuronTree& tree) const {
    const bool is_for_end = tree.layer != 0;
    if (is_for_end) {
      require(tree.layer < plan_.layer_count(), "there is no layer {}", tree.layer);
      require(tree.objective / 2 < plan_.layer(tree.layer).size, "its end is out of range");
    } else {
      require(tree.objective < which_.clauses.size(), "there is no clause {}", tree.objective);
    }
    inspect_each("split", tree.splits, [&](const Split& split) {
      const bool is_max = split.layer < plan_.layer_count() &&
                          plan_.layer(split.layer).primitive == core::Primitive::Max;
      require(split.neuron < (is_max ? plan_.layer(split.layer) : activation(split.layer)).size,
              "there is no neuron {}", split.neuron);
      // Later layers have no bounds yet when the tree is replayed.
      require(!is_for_end || split.layer <= tree.layer, "it comes after the end that it bounds");
    });
    std::vector<std::uint32_t> nodes;
    for (const LeafBlock& block : tree.blocks) {
      std::ranges::transform(block.leaves, std::back_inserter(nodes), &Leaf::node);
    }
    inspect_cover(tree.splits, nodes);
    const auto lowest = std::span(lowest_).first(
        is_for_end ? std::ranges::upper_bound(layers_, tree.layer) - layers_.begin()
                   : lowest_.size());
    const auto leaves =
        tree.view_leaves(is_for_end ? 0 : which_.clauses[tree.objective].size(), lowest.size());
    if (!leaves) {
      throw Flaw("the number of weights, multipliers or slopes is wrong");
    }
    inspect_each("leaf", *leaves, [&](const LeafView& leaf) {
      for (const float weight : leaf.weights) {
        inspect_size("weight", weight);
      }
      for (const Multiplier& multiplier : leaf.multipliers) {
        inspect_size("multiplier", multiplier.size);
      }
      inspect_positions(leaf.positions, lowest, 1);
    });
  }

  core::Plan plan_;
  const spec::Case& which_;
  /// The lowest position of each of the round's parameters, and its layer.
  std::vector<float> lowest_;
  std::vector<std::uint32_t> layers_;
  std::uint32_t last_layer_ = 0;
};

}  // namespace

std::optional<std::string> find_flaw(core::Plan plan, const spec::Case& which,
                                     const CaseProof& proof) {
  Inspector inspector(plan, which);
  try {
    inspect_each("round", proof.rounds, [&](const Round& each) { inspector.inspect_round(each); });
    require(std::ranges::count(proof.rounds, Round::kSecondOrder, &Round::flags) <= 1,
            "more than one round of second-order bounds");
    inspector.inspect_inputs(proof.inputs);
  } catch (const Flaw& flaw) {
    return flaw.what();
  }
  return std::nullopt;
}

}  // namespace onnxverify::certificate
