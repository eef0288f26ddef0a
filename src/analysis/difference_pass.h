// Steps through a difference network, setting each noise from the differences before it.
//
// The network is linear and every noise is symmetric, so the differences that it allows are
// symmetric too, and a bound on one end of a neuron is a bound on its magnitude.
#pragma once

#include "analysis/difference.h"
#include "onnxverify/budget.h"
#include "proof/crown.h"

namespace onnxverify::analysis {

class DifferencePass {
 public:
  DifferencePass(const proof::Context& context, const core::Forward<double>& executed);

  /// Fills in each layer of the model but for its names, with costs in the place of shares. False
  /// if the bounds overflow.
  bool run(std::span<LayerBudget> layers);

  // After that, for a layer of the model.

  [[nodiscard]] core::Plan model() const { return executed_.plan(); }
  [[nodiscard]] const Linearized& linearized(std::uint32_t index) const {
    return network_.layers[index];
  }
  [[nodiscard]] std::span<const double> sizes_of(std::uint32_t index) const {
    return sizes(network_.layers[index].total);
  }
  /// Its rounding and remainder together, if it has a rounding.
  [[nodiscard]] std::span<const double> noise(std::uint32_t index) const {
    return sizes(network_.layers[index].noise);
  }
  /// Calls `use(neuron, input layer, input neuron, weight)` for each term of L, and returns how far
  /// each neuron of L can be from the sum of those.
  using UseTerm = std::function<void(std::uint32_t, std::uint32_t, std::uint32_t, double)>;
  std::vector<double> linear_part(std::uint32_t index, const UseTerm& use);

 private:
  [[nodiscard]] core::Plan plan() const { return compiled_.view(); }
  [[nodiscard]] const core::Layer& layer(graph::NodeId node) const {
    return plan().layer(layer_of_[node]);
  }
  [[nodiscard]] std::span<const double> sizes(graph::NodeId node) const {
    return {crown_.forward().bounds(layer(node)).upper, layer(node).size};
  }

  void limit(graph::NodeId node, std::uint32_t j, double size) const;
  bool step_to(graph::NodeId node);
  void set_size(graph::NodeId noise, std::uint32_t j, double size);
  [[nodiscard]] const double* input_sizes(std::uint32_t index, std::uint32_t place) const;
  bool bound_statistic(std::uint32_t index, const Statistic& statistic);
  bool bound_layer(std::uint32_t index, LayerBudget& report);
  [[nodiscard]] double width(std::uint32_t index, std::uint32_t j) const;
  [[nodiscard]] std::vector<double> remainder_of(std::uint32_t index) const;
  void set_noise(std::uint32_t index, LayerBudget& report);
  core::Backward<double>& seed(graph::NodeId node, std::uint32_t first, std::uint32_t count,
                               unsigned worker);
  template <class Watch>
  void tighten(graph::NodeId node, Watch watch);
  void tighten(graph::NodeId node);
  void bound_outputs(std::span<LayerBudget> layers);
  void charge(const core::Backward<double>& pass, graph::NodeId node, const Linearized& made,
              LayerBudget& cost) const;

  const proof::Context& clock_;
  const core::Forward<double>& executed_;
  DifferenceNetwork network_;
  plan::CompiledPlan compiled_;
  Options options_;
  proof::Context context_;
  proof::Crown<double> crown_;
  /// By node of the difference network.
  std::vector<std::uint32_t> layer_of_;
  std::vector<double> bounds_;
  std::uint32_t next_ = 0;
};

/// Infinite if one is NaN.
double largest(std::span<const double> values);

}  // namespace onnxverify::analysis
