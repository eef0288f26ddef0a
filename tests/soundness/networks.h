// Networks with a box of inputs: built by hand, or drawn from a seed.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "soundness/random.h"
#include "spec/query.h"
#include "support/reference.h"

namespace onnxverify::soundness {

/// Each node that is added becomes the output.
struct Network {
  graph::Graph graph;
  std::vector<float> lower;
  std::vector<float> upper;
  /// Coefficients on the output that are worth bounding, besides random ones.
  std::vector<float> row;

  Network(std::vector<float> box_lower, std::vector<float> box_upper);
  explicit Network(const std::vector<float>& point) : Network(point, point) {}

  [[nodiscard]] graph::NodeId last() const { return graph.output; }
  [[nodiscard]] std::uint32_t size(graph::NodeId node) const { return graph.nodes[node].size; }
  graph::NodeId add(graph::Operation operation, std::vector<graph::NodeId> inputs,
                    std::size_t size);
  /// An operation on the last node that keeps its size.
  graph::NodeId then(graph::Operation operation);
  /// Weights are [input][output].
  graph::NodeId dense(graph::NodeId input, std::vector<float> weights);
  graph::NodeId slice(graph::NodeId input, std::uint32_t first, std::uint32_t count);

  /// A float32 point of the box, often a corner.
  [[nodiscard]] reference::Tensor sample(Random& random) const;
  /// One line for each node.
  [[nodiscard]] std::string describe() const;
};

enum class Magnitudes : std::uint8_t {
  Ordinary,  ///< Near 1.
  Uneven,    ///< From 2^-24 to 2^24, so that small terms are absorbed.
  Extreme,   ///< From the subnormals to near overflow.
};

struct Recipe {
  Magnitudes magnitudes = Magnitudes::Ordinary;
  std::uint32_t most_steps = 8;
  /// Leaves out everything that is not affine.
  bool affine = false;
  /// Of the input. 0 leaves it to chance.
  std::uint32_t size = 0;
};

Network random_network(const Recipe& recipe, Random& random);
/// Layers of weights and activations, over a box wide enough to need splitting.
Network layered_network(Random& random);
/// Blocks of weights, a normalization and an activation, over a box on which the gains vary.
Network normalized_network(Random& random);

/// The network's box, with no property.
spec::Query box_of(const Network& network);

}  // namespace onnxverify::soundness
