// Resize and Upsample, one axis at a time.
//
// Runtimes find the source coordinate in float32. Nearest mode is therefore accepted only where
// that picks the same element as real arithmetic, and the others widen their weights to cover it.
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
  std::string_view mode;
  /// The slope at 1 of the cubic kernel.
  double cubic_slope = 0;
  std::string_view coordinates = "asymmetric";
  /// Empty before opset 11, which rounds down when it enlarges and up when it shrinks.
  std::string_view nearest;
};

Modes read_modes(Call& call) {
  Modes modes;
  if (call.opset() < 11) {
    modes.mode = call.choice("mode", {"nearest", "linear"});
    return modes;
  }
  modes.mode = call.choice("mode", {"nearest", "linear", "cubic"});
  modes.cubic_slope = call.number("cubic_coeff_a", -0.75F);
  if (modes.mode == "cubic" && (modes.cubic_slope < -1 || modes.cubic_slope > 0)) {
    refuse("cubic_coeff_a={} is not supported: it must be from -1 to 0", modes.cubic_slope);
  }
  modes.coordinates = call.choice(
      "coordinate_transformation_mode",
      {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
  if (modes.coordinates == "tf_half_pixel_for_nn" && call.opset() >= 13) {
    refuse("coordinate_transformation_mode={} ended with opset 12", modes.coordinates);
  }
  modes.nearest =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  // It moves an axis by half an element even at scale 1, where ONNX Runtime leaves it alone.
  if (modes.coordinates == "tf_half_pixel_for_nn" &&
      (modes.mode != "nearest" || modes.nearest.ends_with("ceil"))) {
    refuse("tf_half_pixel_for_nn needs mode=nearest that rounds down: runtimes disagree otherwise");
  }
  call.only("antialias", 0);
  call.only("exclude_outside", 0);
  call.choice("keep_aspect_ratio_policy", {"stretch"});
  // This belongs to tf_crop_and_resize, as does the input `roi`.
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
  if (modes.coordinates == "tf_half_pixel_for_nn") {
    return unscale(x + T{0.5});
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

/// The weight of an element at a distance from the coordinate: a tent, or Keys's cubic.
double kernel(const Modes& modes, double distance) {
  const double a = modes.cubic_slope;
  if (modes.mode == "linear") {
    return std::max(1 - distance, 0.0);
  }
  if (distance < 1) {
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  }
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

/// How far an executed weight can be from the real one.
double weight_error(const Modes& modes, const Stretch& stretch) {
  // Four roundings in the coordinate, which the tent's slope of 1 passes on, and a few in a weight
  // and its product with another axis's.
  const double linear = static_cast<double>(stretch.input + 4) * 0x1p-21;
  // The cubic's slope is at most 1.5. Multiplied out, its terms add up to 48 at most, and each
  // meets under 10 roundings.
  return modes.mode == "linear" ? linear : 1.5 * linear + 0x1p-15;
}

/// Each output is a weighted sum of the nearest elements: one more than the kernel covers, since an
/// error in the coordinate may bring it in. Past the ends the last element repeats.
Value interpolate(Builder& builder, const Value& x, std::size_t axis, const Modes& modes,
                  const Stretch& stretch) {
  const std::int64_t reach = modes.mode == "linear" ? 1 : 2;
  const std::int64_t width = 2 * reach + 1;
  const double radius = weight_error(modes, stretch);
  if (radius > 0.25) {
    refuse("an axis of {} elements is too long for float32 coordinates", stretch.input);
  }
  const Axes order = order_with_last(axis_range(0, axis), x.rank());
  const Value front = transpose(builder, x, order);
  const std::int64_t rest = extent_of(front.shape, 1, x.rank());
  // Before the tables grow. A tap has four words in them, and they may take twice their size.
  const Shape tapped = {stretch.output, width, rest};
  builder.charge(size_of(tapped) + 8 * size_of({stretch.output, width}));
  graph::Constant weights;
  Integers elements;
  for (std::int64_t i = 0; i < stretch.output; ++i) {
    const double coordinate = source_coordinate<double>(modes, stretch, i);
    for (const std::int64_t element : sequence(width, std::llround(coordinate) - reach)) {
      const double distance = std::abs(coordinate - static_cast<double>(element));
      const bool reached = distance < static_cast<double>(reach) + radius;
      elements.push_back(reached ? std::clamp<std::int64_t>(element, 0, stretch.input - 1) : -1);
      weights.values.push_back(static_cast<float>(kernel(modes, distance)));
      weights.radius.push_back(reached ? static_cast<float>(radius) : 0);
    }
  }
  const Value taps = reshape(take(builder, front, 0, elements), tapped);
  const Value y =
      matmul(builder, uncertain(builder, std::move(weights), {stretch.output, 1, width}), taps);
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
  const bool interpolates = modes.mode != "nearest";
  Value x = interpolates ? call.floats(0) : call.input(0);
  const std::vector<Stretch> stretches = read_stretches(call, x.shape);
  for (std::size_t axis = 0; axis < stretches.size(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (call.is("Upsample") && stretch.scale < 1) {
      refuse("scale {} is below 1", stretch.scale);
    }
    if (stretch.input != stretch.output) {
      x = interpolates ? interpolate(call.builder(), x, axis, modes, stretch)
                       : take(call.builder(), x, axis, nearest_elements(modes, stretch));
    } else if (stretch.scale > 1) {
      refuse("scale {} leaves the size as it is, and runtimes disagree on the result",
             stretch.scale);
    }
  }
  return x;
}

}  // namespace onnxverify::import
