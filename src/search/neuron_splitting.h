// Branch and bound on activations (Wang et al. 2021). Subproblems share the bounds between the
// layers, and run side by side in the lanes of one pass.
#pragma once

#include <vector>

#include "search/attack.h"
#include "search/branching.h"
#include "search/frontier.h"
#include "search/subproblem.h"
#include "search/tighten.h"

namespace onnxverify::search {

class NeuronSplitting {
 public:
  /// `tuner` has bounds over the goal's box, which must stay as they are while this lives.
  NeuronSplitting(Goal& goal, Tuner& tuner, std::span<const std::uint32_t> clauses);

  /// Goes on for about this many subproblems.
  Standing advance(std::uint64_t subproblems);
  /// Where the relaxations of some of the worst subproblems were least, since the last call.
  std::vector<Attack::Start> take_leads();
  /// The clauses that have an open subproblem.
  [[nodiscard]] std::vector<std::uint32_t> open_clauses() const;
  [[nodiscard]] std::size_t open() const { return frontier_.size(); }

 private:
  using Node = Subproblem;
  using Harvest = Frontier<Node>::Harvest;

  void load(TunedPass<float>& pass, std::vector<Node>& nodes) const;
  void optimise(Ascent& ascent, std::vector<Node>& nodes) const;
  void note_leads(const Ascent& ascent, const std::vector<Node>& nodes);
  void branch(Ascent& ascent, std::vector<Node>& nodes, std::vector<float>& trust,
              Harvest& harvest) const;

  Goal& goal_;
  Tuner& tuner_;
  Frontier<Node> frontier_;
  /// For each thread: see choose_branches.
  std::vector<std::vector<float>> trust_;
  std::mutex leads_mutex_;
  std::vector<Attack::Start> leads_;
};

}  // namespace onnxverify::search
