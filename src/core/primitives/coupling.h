// The relaxation that Softmax and Normalize share. Each group of neurons goes back through lines of
// its own and through two Couplings, each of which ties the group to one statistic of it.
#pragma once

#include "core/bits.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {

/// The arrays that such a layer keeps. A Normalize has one more, for Coupling::upper_spread.
constexpr std::size_t coupled_arrays(const Layer& layer) {
  return layer.primitive == Primitive::Normalize ? 9 : 8;
}

constexpr std::uint64_t coupled_size(const Layer& layer, std::uint32_t width) {
  return coupled_arrays(layer) * std::uint64_t{layer.size} + 8 * std::uint64_t{layer.size / width};
}

/// One group's part of what such a layer keeps.
template <class T>
class CoupledGroup {
 public:
  CoupledGroup(const Forward<T>& forward, const Layer& layer, std::uint32_t width,
               std::uint32_t first)
      : arrays_(forward.relaxation(layer) + first),
        scalars_(forward.relaxation(layer) + coupled_arrays(layer) * layer.size +
                 8 * std::size_t{first / width}),
        upper_spread_(layer.primitive == Primitive::Normalize
                          ? arrays_ + 8 * std::size_t{layer.size}
                          : nullptr),
        size_(layer.size) {}

  [[nodiscard]] LineArrays<T> lines() const { return line_arrays(arrays_, size_); }
  /// `stage` is 0 or 1, in the order of the backward pass.
  [[nodiscard]] T* spread(std::size_t stage) const { return arrays_ + (4 + 2 * stage) * size_; }
  [[nodiscard]] T* gather(std::size_t stage) const { return arrays_ + (5 + 2 * stage) * size_; }
  /// That of stage 0, or null.
  [[nodiscard]] T* upper_spread() const { return upper_spread_; }

  [[nodiscard]] Coupling<T> coupling(std::size_t stage) const {
    const T* held = scalars_ + 4 * stage;
    return {spread(stage), gather(stage), {held[0], held[1]},
            held[2],       held[3],       stage == 0 ? upper_spread_ : nullptr};
  }

  void set_coupling(Forward<T>& forward, std::size_t stage, Interval<T> offset, T z_magnitude,
                    T x_magnitude) const {
    T* held = scalars_ + 4 * stage;
    held[0] = offset.lower;
    held[1] = offset.upper;
    held[2] = z_magnitude;
    held[3] = x_magnitude;
    forward.note_magnitude(max(z_magnitude, x_magnitude));
  }

  /// A Coupling that changes nothing. Not for a stage that has an upper spread.
  void clear_coupling(Forward<T>& forward, std::size_t stage, std::uint32_t width) const {
    for (std::uint32_t k = 0; k < width; ++k) {
      spread(stage)[k] = gather(stage)[k] = 0;
    }
    set_coupling(forward, stage, {0, 0}, 0, 0);
  }

 private:
  T* arrays_;
  T* scalars_;
  T* upper_spread_;
  std::size_t size_;
};

/// The backward step. The lines come between the two Couplings, or before both.
template <class T>
void substitute_coupled(Backward<T>& pass, const Layer& layer, std::uint32_t width,
                        bool lines_between) {
  const std::uint32_t* active = pass.active(layer);
  const auto couple = [&](std::size_t stage) {
    Tile<T> group = pass.tile(layer);
    group.size = width;
    for (std::uint32_t j = next_bit(active, 0, layer.size); j < layer.size;) {
      const std::uint32_t first = j - j % width;
      for (std::uint32_t k = 0; k < width; ++k) {
        pass.activate(layer, first + k);
      }
      group.coefficients = pass.coefficients(layer) + std::size_t{first} * group.lanes;
      pass.kernels().couple(group,
                            CoupledGroup<T>(pass.forward(), layer, width, first).coupling(stage));
      j = next_bit(active, first + width, layer.size);
    }
  };
  if (lines_between) {
    couple(0);
  }
  pass.kernels().substitute_lines(pass.tile(layer),
                                  line_arrays(pass.forward().relaxation(layer), layer.size));
  if (!lines_between) {
    couple(0);
  }
  couple(1);
  pass.send(layer, pass.plan().input(layer));
}

/// 1 / x, for x above 0.
template <class T>
Interval<T> reciprocal(Interval<T> x) {
  return {down(1 / x.upper), up(1 / x.lower)};
}

}  // namespace onnxverify::core
