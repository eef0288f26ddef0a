#include "certificate/input_replay.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <memory>

#include "proof/team.h"

namespace onnxverify::certificate {
namespace {

/// A BoxStep's slopes jump at ties, so here it may come out looser than it did in search. A leaf
/// that fails may be halved this many times in all, and to this depth.
constexpr std::size_t kMostHalvings = 1024;
constexpr std::uint32_t kDeepestHalf = 32;
constexpr std::size_t kNodesAtOnce = 64;

/// The part of the cell where the input is at least `point` if `upper`, and otherwise at most.
/// Clipping may have left nothing of it.
template <class T>
std::optional<proof::Cell<T>> half_of(proof::Cell<T> cell, std::uint32_t input, T point,
                                      bool upper) {
  core::Interval<T>& range = cell.box[input];
  range = upper ? core::Interval<T>{std::max(range.lower, point), range.upper}
                : core::Interval<T>{range.lower, std::min(range.upper, point)};
  return range.lower > range.upper ? std::nullopt : std::optional(std::move(cell));
}

template <class T>
class InputReplay {
 public:
  InputReplay(const proof::Context& context, const spec::Case& which, const plan::Claims<T>& claims,
              const InputTree& tree)
      : context_(context),
        claims_(claims),
        tree_(tree),
        split_of_(2 * tree.splits.size() + 1, core::kNoElement),
        steps_(context.threads()),
        lower_(which.lower.size()),
        upper_(which.upper.size()) {
    plan::outward_box<T>(which, context.semantics(), lower_, upper_);
    for (std::uint32_t split = 0; split < tree.splits.size(); ++split) {
      split_of_[tree.splits[split].node] = split;
    }
  }

  std::optional<std::uint32_t> run(std::vector<std::uint32_t> clauses) {
    std::vector<Node> waiting = {{0, {{}, std::move(clauses), nullptr}}};
    for (std::size_t i = 0; i < lower_.size(); ++i) {
      waiting[0].cell.box.push_back({lower_[i], upper_[i]});
    }
    while (!waiting.empty()) {
      const auto first = waiting.end() - std::min(waiting.size(), kNodesAtOnce);
      std::vector<Node> taken(std::make_move_iterator(first),
                              std::make_move_iterator(waiting.end()));
      waiting.erase(first, waiting.end());
      proof::parallel_for(context_.threads(), taken.size(),
                          [&](std::size_t item, unsigned worker) { visit(taken[item], worker); });
      for (const Node& node : taken) {
        if (node.is_proved) {
          continue;
        }
        if (split_of_[node.number] == core::kNoElement || context_.must_stop()) {
          return node.number;
        }
        add_halves(node, waiting);
      }
    }
    return std::nullopt;
  }

 private:
  using Cell = proof::Cell<T>;
  using Step = proof::BoxStep<T>;
  struct Node {
    std::uint32_t number = 0;
    Cell cell;
    bool is_proved = false;
  };

  static bool proves(Step& step, Cell& cell) {
    step.run(cell);
    return step.crown().has_bounds() && cell.clauses.empty();
  }

  void visit(Node& node, unsigned worker) {
    if (!steps_[worker]) {
      steps_[worker] = std::make_unique<Step>(context_, claims_);
    }
    node.is_proved = split_of_[node.number] == core::kNoElement
                         ? proves_leaf(*steps_[worker], node.cell)
                         : proves(*steps_[worker], node.cell);
  }

  void add_halves(const Node& node, std::vector<Node>& waiting) const {
    const std::uint32_t number = split_of_[node.number];
    const Split& split = tree_.splits[number];
    for (const std::uint32_t side : {0U, 1U}) {
      if (std::optional<Cell> half = half_of<T>(node.cell, split.neuron, split.point, side == 1)) {
        waiting.push_back({2 * number + 1 + side, std::move(*half)});
      }
    }
  }

  bool proves_leaf(Step& step, const Cell& leaf) const {
    std::vector<std::pair<Cell, std::uint32_t>> parts = {{leaf, 0}};
    for (std::size_t halvings = 0; !parts.empty();) {
      auto [part, depth] = std::move(parts.back());
      parts.pop_back();
      if (proves(step, part)) {
        continue;
      }
      if (++halvings > kMostHalvings || depth == kDeepestHalf || context_.must_stop()) {
        return false;
      }
      const std::uint32_t input = input_to_halve(step, part);
      for (const bool upper : {false, true}) {
        if (std::optional<Cell> half = half_of(part, input, part.box[input].middle(), upper)) {
          parts.emplace_back(std::move(*half), depth + 1);
        }
      }
    }
    return true;
  }

  /// The one that moves the rows' bounds most or, between equals, has most of its range left.
  std::uint32_t input_to_halve(Step& step, const Cell& cell) const {
    std::pair<double, double> best = {-1, -1};
    std::uint32_t chosen = 0;
    for (std::uint32_t i = 0; i < cell.box.size(); ++i) {
      const double width = double{cell.box[i].upper} - cell.box[i].lower;
      double pull = 0;
      for (std::size_t k = 0; step.crown().has_bounds() && k < cell.clauses.size(); ++k) {
        for (const std::uint32_t row : claims_.clauses[cell.clauses[k]]) {
          pull += std::abs(step.plane(row).slopes[i]) * width;
        }
      }
      if (const std::pair rank(pull, width > 0 ? width / (upper_[i] - lower_[i]) : 0);
          rank > best) {
        best = rank;
        chosen = i;
      }
    }
    return chosen;
  }

  const proof::Context& context_;
  const plan::Claims<T>& claims_;
  const InputTree& tree_;
  /// For each node, the split that divides it, or kNoElement for a leaf.
  std::vector<std::uint32_t> split_of_;
  std::vector<std::unique_ptr<Step>> steps_;
  std::vector<T> lower_;
  std::vector<T> upper_;
};

}  // namespace

template <class T>
std::optional<std::uint32_t> replay_inputs(const proof::Context& context, const spec::Case& which,
                                           const plan::Claims<T>& claims,
                                           std::vector<std::uint32_t> clauses,
                                           const InputTree& tree) {
  return InputReplay<T>(context, which, claims, tree).run(std::move(clauses));
}

#define ONNXVERIFY_INSTANTIATE(T)                                       \
  template std::optional<std::uint32_t> replay_inputs(                  \
      const proof::Context&, const spec::Case&, const plan::Claims<T>&, \
      std::vector<std::uint32_t>, const InputTree&);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::certificate
