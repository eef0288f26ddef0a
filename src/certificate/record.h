// The record of a proof: the choices that search made, and none of the bounds that they gave.
// Whatever the choices are, a checker that follows them gets valid bounds of its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace onnxverify::certificate {

inline constexpr std::size_t kMostBytes = std::size_t{1} << 30U;
/// The most splits between a tree's root and a leaf.
inline constexpr std::uint32_t kMostDepth = 4096;

/// One run of Positions.
struct PositionsView {
  std::span<const std::uint8_t> codes;
  std::span<const float> others;

  /// Empty unless it holds exactly `count`.
  [[nodiscard]] std::optional<std::vector<float>> unpack(std::size_t count) const;
};

/// Positions of slots, as proof::Slots defines them. Most are at an end, so they get two bits each.
struct Positions {
  /// Four to a byte, from the low bits up: 0, 1, -1, or the next of `others`.
  std::vector<std::uint8_t> codes;
  std::vector<float> others;

  static Positions pack(std::span<const float> values);
  /// Adds a run, which begins on a byte of its own.
  void append(std::span<const float> values);
  [[nodiscard]] PositionsView view() const { return {codes, others}; }
  bool operator==(const Positions&) const = default;
};

/// The neurons of one Activation layer that search found unstable, in rising order.
struct SlotGroup {
  std::uint32_t layer = 0;
  /// A ReLU has one parameter, its lower slope. Any other function has one for each of its lines.
  std::uint32_t parameters_each = 1;
  std::vector<std::uint32_t> neurons;

  bool operator==(const SlotGroup&) const = default;
};

/// One backward pass that tightened some ends of a layer's bounds, each with slopes of its own.
struct Tile {
  std::uint32_t layer = 0;
  /// Twice the neuron, and 1 more for its upper end.
  std::vector<std::uint32_t> ends;
  /// Those that the pass reached, counted through the round's slots.
  std::vector<std::uint32_t> parameters;
  /// [parameter][end]
  Positions positions;
};

/// Node 0 is the root. Split k makes node 2k + 1, where a value is at most `point`, and node
/// 2k + 2, where it is at least `point`. The value is an input if `layer` is 0, and otherwise what
/// a neuron of that Activation layer gets, or the place of the member that wins a group of that
/// Max.
struct Split {
  std::uint32_t node = 0;
  std::uint32_t layer = 0;
  std::uint32_t neuron = 0;
  float point = 0;
};

/// Weighs one end of the range that a leaf's splits leave to a neuron.
struct Multiplier {
  /// Twice the neuron's place among those that are split, in the order of their first splits from
  /// the root down, and 1 more for the upper end.
  std::uint32_t end = 0;
  float size = 0;
};

/// A node, and how many of its block's multipliers and of the positions' `others` are its own.
struct Leaf {
  std::uint32_t node = 0;
  std::uint32_t multipliers = 0;
  std::uint32_t others = 0;
};

/// What bounds a tree's objective all over one node.
struct LeafView {
  std::uint32_t node = 0;
  /// For each row of the clause, whose weighted sum is to be positive. An end has none.
  std::span<const float> weights;
  std::span<const Multiplier> multipliers;
  /// For each parameter of the round's slots; for an end, of those up to its layer.
  PositionsView positions;
};

/// Some leaves of a tree, with their numbers leaf after leaf. Arrays of each leaf's own would slow
/// a quick search by a tenth, and arrays for a whole tree would be moved again and again.
struct LeafBlock {
  std::vector<Leaf> leaves;
  std::vector<float> weights;
  std::vector<Multiplier> multipliers;
  Positions positions;
};

/// Bounds one objective by its worst leaf. With no splits, it is one bound with tuned slopes.
struct NeuronTree {
  /// 0 if the tree is to exclude a clause. Otherwise it tightens an end of this layer.
  std::uint32_t layer = 0;
  /// The clause, or the end as a Tile numbers it.
  std::uint32_t objective = 0;
  std::vector<Split> splits;
  std::vector<LeafBlock> blocks;

  /// Returns the bytes that it takes.
  std::size_t add_leaf(std::uint32_t node, std::span<const float> weights,
                       std::span<const Multiplier> multipliers, std::span<const float> positions);
  [[nodiscard]] std::size_t leaf_count() const;
  /// Empty unless the arrays hold exactly what the leaves take.
  [[nodiscard]] std::optional<std::vector<LeafView>> view_leaves(std::size_t rows,
                                                                 std::size_t parameters) const;
};

/// Bounds for every layer over the whole box, and the trees that rest on them.
struct Round {
  enum Flag : std::uint32_t {
    kRelaxes = 1,  ///< CROWN. Without it there are only intervals.
    kKeeps = 2,    ///< No looser than the round before.
    kOutputs = 4,  ///< The outputs' own bounds are tightened too.
    /// With no other flag and no choices: the bounds of sdp::SecondOrder, which makes its own.
    kSecondOrder = 8,
  };

  std::uint32_t flags = 0;
  std::vector<SlotGroup> slots;
  /// CROWN's own position for each parameter. It jumps at a tie, so a checker must be told.
  Positions positions;
  std::vector<Tile> tiles;
  std::vector<NeuronTree> trees;

  [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
};

/// Excludes whatever clauses the rounds leave. Each node takes a proof::BoxStep before its split.
struct InputTree {
  std::vector<Split> splits;
  std::vector<std::uint32_t> leaves;
};

struct CaseProof {
  std::vector<Round> rounds;
  /// Unused if it has neither splits nor leaves.
  InputTree inputs;
};

/// For `verified`, a proof for each case of the query. For `violated`, the Plan's input.
struct Evidence {
  std::vector<CaseProof> cases;
  std::vector<float> counterexample;
};

}  // namespace onnxverify::certificate
