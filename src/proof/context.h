// What every part of one run shares.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "core/forward.h"
#include "onnxverify/options.h"
#include "plan/planner.h"

namespace onnxverify::proof {

class Context {
 public:
  /// The timeout counts from here. Both arguments must outlive it.
  Context(const plan::CompiledPlan& compiled, const Options& options);

  [[nodiscard]] const plan::CompiledPlan& compiled() const { return compiled_; }
  [[nodiscard]] core::Plan plan() const { return compiled_.view(); }
  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] unsigned threads() const { return threads_; }
  [[nodiscard]] core::Semantics semantics() const {
    return options_.semantics == Semantics::Real ? core::Semantics::Real : core::Semantics::Float32;
  }
  template <class T>
  [[nodiscard]] const core::Kernels<T>& kernels() const;

  /// Whether the time is up or the user has asked to stop.
  [[nodiscard]] bool must_stop() const {
    return interrupted() || seconds() >= options_.timeout_seconds;
  }
  [[nodiscard]] bool interrupted() const {
    return options_.interrupt != nullptr && *options_.interrupt;
  }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// The evaluator's float32 outputs.
  [[nodiscard]] std::vector<float> evaluate(std::span<const float> input) const;

  /// A fault in words, with the node named.
  [[nodiscard]] std::string describe(core::Fault fault, std::uint32_t layer) const;

 private:
  const plan::CompiledPlan& compiled_;
  const Options& options_;
  unsigned threads_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// About how many multiplications one row takes through a layer, if it reaches all of it.
double layer_work(core::Plan plan, const core::Layer& layer);
/// The same through every layer.
double network_work(core::Plan plan);

/// Over every `stride`th neuron.
template <class T>
double mean_width(const core::Forward<T>& forward, const core::Layer& layer,
                  std::uint32_t stride = 1) {
  double total = 0;
  std::uint32_t count = 0;
  for (std::uint32_t j = 0; j < layer.size; j += stride, ++count) {
    total += static_cast<double>(forward.bounds(layer).upper[j]) - forward.bounds(layer).lower[j];
  }
  return total / count;
}

}  // namespace onnxverify::proof
