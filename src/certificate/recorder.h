// Takes down what search does, as it does it. No result depends on this file: a wrong record is
// only a certificate that the checker refuses.
#pragma once

#include <deque>
#include <mutex>

#include "certificate/record.h"
#include "proof/tuned_pass.h"

namespace onnxverify::certificate {

/// A node of one of the latest round's trees.
struct Place {
  std::uint32_t tree = 0;
  std::uint32_t node = 0;
};

/// Adds a split of `node`, and returns the node of its lower half. The next is that of the upper.
std::uint32_t add_split(std::vector<Split>& splits, std::uint32_t node,
                        const proof::Restriction<float>& lower_half);

struct EndLeaf {
  std::uint32_t node;
  std::span<const proof::Restriction<float>> restrictions;
  std::span<const float> positions;
};

/// The positions with which each lane of a pass over ends has done best.
class BestPositions {
 public:
  /// After each run of the pass.
  void note(const proof::TunedPass<float>& pass);
  [[nodiscard]] Tile tile(const proof::TunedPass<float>& pass) const;

 private:
  void list_reached(const proof::TunedPass<float>& pass);

  std::vector<std::uint32_t> parameters_;
  /// For a ReLU's parameter, its slot. Otherwise kNoElement.
  std::vector<std::uint32_t> slots_;
  std::vector<float> bounds_;
  std::vector<float> positions_;
};

/// Threads may call it at once, except to start a round or a tree.
class CaseRecorder {
 public:
  /// `bytes` counts for all the cases, which take turns. Past kMostBytes they record no more.
  CaseRecorder(std::size_t& bytes, bool bounds_outputs)
      : bytes_(bytes), bounds_outputs_(bounds_outputs) {}

  /// Starts a round, once a pass over the whole box has bounded every layer with no fault.
  /// Tiles and trees go with the latest round in float.
  template <class T>
  void add_round(const core::Forward<T>& forward, bool keeps_bounds = false);
  void add_second_order_round();
  /// For the pass that is under way or, if it is of the outputs, for the one just ended.
  void add_tile(const BestPositions& best, const proof::TunedPass<float>& pass);
  /// A whole tree that has tightened an end, for the pass that is under way.
  void add_end_tree(std::uint32_t layer, core::End end, std::vector<Split> splits,
                    std::span<const EndLeaf> leaves);

  /// Returns the root of a new tree.
  Place plant(std::uint32_t clause);
  /// Returns the node of the lower half. The next one is that of the upper half.
  Place split(Place place, const proof::Restriction<float>& lower_half);
  /// The lane's bound is above 0, with `half` imposed on it if that is given.
  void close(Place place, const proof::TunedPass<float>& pass, std::uint32_t lane,
             const proof::Restriction<float>* half = nullptr);
  /// A lane with some of the clause's rows, in order, and no restriction has excluded it.
  void exclude(std::uint32_t clause, const plan::Claims<float>& claims,
               const proof::TunedPass<float>& pass, std::uint32_t lane);

  /// Starts the input tree afresh. Its root is node 0.
  void plant_inputs() { proof_.inputs = {}; }
  /// Returns the node of the lower half, likewise.
  std::uint32_t split_input(std::uint32_t node, std::uint32_t input, float point);
  void close_input(std::uint32_t node);

  /// Without the trees that were left unfinished.
  CaseProof finish() &&;

 private:
  /// Under the mutex.
  bool has_room(std::size_t bytes) { return (bytes_ += bytes) <= kMostBytes; }
  void add_leaf(Place place, std::span<const float> weights,
                std::span<const Multiplier> multipliers, std::span<const float> positions);

  std::size_t& bytes_;
  bool bounds_outputs_;
  std::mutex mutex_;
  /// Of the pass that is under way.
  std::vector<Tile> tiles_;
  std::vector<NeuronTree> end_trees_;
  CaseProof proof_;
};

class Recorder {
 public:
  /// For each case in the query's order. The result lives as long as this does.
  CaseRecorder* add_case(bool bounds_outputs) {
    return &cases_.emplace_back(bytes_, bounds_outputs);
  }
  void set_counterexample(std::vector<float> input) { counterexample_ = std::move(input); }

  /// Empty if the proof grew past kMostBytes.
  std::optional<Evidence> finish() &&;

 private:
  std::size_t bytes_ = 0;
  std::deque<CaseRecorder> cases_;
  std::vector<float> counterexample_;
};

}  // namespace onnxverify::certificate
