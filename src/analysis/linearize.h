// What the rules that make a difference network share.
#pragma once

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "analysis/difference.h"

namespace onnxverify::analysis {

using Interval = core::Interval<double>;

/// At least sum + a * b, none of them negative.
inline double add_product(double sum, double a, double b) {
  return core::up<2>(sum + a * b);
}

inline double width_of(Interval x) {
  return x.lower == x.upper ? 0 : core::up(x.upper - x.lower);
}

/// Intervals as centres, each 0 or a normal float32, and radii around them.
struct Balls {
  std::vector<double> center;
  std::vector<double> radius;

  void add(Interval x) {
    const double size = core::abs(x.middle());
    const bool fits = size >= core::kDust<double> && size <= std::numeric_limits<float>::max();
    center.push_back(fits ? static_cast<float>(x.middle()) : 0);
    radius.push_back(x.finite() ? x.radius_from(center.back()) : core::kInfinity<double>);
  }
  [[nodiscard]] double magnitude(std::size_t j) const {
    return core::up(core::abs(center[j]) + radius[j]);
  }
};

/// One layer being linearized: its bounds, and the nodes of its inputs' differences.
struct Site {
  const core::Forward<double>& executed;
  const core::Layer& layer;
  graph::Graph& graph;
  std::vector<graph::NodeId> inputs;

  template <class Parameters>
  [[nodiscard]] const Parameters& parameters() const {
    return executed.plan().parameters<Parameters>(layer);
  }

  // Each of these adds nodes, and returns one with as many neurons as the layer.
  [[nodiscard]] graph::NodeId add(graph::Operation operation,
                                  std::vector<graph::NodeId> sources) const {
    return graph.add(std::move(operation), std::move(sources), layer.size, {});
  }
  [[nodiscard]] graph::NodeId scaled(graph::NodeId x, std::vector<double> factors) const {
    return add(graph::Scale{{std::move(factors)}}, {x});
  }
  [[nodiscard]] graph::NodeId minus(graph::NodeId x, graph::NodeId y) const {
    return add(graph::Add{true}, {x, y});
  }
};

/// Adds a node whose bounds are for the user to set. Any radius above 0 keeps the core from taking
/// its neurons for zeros.
inline graph::NodeId add_noise(graph::Graph& graph, std::uint32_t size) {
  return graph.add(graph::Constant{std::vector(size, 0.0F), std::vector(size, 1.0F)}, {}, size, {});
}

Linearized linearize_softmax(const Site& site);
Linearized linearize_normalize(const Site& site);

}  // namespace onnxverify::analysis
