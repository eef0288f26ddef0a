// The sliding windows of convolutions and pools.
#pragma once

#include <vector>

#include "import/call.h"

namespace onnxverify::import {

/// One spatial axis: tap t of output o reads o * stride + t * dilation - before.
struct Window {
  std::int64_t input = 1;
  std::int64_t output = 1;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  [[nodiscard]] std::int64_t span() const { return (taps - 1) * dilation + 1; }
  [[nodiscard]] std::int64_t position(std::int64_t o, std::int64_t tap) const {
    return o * stride + tap * dilation - before;
  }
};
using Windows = std::vector<Window>;

/// An attribute with `count` numbers, each at least `least`, which is also their default.
Integers spatial_attribute(Call& call, std::string_view name, std::size_t count,
                           std::int64_t least);
std::string_view auto_pad(Call& call);

/// The node's strides, dilations and explicit pads for an NCHW input, with `output` not yet set.
Windows read_windows(Call& call, const Shape& input, const Integers& kernel);
/// Applies auto_pad and sets `output`.
void fit_windows(Call& call, Windows& windows, bool ceil_mode);

/// [images, outputs..., channels] for those windows.
Shape output_shape(const Windows& windows, std::int64_t images, std::int64_t channels);

/// The NCHW value's windows as [images, outputs..., channels, taps...], padding included.
Value unfold(Builder& builder, const Value& value, const Windows& windows);

/// Crops zeros that a view has added around an NCHW image, and adds them to the windows' padding.
Value absorb_padding(Builder& builder, const Value& value, Windows& windows);

}  // namespace onnxverify::import
