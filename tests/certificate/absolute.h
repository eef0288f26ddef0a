// A small problem, and proofs of it that are worked out by hand.
//
// y = relu(x) + relu(-x) = abs(x) on [-1, 2], and the unsafe set is y <= limit. CROWN's slopes are
// 1 and 0, which show only that y >= x >= -1. So for the limit -0.25 a proof needs more.
#pragma once

#include <vector>

#include "certificate/checker.h"
#include "graph/graph.h"

namespace onnxverify::certificate {

class Absolute {
 public:
  static constexpr std::uint32_t kRelu = 2;

  explicit Absolute(double limit)
      : plan_(make_graph(), core::Layout::Host),
        query_{{{{{spec::Term::Side::Output, 0, {1, 1}}}, {limit, limit}}},
               {{{{-1, -1}}, {{2, 2}}, {{0}}}},
               true} {}

  [[nodiscard]] Finding check(const Evidence& evidence) const {
    Options options;
    options.threads = 1;
    return certificate::check(plan_, query_, evidence, options);
  }
  [[nodiscard]] Finding check(const CaseProof& proof) const { return check(Evidence{{proof}, {}}); }

  static Positions slopes(const std::vector<float>& values) { return Positions::pack(values); }

  static NeuronTree& add_tree(CaseProof& proof, std::vector<Split> splits) {
    NeuronTree& tree = proof.rounds[0].trees.emplace_back();
    tree.splits = std::move(splits);
    return tree;
  }

  static void add_leaf(NeuronTree& tree, std::uint32_t node, const std::vector<float>& slopes,
                       const std::vector<Multiplier>& multipliers = {}) {
    tree.add_leaf(node, std::vector{1.0F}, multipliers, slopes);
  }

  static CaseProof by_crown() {
    return {{{Round::kRelaxes, {{kRelu, 1, {0, 1}}}, slopes({1, 0}), {}, {}}}, {}};
  }

  /// y >= x / 2 - x / 2.
  static CaseProof by_slopes() {
    CaseProof proof = by_crown();
    add_leaf(add_tree(proof, {}), 0, {0.5, 0.5});
    return proof;
  }

  /// Where x <= 0, y >= 0 + 0. Where x >= 0, y >= x + 0, and the multiplier takes x away.
  static CaseProof by_neuron_split(float last_slope = 0) {
    CaseProof proof = by_crown();
    NeuronTree& tree = add_tree(proof, {{0, kRelu, 0, 0}});
    add_leaf(tree, 1, {1, 0});
    add_leaf(tree, 2, {1, last_slope}, {{0, 1}});
    return proof;
  }

  static CaseProof by_input_split() { return {{}, {{{0, 0, 0, 0}}, {1, 2}}}; }

 private:
  /// The last step adds x and takes it away again, so that intervals alone prove nothing.
  static graph::Graph make_graph() {
    graph::Graph graph;
    const auto dense = [&](graph::NodeId from, std::vector<float> weights) {
      core::Geometry geometry;
      geometry.input_channels = graph.nodes[from].size;
      geometry.output_channels = weights.size() / geometry.input_channels;
      return graph.add(
          graph::Linear{geometry, std::make_shared<std::vector<float>>(std::move(weights))}, {from},
          geometry.output_channels, "dense");
    };
    const graph::NodeId x = graph.add(graph::Input{}, {}, 1, "x");
    const graph::NodeId both = graph.add(core::Activation{}, {dense(x, {1, -1})}, 2, "relu");
    const graph::NodeId more = graph.add(graph::Add{}, {dense(both, {1, 1}), x}, 1, "add");
    graph.output = graph.add(graph::Add{true}, {more, x}, 1, "subtract");
    return graph;
  }

  plan::CompiledPlan plan_;
  spec::Query query_;
};

}  // namespace onnxverify::certificate
