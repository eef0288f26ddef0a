// The interval pass, and the evaluator. All memory is the caller's.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/bits.h"
#include "core/kernels.h"
#include "core/plan.h"

namespace onnxverify::core {

/// Why a layer has no bounds.
enum class Fault : std::uint8_t {
  None,
  Overflow,   ///< An execution may overflow, or the bounds themselves did.
  Undefined,  ///< A function may be used outside its domain, or a variance may come out negative.
  EmptyRow,   ///< A softmax row may have no finite score.
};

/// One layer's bounds.
template <class T>
struct BoundArrays {
  T* lower;
  T* upper;

  ONNXVERIFY_INLINE Interval<T> operator[](std::uint32_t j) const { return {lower[j], upper[j]}; }
  ONNXVERIFY_INLINE void set(std::uint32_t j, Interval<T> bound) const {
    lower[j] = bound.lower;
    upper[j] = bound.upper;
  }
};

/// The bounds of every layer over one box, and what a backward pass needs of each.
///
/// Set the input's bounds, then `step` through the layers in order. Between two steps the latest
/// layer's bounds may be tightened. Each holds the real value and, under Float32, every executed
/// one.
template <class T>
class Forward {
 public:
  /// `memory` has `bytes(plan)` bytes, aligned for T.
  Forward(Plan plan, const Kernels<T>& kernels, Semantics semantics, void* memory);
  static std::size_t bytes(Plan plan);

  /// Without relaxations the pass is faster and a little looser, and no backward pass may follow.
  void keep_relaxations(bool keep) { relaxes_ = keep; }
  /// Step 0 takes the box in `bounds(plan.layer(0))`. After a fault no later layer may be stepped.
  [[nodiscard]] Fault step(std::uint32_t index);

  /// In place of a step, for a layer that still has its bounds over this box.
  void keep(std::uint32_t index) { note_magnitude(peaks_[index]); }

  /// Sets a layer's live set, to all if null.
  void set_live(const Layer& layer, const std::uint32_t* bits) {
    for (std::uint32_t word = 0; word < words_for(layer.size); ++word) {
      live_[layer.bits + word] = bits != nullptr ? bits[word] : ~0U;
    }
  }

  /// Promises that each Normalize layer of a Host Plan is given its Statistics before its step.
  void provide_statistics(bool provide) { has_statistics_ = provide; }
  [[nodiscard]] bool has_statistics() const { return !kOnDevice && has_statistics_; }

  [[nodiscard]] Plan plan() const { return plan_; }
  /// In firmware the compiler sees the table, so kernels are called directly or not linked.
  [[nodiscard]] ONNXVERIFY_INLINE const Kernels<T>& kernels() const {
    if constexpr (kOnDevice && sizeof(T) == sizeof(float)) {
      return device_kernels();
    } else {
      return *kernels_;
    }
  }
  /// Firmware for a floating-point unit, which does not owe the bits of the portable kernels.
  [[nodiscard]] ONNXVERIFY_INLINE bool has_tuned_kernels() const {
    return kOnDevice && kernels().list_bounds != nullptr;
  }
  [[nodiscard]] Semantics semantics() const { return kOnDevice ? Semantics::Float32 : semantics_; }
  [[nodiscard]] bool relaxes() const { return kGoesBackward && relaxes_; }

  [[nodiscard]] ONNXVERIFY_INLINE BoundArrays<T> bounds(const Layer& layer) const {
    return {values_ + layer.bounds, values_ + layer.bounds + layer.size};
  }
  [[nodiscard]] BoundArrays<T> input_bounds(const Layer& layer, std::uint32_t place = 0) const {
    return bounds(plan_.input(layer, place));
  }
  [[nodiscard]] T* relaxation(const Layer& layer) const { return values_ + layer.relaxation; }
  /// The neurons that are not exactly 0. Tuned kernels keep them only with relaxations.
  [[nodiscard]] const std::uint32_t* live(const Layer& layer) const { return live_ + layer.bits; }
  /// Room for Header::chunk ApplyTerms, free between steps.
  [[nodiscard]] ApplyTerm<T>* terms() const { return terms_; }

  /// At least 1, and at least every magnitude so far.
  [[nodiscard]] T largest() const { return largest_; }
  /// For a quantity that a backward pass multiplies by, other than a neuron.
  void note_magnitude(T magnitude) { largest_ = max(magnitude, largest_); }
  /// A Linear layer finds its own largest magnitude.
  void note_linear_peak(T peak) { linear_peak_ = peak; }
  /// The relative error of `roundings` steps of an execution; in real arithmetic, of `stored`
  /// steps.
  [[nodiscard]] T execution_error(std::uint32_t roundings, std::uint32_t stored = 0) const {
    return growth<T, float>(semantics() == Semantics::Float32 ? roundings : stored);
  }
  /// The absolute error that underflow can cause in a layer.
  [[nodiscard]] T underflow(const Layer& layer) const {
    return up(T(layer.rounding.underflow) * largest_);
  }

 private:
  T survey(const Layer& layer);

  Plan plan_;
  const Kernels<T>* kernels_;
  T* values_;
  T* peaks_;
  ApplyTerm<T>* terms_;
  std::uint32_t* live_;
  T largest_ = 1;
  T linear_peak_ = 0;
  Semantics semantics_;
  bool relaxes_ = false;
  bool has_statistics_ = false;
};

/// Runs the network in float32, using the lower bounds' places for values: it reads the input from
/// layer 0's and leaves the output in the last layer's. Any bounds in `workspace` are lost.
void evaluate(const Forward<float>& workspace);

/// One layer of `evaluate`.
void evaluate_layer(const Forward<float>& workspace, std::uint32_t index);

}  // namespace onnxverify::core
