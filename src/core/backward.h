// The backward pass of CROWN (Zhang et al. 2018) on general graphs (Xu et al. 2020).
//
// Each lane holds the statement "the row is at least constant + the sum of A * neuron", for the
// real values and every executed one. Substituting a layer keeps that true with the layer's inputs
// in place of its neurons. When no neuron is left, the constant is a lower bound.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/forward.h"

namespace onnxverify::core {

template <class T>
class Backward {
 public:
  /// `memory` has `bytes(plan, max_lanes)` bytes, aligned for T. `forward` must outlive this and
  /// keep relaxations. Passes with memory of their own may share it across threads.
  Backward(const Forward<T>& forward, std::uint32_t max_lanes, void* memory);
  static std::size_t bytes(Plan plan, std::uint32_t max_lanes);

  /// Starts `rows` empty rows. With `stops_at_boxes` the pass ends at a Layer::kBox, which is as
  /// tight but leaves no coefficients on the input.
  void begin(std::uint32_t rows, bool stops_at_boxes);
  /// Adds coefficient * neuron to a row. Only for the layer that is substituted next.
  void add_term(const Layer& layer, std::uint32_t neuron, std::uint32_t lane, T coefficient);
  /// Adds to a row's constant, rounding down.
  void add_constant(std::uint32_t lane, T value) {
    constant_[lane] = down(constant_[lane] + value);
  }
  /// Layers go in falling order, from the first that has a term down to 0.
  void substitute(std::uint32_t index);
  /// Substitutes every layer from `index` down.
  void substitute_from(std::uint32_t index);
  /// After layer 0: a lower bound of the row, or -infinity. Before it, the same for the part of the
  /// row that is already in its constant.
  [[nodiscard]] T lower_bound(std::uint32_t lane) const;

  // For primitives and for search.

  [[nodiscard]] const Forward<T>& forward() const { return *forward_; }
  [[nodiscard]] Plan plan() const { return forward_->plan(); }
  [[nodiscard]] ONNXVERIFY_INLINE const Kernels<T>& kernels() const { return forward_->kernels(); }
  [[nodiscard]] std::uint32_t lanes() const { return lanes_; }
  [[nodiscard]] T* coefficients(const Layer& layer) const {
    return tiles_ + std::size_t{layer.tile} * lanes_;
  }
  [[nodiscard]] std::uint32_t* active(const Layer& layer) const { return active_ + layer.bits; }
  [[nodiscard]] Tile<T> tile(const Layer& layer) const {
    return {coefficients(layer), active(layer), layer.size, lanes_, constant_};
  }
  [[nodiscard]] bool is_active(const Layer& layer) const;
  /// Gives a neuron coefficients of 0 if it has none.
  void activate(const Layer& layer, std::uint32_t neuron) const;
  /// Hands the coefficients of `layer` on to `input`, neuron for neuron, times `sign`.
  void send(const Layer& layer, const Layer& input, T sign = 1) const;
  /// Hands them on as Scatter says.
  void scatter(const Layer& layer, const Layer& input, Scatter<T> job) const;
  /// Replaces the layer's neurons by their bounds.
  void concretize(const Layer& layer) const;

  /// Room for twice Header::chunk CombineTerms or, instead, for the lines of kWordBits neurons.
  [[nodiscard]] void* scratch() const { return scratch_; }
  /// Room for Header::columns columns.
  [[nodiscard]] std::uint32_t* columns() const { return columns_; }

 private:
  const Forward<T>* forward_;
  T* tiles_;
  T* constant_;
  void* scratch_;
  std::uint32_t* columns_;
  std::uint32_t* active_;
  std::uint32_t lanes_ = 0;
  bool stops_at_boxes_ = false;
};

}  // namespace onnxverify::core
