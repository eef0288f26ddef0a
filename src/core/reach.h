// The part of a convolution that the rows of a tile reach.
#pragma once

#include <cstdint>

#include "core/bits.h"
#include "core/plan.h"
#include "core/primitives/window.h"

namespace onnxverify::core {

/// The inputs [first, last] along one axis that the outputs in `outputs` read; empty if first >
/// last.
inline Interval<std::int32_t> receptive_field(const Axis& axis, Interval<std::uint32_t> outputs) {
  const auto first = static_cast<std::int32_t>(input_of(axis, outputs.lower, 0));
  const auto last = static_cast<std::int32_t>(input_of(axis, outputs.upper, axis.taps - 1));
  return {max<std::int32_t>(first, 0), min(last, static_cast<std::int32_t>(axis.input) - 1)};
}

/// The smallest box of output positions that holds every active neuron.
struct Window {
  Interval<std::uint32_t> images = {kNoElement, 0};
  Interval<std::uint32_t> y = {kNoElement, 0};
  Interval<std::uint32_t> x = {kNoElement, 0};

  Window(const Geometry& geometry, const std::uint32_t* active, std::uint32_t size) {
    const std::uint32_t channels = geometry.output_channels;
    using Range = Interval<std::uint32_t>;
    for (std::uint32_t j = next_bit(active, 0, size); j < size;) {
      const std::uint32_t position = j / channels;
      const std::uint32_t row = position / geometry.x.output;
      x = hull(x, Range::point(position % geometry.x.output));
      y = hull(y, Range::point(row % geometry.y.output));
      images = hull(images, Range::point(row / geometry.y.output));
      // Nothing in this row up to the window's edge can widen it.
      j = next_bit(active, (row * geometry.x.output + x.upper + 1) * channels, size);
    }
  }

  [[nodiscard]] bool is_empty() const { return images.lower == kNoElement; }
};

}  // namespace onnxverify::core
