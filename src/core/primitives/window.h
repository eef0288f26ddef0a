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

/// Calls `visit(input position, tap, count)` for the inputs that an output reads. With `joins`,
/// which needs a dilation of 1, a visit is a run of positions and taps along x.
template <class Visit>
void for_each_source_run(const Geometry& geometry, Position output, bool joins, Visit visit) {
  for (std::uint32_t tap_y = 0; tap_y < geometry.y.taps; ++tap_y) {
    const std::uint32_t y = input_of(geometry.y, output.y, tap_y);
    for (std::uint32_t tap_x = 0; y < geometry.y.input && tap_x < geometry.x.taps;) {
      const std::uint32_t x = input_of(geometry.x, output.x, tap_x);
      std::uint32_t count = 1;
      if (x < geometry.x.input) {
        count = joins ? min(geometry.x.taps - tap_x, geometry.x.input - x) : 1;
        visit((output.image * geometry.y.input + y) * geometry.x.input + x,
              tap_y * geometry.x.taps + tap_x, count);
      }
      tap_x += count;
    }
  }
}

/// Calls `visit(input position, tap)` for each input that an output reads.
template <class Visit>
void for_each_source(const Geometry& geometry, Position output, Visit visit) {
  for_each_source_run(geometry, output, false,
                      [&](std::uint32_t source, std::uint32_t tap, std::uint32_t /*count*/) {
                        visit(source, tap);
                      });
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
