// The difference network: executed value minus real value, layer by layer.
//
// At each layer, difference = L(difference of its inputs) + remainder + rounding. L is one fixed
// linear map, the middle of the layer's Jacobians over the region. The remainder covers the other
// Jacobians, and grows with the inputs' differences. The rounding is the core's own slack.
//
// With both of those as free noise the network is linear, and an ordinary Graph. So the core's
// backward pass weighs each noise by the Jacobian from there on, with all its cancellation, and
// accounts for its own rounding as it does anywhere else.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/forward.h"
#include "graph/graph.h"

namespace onnxverify::analysis {

/// Bounds on the magnitudes of differences, one for each neuron.
struct Differences {
  /// Of the layer's first and last input.
  const double* first;
  const double* second;
  /// Of L applied to them.
  const double* linear;
  /// Of the layer's Statistic, if it has one: one for each group.
  const double* statistic;
};

/// A difference that all the neurons of a group share, and that L reads. Its noise is then one
/// number for the group, which can cancel between neurons as noises of their own cannot.
struct Statistic {
  /// Nodes with a neuron for each group, like those of Linearized.
  graph::NodeId linear = 0;
  graph::NodeId noise = 0;
  graph::NodeId total = 0;
  /// Bounds each group's noise, from bounds on the differences of the layer's input.
  std::function<std::vector<double>(const double*)> remainder;
};

/// One layer of the Plan, in the difference network.
struct Linearized {
  /// The nodes for L(inputs), for the noise, and for their sum. The noise is a Constant, whose
  /// bounds are for the user to set. A layer that only moves values has none, and no `rounding`.
  graph::NodeId linear = 0;
  graph::NodeId noise = 0;
  graph::NodeId total = 0;
  /// Whether L adds neurons up, so that a backward pass bounds it better than an interval step.
  bool mixes = false;
  std::vector<double> rounding;
  /// Writes a bound on each neuron's remainder. Empty for a layer that is linear.
  std::function<void(const Differences&, std::span<double>)> remainder;
  std::optional<Statistic> statistic;
  /// Of an Activation: each remainder is at most this times its input's difference.
  std::vector<double> slope_radius;
};

struct DifferenceNetwork {
  /// Its input is one neuron, which nothing depends on.
  graph::Graph graph;
  std::vector<Linearized> layers;
};

/// `executed` has bounded every layer of a Host Plan under Float32, with relaxations, and must
/// outlive the result. A Softmax's bounds must not have been tightened: they have to hold on the
/// whole box of its scores. `input_rounding` is what conversion to float32 does to each input.
DifferenceNetwork make_difference_network(const core::Forward<double>& executed,
                                          std::vector<double> input_rounding);

}  // namespace onnxverify::analysis
