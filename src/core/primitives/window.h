// Walks over the taps of a convolution. A position counts [image][y][x], without channels.
#pragma once

#include <cstdint>

#include "core/geometry.h"
#include "core/rounding.h"

namespace onnxverify::core {

struct Position {
  std::uint32_t image;
  std::uint32_t y;
  std::uint32_t x;
};

/// Calls `visit(position, index)` for each output position, in order.
template <class Visit>
void for_each_output(const Geometry& geometry, Visit visit) {
  std::uint32_t index = 0;
  for (std::uint32_t image = 0; image < geometry.images; ++image) {
    for (std::uint32_t y = 0; y < geometry.y.output; ++y) {
      for (std::uint32_t x = 0; x < geometry.x.output; ++x) {
        visit(Position{image, y, x}, index++);
      }
    }
  }
}

/// The input that a tap of an output reads: at least `axis.input` in the padding, by wrapping.
ONNXVERIFY_INLINE std::uint32_t input_of(const Axis& axis, std::uint32_t output,
                                         std::uint32_t tap) {
  return output * axis.stride + tap * axis.dilation - axis.padding;
}

/// The output whose tap reads an input, or at least `axis.output` if there is none.
inline std::uint32_t output_of(const Axis& axis, std::uint32_t input, std::uint32_t tap) {
  if (input + axis.padding < tap * axis.dilation) {
    return axis.output;
  }
  const std::uint32_t strided = input + axis.padding - tap * axis.dilation;
  if (axis.stride <= 2) {
    return (strided & (axis.stride - 1)) == 0 ? strided >> (axis.stride - 1) : axis.output;
  }
  return strided % axis.stride == 0 ? strided / axis.stride : axis.output;
}

/// At least the number of outputs that read any one input.
inline std::uint32_t readers_of(const Geometry& geometry) {
  const auto along = [](const Axis& axis) {
    return axis.dilation == 1 ? (axis.taps + axis.stride - 1) / axis.stride : axis.taps;
  };
  return along(geometry.y) * along(geometry.x) * geometry.group_outputs();
}

/// Calls `visit(input position, tap)` for each input that an output reads.
template <class Visit>
void for_each_source(const Geometry& geometry, Position output, Visit visit) {
  for (std::uint32_t tap_y = 0; tap_y < geometry.y.taps; ++tap_y) {
    const std::uint32_t y = input_of(geometry.y, output.y, tap_y);
    for (std::uint32_t tap_x = 0; y < geometry.y.input && tap_x < geometry.x.taps; ++tap_x) {
      if (const std::uint32_t x = input_of(geometry.x, output.x, tap_x); x < geometry.x.input) {
        visit((output.image * geometry.y.input + y) * geometry.x.input + x,
              tap_y * geometry.x.taps + tap_x);
      }
    }
  }
}

/// The taps of an output that read no padding, and how many outputs from it on have the same.
struct InsideTaps {
  std::uint32_t first;
  std::uint32_t count;
  std::uint32_t outputs;

  ONNXVERIFY_INLINE InsideTaps(const Axis& axis, std::uint32_t output) {
    const std::uint32_t start = output * axis.stride;
    const auto taps_before = [&](std::uint32_t place) {
      return place > start ? min((place - start - 1) / axis.dilation + 1, axis.taps) : 0;
    };
    const std::uint32_t end = axis.padding + axis.input;
    first = taps_before(axis.padding);
    count = taps_before(end) - first;
    outputs = count < axis.taps
                  ? 1
                  : min((end - 1 - start - (count - 1) * axis.dilation) / axis.stride + 1,
                        axis.output - output);
  }
};

/// Neighbouring outputs along x, whose windows are the same but for a step of the stride.
struct Span {
  std::uint32_t outputs;
  /// The input position and the tap at which the first window begins, padding apart.
  std::uint32_t source;
  std::uint32_t tap;
  /// Its taps along y and x.
  std::uint32_t rows;
  std::uint32_t columns;
};

/// Calls `visit` with Spans that cover the output positions, in order.
template <class Visit>
ONNXVERIFY_INLINE void for_each_span(const Geometry& geometry, Visit visit) {
  for (std::uint32_t image = 0; image < geometry.images; ++image) {
    for (std::uint32_t y = 0; y < geometry.y.output; ++y) {
      const InsideTaps rows(geometry.y, y);
      const std::uint32_t row = image * geometry.y.input + input_of(geometry.y, y, rows.first);
      for (std::uint32_t x = 0; x < geometry.x.output;) {
        const InsideTaps columns(geometry.x, x);
        visit(Span{columns.outputs, row * geometry.x.input + input_of(geometry.x, x, columns.first),
                   rows.first * geometry.x.taps + columns.first, rows.count, columns.count});
        x += columns.outputs;
      }
    }
  }
}

/// Steps through the taps that may read one input along an axis. Without dilation that is every
/// stride-th tap, and their outputs count down.
struct ReadingTaps {
  const Axis& axis;
  std::uint32_t input;
  std::uint32_t output = 0;
  std::uint32_t tap = 0;

  ReadingTaps(const Axis& along, std::uint32_t of) : axis(along), input(of) {
    if (strides()) {
      const std::uint32_t reach = input + axis.padding;
      output = axis.stride <= 2 ? reach >> (axis.stride - 1) : reach / axis.stride;
      tap = reach - output * axis.stride;
    } else {
      output = output_of(axis, input, tap);
    }
  }

  [[nodiscard]] bool strides() const { return axis.dilation == 1; }
  [[nodiscard]] bool has_more() const { return tap < axis.taps; }
  [[nodiscard]] bool reads() const { return output < axis.output; }
  void advance() {
    tap += strides() ? axis.stride : 1;
    output = strides() ? output - 1 : output_of(axis, input, tap);
  }
};

/// Calls `visit(output position, tap)` for each output that reads an input.
template <class Visit>
void for_each_reader(const Geometry& geometry, Position input, Visit visit) {
  const ReadingTaps first_x(geometry.x, input.x);
  for (ReadingTaps y(geometry.y, input.y); y.has_more(); y.advance()) {
    const std::uint32_t row = (input.image * geometry.y.output + y.output) * geometry.x.output;
    for (ReadingTaps x = first_x; y.reads() && x.has_more(); x.advance()) {
      if (x.reads()) {
        visit(row + x.output, y.tap * geometry.x.taps + x.tap);
      }
    }
  }
}

}  // namespace onnxverify::core
