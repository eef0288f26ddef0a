// The shapes of the two primitives that multiply matrices.
#pragma once

#include <cstdint>

namespace onnxverify::core {

/// One spatial axis of a convolution: tap t of output o reads o * stride + t * dilation - padding.
struct Axis {
  std::uint32_t input = 1;
  std::uint32_t output = 1;
  std::uint32_t taps = 1;
  std::uint32_t stride = 1;
  std::uint32_t dilation = 1;
  std::uint32_t padding = 0;
};

/// A convolution from [image][y][x][input channel] to [image][y][x][output channel].
struct Geometry {
  std::uint32_t images = 1;
  Axis y;
  Axis x;
  std::uint32_t input_channels = 1;
  std::uint32_t output_channels = 1;
  std::uint32_t groups = 1;

  [[nodiscard]] constexpr std::uint32_t taps() const { return y.taps * x.taps; }
  [[nodiscard]] constexpr std::uint32_t group_inputs() const { return input_channels / groups; }
  [[nodiscard]] constexpr std::uint32_t group_outputs() const { return output_channels / groups; }
  [[nodiscard]] constexpr bool is_dense() const {
    return (images | groups | y.input | y.output | y.taps | x.input | x.output | x.taps) == 1 &&
           (y.padding | x.padding) == 0;
  }
  [[nodiscard]] constexpr bool is_depthwise() const {
    return groups > 1 && groups == input_channels && groups == output_channels;
  }
  /// Products in one output's sum.
  [[nodiscard]] constexpr std::uint32_t terms() const { return taps() * group_inputs(); }
};

/// [batch][rows][depth] times [batch][depth][columns].
struct ProductShape {
  std::uint32_t batch = 1;
  std::uint32_t rows = 1;
  std::uint32_t depth = 1;
  std::uint32_t columns = 1;

  [[nodiscard]] bool is_elementwise() const { return rows == 1 && depth == 1 && columns == 1; }
};

}  // namespace onnxverify::core
