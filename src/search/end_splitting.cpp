#include "search/end_splitting.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "search/branching.h"
#include "search/subproblem.h"

namespace onnxverify::search {
namespace {

/// The most ends in a Grove, and its lanes. More would be spent on leaves that are not the worst.
constexpr std::size_t kGroveSize = 2 * proof::kVectorLanes;

struct Tree {
  Influence of;
  std::vector<certificate::Split> splits;
  /// The leaves, as a heap with the least margin first. Each margin is exactly what the leaf's own
  /// positions and multipliers give, so that any of them can go into a certificate.
  std::vector<Subproblem> leaves;
  /// What its latest splits have brought.
  float gain = INFINITY;

  [[nodiscard]] float bound() const { return leaves.front().margin; }

  void add(Subproblem leaf) {
    leaves.push_back(std::move(leaf));
    std::ranges::push_heap(leaves, std::ranges::greater(), &Subproblem::margin);
  }

  Subproblem take_worst() {
    std::ranges::pop_heap(leaves, std::ranges::greater(), &Subproblem::margin);
    Subproblem worst = std::move(leaves.back());
    leaves.pop_back();
    return worst;
  }
};

/// The trees of a few ends of one layer, which share the lanes of one pass.
class Grove {
 public:
  Grove(Ascent& ascent, std::uint32_t layer, std::span<const Influence> ends, std::uint32_t lanes)
      : ascent_(ascent),
        forward_(ascent.pass().backward().forward()),
        layer_(layer),
        lanes_(lanes) {
    for (const Influence& end : ends) {
      Subproblem root;
      root.objective = static_cast<std::uint32_t>(trees_.size());
      trees_.push_back({end, {}, {root}});
    }
  }

  /// Splits the leaves that promise most, one for each lane, and returns how many.
  std::size_t grow() {
    std::vector<Subproblem> nodes = take();
    if (!nodes.empty()) {
      optimise(nodes);
      branch(nodes);
    }
    return nodes.size();
  }

  /// About what its leaves hold.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  void tighten_bounds(CaseRecorder* recorder) const;

 private:
  [[nodiscard]] const core::Layer& layer() const { return forward_.plan().layer(layer_); }
  [[nodiscard]] float promise(std::size_t place) const;
  std::vector<Subproblem> take();
  void optimise(std::span<Subproblem> nodes);
  void branch(std::span<Subproblem> nodes);

  Ascent& ascent_;
  const core::Forward<float>& forward_;
  std::uint32_t layer_;
  std::uint32_t lanes_;
  std::vector<Tree> trees_;
  std::vector<float> trust_;
  std::size_t bytes_ = 0;
};

/// What the claims would gain if each leaf of a tree were split once more.
float Grove::promise(std::size_t place) const {
  const Tree& tree = trees_[place];
  core::Interval<float> x = forward_.bounds(layer())[tree.of.end.neuron];
  // A neuron's two ends stand side by side.
  for (std::size_t i = std::max<std::size_t>(place, 1) - 1; i < std::min(place + 2, trees_.size());
       ++i) {
    if (const core::End end = trees_[i].of.end; end.neuron == tree.of.end.neuron) {
      core::tighten_end<float>({&x.lower, &x.upper}, {0, end.upper}, trees_[i].bound());
    }
  }
  const float rate = tree.of.weight * gap_rate(forward_, layer(), x, tree.of.end.upper != 0);
  return rate > 0 && tree.leaves.front().retries == 0 ? rate * tree.gain : 0;
}

std::vector<Subproblem> Grove::take() {
  std::vector<float> sizes;
  std::vector<float> per_leaf;
  for (std::size_t place = 0; place < trees_.size(); ++place) {
    sizes.push_back(static_cast<float>(trees_[place].leaves.size()));
    per_leaf.push_back(promise(place) / (sizes.back() + 1));
  }
  std::vector<Subproblem> nodes;
  while (nodes.size() < lanes_) {
    const std::size_t best = std::ranges::max_element(per_leaf) - per_leaf.begin();
    if (!(per_leaf[best] > 0)) {
      break;
    }
    nodes.push_back(trees_[best].take_worst());
    // The better part of a tree's leaves may never need a split.
    const bool has_more = 3 * static_cast<float>(trees_[best].leaves.size()) > sizes[best];
    sizes[best] += 1;
    per_leaf[best] = has_more ? per_leaf[best] * sizes[best] / (sizes[best] + 1) : 0;
  }
  return nodes;
}

void Grove::optimise(std::span<Subproblem> nodes) {
  constexpr Ascent::Schedule kFromCrown = {20, 0.45F, 0.04F};
  const bool has_root =
      std::ranges::any_of(nodes, [](const auto& node) { return !node.positions; });
  const Ascent::Schedule schedule = has_root ? kFromCrown : kFromParent;
  TunedPass<float>& pass = ascent_.pass();
  ascent_.keep_inputs(false);
  pass.begin(static_cast<std::uint32_t>(nodes.size()), TunedPass<float>::Ending::AtBoxes, layer_);
  for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
    pass.lane(lane).end = trees_[nodes[lane].objective].of.end;
  }
  load_subproblems(pass, nodes);
  pass.run();
  for (int iteration = 0; iteration < schedule.steps; ++iteration) {
    ascent_.step(schedule, iteration);
    pass.run();
  }
  for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
    nodes[lane].margin = pass.bound(lane);
  }
}

void Grove::branch(std::span<Subproblem> nodes) {
  TunedPass<float>& pass = ascent_.pass();
  const auto branches = choose_branches(pass, std::vector<bool>(nodes.size(), true), trust_);
  for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
    Subproblem& node = nodes[lane];
    Tree& tree = trees_[node.objective];
    node.copy_lane(pass, lane);
    bytes_ += node.bytes();
    const std::optional<Branch>& branch = branches[lane];
    node.retries = branch ? 0 : 1;
    if (!branch) {
      tree.add(std::move(node));
      continue;
    }
    const float gain = (branch->margins[0] + branch->margins[1]) / 2 - node.margin;
    const float counted = gain > 1e-9F ? gain : 1e-9F;
    tree.gain = std::isfinite(tree.gain) ? tree.gain + 0.2F * (counted - tree.gain) : counted;
    node.place.node = certificate::add_split(tree.splits, node.place.node, branch->halves[0]);
    for (std::size_t side = 0; side < 2; ++side, ++node.place.node) {
      Subproblem half = node;
      half.margin = branch->margins[side];
      impose(half.restrictions, branch->halves[side]);
      tree.add(std::move(half));
    }
  }
}

void Grove::tighten_bounds(CaseRecorder* recorder) const {
  const core::BoundArrays<float> bounds = forward_.bounds(layer());
  for (const Tree& tree : trees_) {
    const core::End end = tree.of.end;
    const float before = end.upper != 0 ? -bounds.upper[end.neuron] : bounds.lower[end.neuron];
    core::tighten_end(bounds, end, tree.bound());
    if (recorder != nullptr && tree.bound() > before) {
      std::vector<certificate::EndLeaf> leaves;
      leaves.reserve(tree.leaves.size());
      for (const Subproblem& leaf : tree.leaves) {
        leaves.push_back({leaf.place.node, leaf.restrictions, *leaf.positions});
      }
      recorder->add_end_tree(layer_, end, tree.splits, leaves);
    }
  }
}

}  // namespace

std::uint64_t split_ends(Tuner& tuner, std::uint32_t layer, std::span<const Influence> ends,
                         std::uint64_t effort) {
  // A root takes as long as a few subproblems.
  constexpr float kFewest = 2;
  Crown<float>& crown = tuner.crown();
  std::vector<Influence> chosen;
  for (Influence each : ends) {
    each.share *= static_cast<float>(effort);
    if (each.share >= kFewest &&
        core::is_unstable(crown.forward(), crown.forward().plan().layer(layer), each.end.neuron)) {
      chosen.push_back(each);
    }
  }
  // Both ends of a neuron go to one Grove, which alone reads and writes its bounds.
  const std::size_t lanes = std::min<std::size_t>(kGroveSize, crown.max_lanes());
  const std::size_t size = std::min(lanes, chosen.size() / crown.threads() + 2);
  std::vector<std::span<const Influence>> groves;
  for (std::span<const Influence> rest = chosen; !rest.empty();
       rest = rest.subspan(groves.back().size())) {
    const bool parts_a_pair =
        size < rest.size() && rest[size - 1].end.neuron == rest[size].end.neuron;
    groves.push_back(rest.first(std::min(size - (parts_a_pair ? 1 : 0), rest.size())));
  }
  const auto budget_of = [](std::span<const Influence> some) {
    return std::transform_reduce(some.begin(), some.end(), 0.0, std::plus(),
                                 [](const Influence& each) { return each.share; });
  };
  std::ranges::stable_sort(groves, std::ranges::greater(), budget_of);

  const Context& context = crown.context();
  std::atomic<std::uint64_t> taken = 0;
  parallel_for(crown.threads(), groves.size(), [&](std::size_t item, unsigned worker) {
    Grove grove(tuner.ascent(worker), layer, groves[item], static_cast<std::uint32_t>(lanes));
    std::size_t count = 1;
    for (double left = budget_of(groves[item]);
         left > 0 && count > 0 && !context.must_stop() &&
         grove.bytes() * crown.threads() <= context.options().memory_bytes;
         left -= static_cast<double>(lanes)) {
      count = grove.grow();
      taken += count;
    }
    grove.tighten_bounds(tuner.recorder());
  });
  return taken;
}

}  // namespace onnxverify::search
