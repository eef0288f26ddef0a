// The network and its gradient at many points at once, one a lane. Nothing here feeds a proof.
#pragma once

#include <span>
#include <vector>

#include "plan/workspace.h"
#include "search/lanes.h"
#include "search/names.h"

namespace onnxverify::search {

class Gradients {
 public:
  /// `lanes` is a multiple of 16, up to kMostLanes.
  Gradients(const Context& context, std::uint32_t lanes);

  /// From now on points stay in a box over which `bounds` holds, so its dead neurons are left out.
  /// With null, every neuron is run.
  void keep_to(const core::Forward<float>* bounds);

  [[nodiscard]] std::uint32_t lanes() const { return lanes_; }
  /// One neuron in every lane. Write those of layer 0 before `run`.
  [[nodiscard]] float* values(std::uint32_t layer, std::uint32_t neuron) const {
    return net_.row(layer, neuron);
  }
  [[nodiscard]] float value(std::uint32_t layer, std::uint32_t neuron, std::uint32_t lane) const {
    return net_.read(layer, neuron)[lane];
  }
  /// False if the deadline came first.
  bool run();

  struct Seed {
    std::uint32_t layer;
    std::uint32_t neuron;
    std::uint32_t lane;
    float coefficient;
  };
  /// The gradient of each lane's sum of seeds, at the points of the last run. Reorders `seeds`.
  void differentiate(std::span<Seed> seeds);
  /// For one input, in every lane.
  [[nodiscard]] const float* gradient(std::uint32_t element) const;

 private:
  [[nodiscard]] bool must_stop_before(const core::Layer& layer) const;
  void run_one_by_one(std::uint32_t index);
  void differentiate_layer(std::uint32_t index);

  const Context& context_;
  std::uint32_t lanes_;
  /// Holds the live sets, and the values of one lane for layers that have no form for many.
  plan::OwnedForward<float> forward_;
  plan::OwnedBackward<float> backward_;
  LaneNetwork net_;
  plan::Buffer<float> values_;
};

}  // namespace onnxverify::search
