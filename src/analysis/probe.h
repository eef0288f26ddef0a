// Runs the evaluator at sampled inputs and looks inside its softmaxes. Nothing here feeds a proof.
#pragma once

#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "plan/workspace.h"
#include "proof/context.h"
#include "proof/witness.h"

namespace onnxverify::analysis {

/// Whether a row is about inputs alone, so that it cuts the box.
bool constrains_inputs(const spec::Row& row);

/// Seeded float32 points of a box: corners, where scores are largest, and points inside.
class Sampler {
 public:
  explicit Sampler(const spec::Case& which) : box_(which) {}

  std::vector<float> point();
  /// Draws these elements of `point` again.
  void redraw(std::span<const std::uint32_t> elements, std::span<float> point);
  std::size_t below(std::size_t count) { return random_() % count; }

 private:
  proof::InwardBox box_;
  std::mt19937 random_;
};

class Probe {
 public:
  explicit Probe(const proof::Context& context)
      : values_(context.plan(), context.kernels<float>(), context.semantics()) {}

  /// The rest are about the latest run.
  void run(std::span<const float> input) const;
  [[nodiscard]] std::span<const float> outputs() const { return values(values_.plan().output()); }

  // For a Softmax layer.

  /// Entry j's weight, also if the layer gives its logarithm.
  [[nodiscard]] double weight(std::uint32_t index, std::uint32_t j) const;
  /// The most weight that a row gives to keys behind a soft mask.
  [[nodiscard]] double blocked_weight(std::uint32_t index) const;
  /// The most that such a key's masked score is above its row's best visible one.
  [[nodiscard]] double blocked_lead(std::uint32_t index) const;

 private:
  [[nodiscard]] std::span<const float> values(const core::Layer& layer) const {
    return {values_.bounds(layer).lower, layer.size};
  }

  plan::OwnedForward<float> values_;
};

}  // namespace onnxverify::analysis
