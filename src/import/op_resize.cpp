// Resize and Upsample, one axis at a time.
//
// Runtimes find the source coordinate in float32. Nearest mode is therefore accepted only where
// that picks the same element as real arithmetic, and linear mode widens its weights to cover it.
#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/matrices.h"
#include "import/operators.h"

namespace onnxverify::import {
namespace {

struct Stretch {
  std::int64_t input = 1;
  std::int64_t output = 1;
  /// 0 if the node gives sizes, when it is output / input.
  float scale = 1;
};

struct Modes {
  bool linear = false;
  std::string_view coordinates = "asymmetric";
  /// Empty before opset 11, which rounds down when it enlarges and up when it shrinks.
  std::string_view nearest;
};

Modes read_modes(Call& call) {
  Modes modes;
  modes.linear = call.choice("mode", {"nearest", "linear"}) == "linear";
  if (call.opset() < 11) {
    return modes;
  }
  modes.coordinates =
      call.choice("coordinate_transformation_mode",
                  {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"});
  modes.nearest =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  call.only("antialias", 0);
  call.only("exclude_outside", 0);
  call.choice("keep_aspect_ratio_policy", {"stretch"});
  // These belong to the cubic mode and to tf_crop_and_resize, as does the input `roi`.
  call.irrelevant("cubic_coeff_a");
  call.irrelevant("extrapolation_value");
  if (call.has_input(1)) {
    call.input(1);
  }
  return modes;
}

Value read_scales(Call& call) {
  if (call.opset() < 9) {
    const auto& scales = call.required<std::vector<float>>("scales");
    return make_floats(scales, {std::ssize(scales)});
  }
  const std::size_t i = call.opset() < 11 ? 1 : 2;
  return call.has_input(i) ? call.exact(i, "scales") : make_floats({}, {0});
}

Stretch stretch_by(std::int64_t input, double scale) {
  const double length = static_cast<double>(input) * scale;
  if (!(length >= 1 && length < 0x1p31) ||
      std::floor(length) != std::floor(static_cast<float>(length))) {
    refuse("scale {} gives an axis of {} elements no size that runtimes agree on", scale, input);
  }
  return {input, static_cast<std::int64_t>(length), static_cast<float>(scale)};
}

std::vector<Stretch> read_stretches(Call& call, const Shape& shape) {
  const Axes axes = resolve_axes(call.integers("axes", sequence(std::ssize(shape))), shape.size());
  const Value scales = read_scales(call);
  const Integers sizes = call.has_input(3) ? call.integer_input(3, "sizes") : Integers();
  if (std::max(scales.size(), sizes.size()) != axes.size() ||
      (scales.size() > 0) == !sizes.empty()) {
    refuse("it needs either scales or sizes, for {} axes", axes.size());
  }
  std::vector<Stretch> stretches;
  Shape result = shape;
  for (const std::int64_t extent : shape) {
    stretches.push_back({extent, extent, 1});
  }
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t input = shape[axes[i]];
    stretches[axes[i]] =
        sizes.empty() ? stretch_by(input, scales.real(i)) : Stretch{input, sizes[i], 0};
    result[axes[i]] = stretches[axes[i]].output;
  }
  if (size_of(shape) == 0 || size_of(result) == 0) {
    refuse("an empty tensor is not supported");
  }
  return stretches;
}

/// In float as runtimes compute it; in double with one division, so that a tie comes out exact.
template <class T>
T source_coordinate(const Modes& modes, const Stretch& stretch, std::int64_t i) {
  const auto input = static_cast<T>(stretch.input);
  const auto output = static_cast<T>(stretch.output);
  const auto unscale = [&](T x) {
    if (stretch.scale != 0) {
      return x / stretch.scale;
    }
    return std::is_same_v<T, float> ? x / (output / input) : x * input / output;
  };
  const auto x = static_cast<T>(i);
  if (modes.coordinates == "asymmetric") {
    return unscale(x);
  }
  if (stretch.output == 1 && modes.coordinates != "half_pixel") {
    return 0;
  }
  if (modes.coordinates == "align_corners") {
    return x * (input - 1) / (output - 1);
  }
  return unscale(x + T{0.5}) - T{0.5};
}

std::int64_t nearest_element(const Modes& modes, const Stretch& stretch, double x) {
  const bool shrinks = stretch.output < stretch.input;
  if (modes.nearest == "round_prefer_floor") {
    x = std::ceil(x - 0.5);
  } else if (modes.nearest == "round_prefer_ceil") {
    x = std::floor(x + 0.5);
  } else {
    x = modes.nearest == "ceil" || (modes.nearest.empty() && shrinks) ? std::ceil(x)
                                                                      : std::floor(x);
  }
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(x), 0, stretch.input - 1);
}

Integers nearest_elements(const Modes& modes, const Stretch& stretch) {
  Integers elements = sequence(stretch.output);
  for (std::int64_t& i : elements) {
    const auto real = nearest_element(modes, stretch, source_coordinate<double>(modes, stretch, i));
    if (real != nearest_element(modes, stretch, source_coordinate<float>(modes, stretch, i))) {
      refuse("resizing {} to {}, rounding decides which element is nearest to output {}",
             stretch.input, stretch.output, i);
    }
    i = real;
  }
  return elements;
}

/// Each output is the three nearest elements, weighted by a tent of half-width 1 about its
/// coordinate. The tent has slope 1, so an error in the coordinate moves a weight by no more.
Value interpolate(Builder& builder, const Value& x, std::size_t axis, const Modes& modes,
                  const Stretch& stretch) {
  constexpr std::int64_t kTaps = 3;
  // Four roundings in the coordinate, and a few in a weight and its product with another axis's.
  const double radius = static_cast<double>(stretch.input + 4) * 0x1p-21;
  if (radius > 0.25) {
    refuse("an axis of {} elements is too long for float32 coordinates", stretch.input);
  }
  const Axes order = order_with_last(axis_range(0, axis), x.rank());
  const Value front = transpose(builder, x, order);
  const std::int64_t rest = extent_of(front.shape, 1, x.rank());
  // Before the tables grow. A tap has four words in them, and they may take twice their size.
  const Shape tapped = {stretch.output, kTaps, rest};
  builder.charge(size_of(tapped) + 8 * size_of({stretch.output, kTaps}));
  graph::Constant weights;
  Integers elements;
  for (std::int64_t i = 0; i < stretch.output; ++i) {
    const double coordinate = std::clamp(source_coordinate<double>(modes, stretch, i), 0.0,
                                         static_cast<double>(stretch.input - 1));
    for (const std::int64_t element : sequence(kTaps, std::llround(coordinate) - 1)) {
      const double weight = 1 - std::abs(coordinate - static_cast<double>(element));
      const bool reached = weight > -radius && element >= 0 && element < stretch.input;
      elements.push_back(reached ? element : -1);
      weights.values.push_back(static_cast<float>(std::max(weight, 0.0)));
      weights.radius.push_back(reached ? static_cast<float>(radius) : 0);
    }
  }
  const Value taps = reshape(take(builder, front, 0, elements), tapped);
  const Value y =
      matmul(builder, uncertain(builder, std::move(weights), {stretch.output, 1, kTaps}), taps);
  Shape shape = front.shape;
  shape[0] = stretch.output;
  return transpose(builder, reshape(y, shape), inverse(order));
}

}  // namespace

Value lower_resize(Call& call) {
  if (call.is("Upsample") && call.opset() >= 10) {
    refuse("the operator ended with opset 9");
  }
  const Modes modes = read_modes(call);
  Value x = modes.linear ? call.floats(0) : call.input(0);
  const std::vector<Stretch> stretches = read_stretches(call, x.shape);
  for (std::size_t axis = 0; axis < stretches.size(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (stretch.input != stretch.output) {
      x = modes.linear ? interpolate(call.builder(), x, axis, modes, stretch)
                       : take(call.builder(), x, axis, nearest_elements(modes, stretch));
    } else if (stretch.scale > 1) {
      refuse("scale {} leaves the size as it is, and runtimes disagree on the result",
             stretch.scale);
    }
  }
  return x;
}

}  // namespace onnxverify::import
