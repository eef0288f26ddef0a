// Bounds a case's box as a round says, and then the leaves of the round's trees.
#pragma once

#include <memory>
#include <vector>

#include "certificate/record.h"
#include "proof/ledger.h"
#include "proof/tuned_pass.h"

namespace onnxverify::certificate {

template <class T>
class RoundReplay {
 public:
  explicit RoundReplay(const proof::Context& context);

  /// Notes in `ledger` what the rounds exclude, and stops once that is everything. Returns whether
  /// any of them showed the whole box to be free of faults. The rounds must have no flaw.
  bool run(const spec::Case& which, const plan::Claims<T>& claims, std::span<const Round> rounds,
           proof::Ledger& ledger);

 private:
  using Pass = proof::TunedPass<T>;
  struct TreeLeaf {
    const NeuronTree* tree;
    LeafView leaf;
  };

  bool bound_layers(const Round& round, const plan::Claims<T>& claims, bool has_bounds);
  void adopt_slots(const Round& round, std::uint32_t index);
  void adopt_group(const SlotGroup& recorded);
  void keep_unstable(const Round& round, std::uint32_t index);
  void run_tiles(const Round& round, std::uint32_t index);
  std::vector<T> bound_ends(const Tile& tile, Pass& pass) const;

  /// Calls `note(objective, least bound of its leaves)` for each `wanted` tree of this `layer`.
  template <class Wanted, class Note>
  void run_trees(const Round& round, const plan::Claims<T>& claims, std::uint32_t layer,
                 Wanted wanted, Note note);
  /// Returns false if no input can reach the leaf.
  bool load_leaf(const TreeLeaf& from, const plan::Claims<T>& claims, Pass& pass,
                 std::uint32_t lane) const;
  Pass& pass(unsigned worker);

  proof::Crown<T> crown_;
  proof::Slots<T> slots_;
  std::vector<std::unique_ptr<Pass>> passes_;
  /// Of the round under way: CROWN's positions, and how many of its groups have been adopted.
  std::vector<float> positions_;
  std::size_t groups_adopted_ = 0;
  /// For each parameter of those groups, the same in `slots_`, or kNoElement if it has no slot.
  std::vector<std::uint32_t> own_parameters_;
};

}  // namespace onnxverify::certificate
