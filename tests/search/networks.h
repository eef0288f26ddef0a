// Small networks and queries whose answers are known.
#pragma once

#include <algorithm>
#include <memory>
#include <random>
#include <vector>

#include "graph/graph.h"
#include "spec/query.h"

namespace onnxverify::testing {

class Stack {
 public:
  explicit Stack(std::uint32_t inputs, std::uint32_t seed = 1) : random_(seed) {
    graph.add(graph::Input{}, {}, inputs, "x");
  }

  /// Weights are [input][output].
  Stack& dense(std::vector<float> weights, std::vector<double> bias) {
    core::Geometry geometry;
    geometry.input_channels = graph.output_size();
    geometry.output_channels = static_cast<std::uint32_t>(bias.size());
    then(graph::Linear{geometry, std::make_shared<std::vector<float>>(std::move(weights))},
         bias.size());
    return then(graph::Shift{{std::move(bias), 0}});
  }

  Stack& dense(std::uint32_t outputs) {
    const auto draw = [this] {
      return static_cast<float>(static_cast<int>(random_() % 257) - 128) / 256;
    };
    std::vector<float> weights(std::size_t{graph.output_size()} * outputs);
    std::vector<double> bias(outputs);
    std::ranges::generate(weights, draw);
    std::ranges::generate(bias, draw);
    return dense(std::move(weights), std::move(bias));
  }

  Stack& activation(core::Function function = core::Function::Relu) {
    return then(core::Activation{function});
  }

  /// Of the same size as the last layer, unless `size` is given.
  Stack& then(graph::Operation operation, std::size_t size = 0, std::size_t reads = 1) {
    graph.output = graph.add(std::move(operation), std::vector(reads, graph.output),
                             size != 0 ? size : graph.output_size(), "node");
    return *this;
  }

  graph::Graph graph;

 private:
  std::mt19937 random_;
};

/// Unsafe where the first output is at least `limit`, anywhere in [-radius, radius] for each input.
inline spec::Query first_output_below(const graph::Graph& graph, double radius, double limit) {
  spec::Query query;
  query.has_property = true;
  query.rows.push_back({{{spec::Term::Side::Output, 0, {-1, -1}}}, {-limit, -limit}, false});
  query.cases.push_back({std::vector<spec::Enclosure>(graph.input_size(), {-radius, -radius}),
                         std::vector<spec::Enclosure>(graph.input_size(), {radius, radius}),
                         {{0}}});
  return query;
}

}  // namespace onnxverify::testing
