// The normalization operators.
#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/normalize.h"
#include "import/operators.h"
#include "import/reduce.h"

namespace onnxverify::import {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

/// Input `i`, which has one number for each index along axis 1 of x, shaped to broadcast with it.
Value per_channel(Call& call, std::size_t i, const Value& x) {
  const Value list = call.floats(i);
  if (x.rank() < 2 || list.shape != Shape{x.shape[1]}) {
    refuse("input {} of shape {} does not fit the channels of {}", i, to_text(list.shape),
           to_text(x.shape));
  }
  return along_axis(list, 1, x.rank());
}

Value gain_and_bias(Call& call, const Value& x) {
  const Value scaled = multiply(call.builder(), x, per_channel(call, 1, x));
  return add(call.builder(), scaled, per_channel(call, 2, x));
}

/// x / sqrt(variance + epsilon) for a stored variance: a sum, a root, a reciprocal, one to spare.
Value divide_by_deviation(Builder& builder, const Value& x, const Value& variance, float epsilon) {
  std::vector<double> deviations(variance.size());
  bool ordinary = true;
  for (std::size_t j = 0; j < deviations.size(); ++j) {
    const double sum = variance.real(j) + epsilon;
    if (!std::isfinite(sum) || !(sum > 0)) {
      refuse("variance {} plus epsilon {} is not a positive number", variance.real(j), epsilon);
    }
    // The sum must not cancel a rounding error, nor depend on a subnormal that may be flushed.
    ordinary = ordinary && sum >= 0x1p-100 && sum <= 0x1p126 &&
               (variance.is_exact() || (variance.real(j) >= 0 && epsilon >= 0));
    deviations[j] = 1 / std::sqrt(sum);
  }
  if (!ordinary) {
    const Value sum = add(builder, own_storage(builder, variance), make_scalar(epsilon));
    return divide(builder, x, activate(builder, sum, core::Function::Sqrt));
  }
  const std::uint32_t roundings = 4 + variance.numbers->roundings;
  return scale(builder, x, make_rounded(std::move(deviations), variance.shape, roundings));
}

/// LayerNormalization's third output.
Value inverse_deviation(Builder& builder, const Value& x, const Value& mean, const Axes& axes,
                        float epsilon) {
  const Value deviation = subtract(builder, x, mean);
  const Value variance = mean_over(builder, multiply(builder, deviation, deviation), axes);
  const Value sum = add(builder, allow_one_pass(builder, variance, x, axes), make_scalar(epsilon));
  return divide(builder, make_scalar(1), activate(builder, sum, core::Function::Sqrt));
}

/// For each channel, the sum over `size` channels about it, with the odd one after.
Value sum_nearby_channels(Builder& builder, const Value& x, std::int64_t size) {
  const std::int64_t channels = x.shape[1];
  const std::int64_t before = std::min((size - 1) / 2, channels - 1);
  const std::int64_t width = before + 1 + std::min(size / 2, channels - 1);
  Integers neighbours = sequence(channels * width);
  for (std::int64_t& i : neighbours) {
    i = i / width + i % width - before;
    i = i < channels ? i : -1;
  }
  const Value pixels = channels_last(builder, x);
  const Value windows = take(builder, pixels, x.rank() - 1, neighbours);
  return channels_first(
      builder, reshape(sum_runs(builder, windows, static_cast<std::size_t>(width)), pixels.shape));
}

}  // namespace

Value lower_batch_normalization(Call& call) {
  Builder& builder = call.builder();
  call.irrelevant("momentum");
  call.only("training_mode", 0);
  call.only("spatial", 1);
  for (std::size_t i = 1; i < call.output_count(); ++i) {
    if (call.has_output(i)) {
      refuse("it has the outputs of training mode, which is not supported");
    }
  }
  const Value& given = call.input(0);
  const Value x = given.rank() == 1 ? reshape(call.floats(0), {given.shape[0], 1}) : call.floats(0);
  call.constant(4, "the variance");
  Value y = subtract(builder, x, per_channel(call, 3, x));
  y = multiply(builder, y, per_channel(call, 1, x));
  y = divide_by_deviation(builder, y, per_channel(call, 4, x),
                          call.number("epsilon", kDefaultEpsilon));
  return reshape(add(builder, y, per_channel(call, 2, x)), given.shape);
}

Value lower_instance_normalization(Call& call) {
  const Value x = call.floats(0);
  if (x.rank() < 3) {
    refuse("shape {} has no spatial axis", to_text(x.shape));
  }
  return gain_and_bias(call, normalize(call.builder(), x, axis_range(2, x.rank()), true,
                                       call.number("epsilon", kDefaultEpsilon)));
}

Value lower_group_normalization(Call& call) {
  const Value x = call.floats(0);
  call.only("stash_type", 1);
  const std::int64_t groups = call.required<std::int64_t>("num_groups");
  if (x.rank() < 2 || groups < 1 || x.shape[1] % groups != 0) {
    refuse("num_groups={} does not fit shape {}", groups, to_text(x.shape));
  }
  const Value grouped = reshape(x, {x.shape[0], groups, extent_of(x.shape, 1, x.rank()) / groups});
  const Value y =
      normalize(call.builder(), grouped, {2}, true, call.number("epsilon", kDefaultEpsilon));
  // Gain and bias are for each group in opset 18, and for each channel from opset 21 on.
  return call.opset() < 21 ? reshape(gain_and_bias(call, y), x.shape)
                           : gain_and_bias(call, reshape(y, x.shape));
}

Value lower_layer_normalization(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const bool centers = call.is("LayerNormalization");
  call.only("stash_type", 1);
  const Axes axes = axis_range(resolve_axis(call.integer("axis", -1), x.rank()), x.rank());
  const float epsilon = call.number("epsilon", kDefaultEpsilon);
  Value y = normalize(builder, x, axes, centers, epsilon);
  y = multiply(builder, y, broadcast(builder, call.floats(1), x.shape));
  if (centers && call.has_input(2)) {
    y = add(builder, y, broadcast(builder, call.floats(2), x.shape));
  }
  if (centers && (call.needs_output(1) || call.needs_output(2))) {
    const Value mean = mean_over(builder, x, axes);
    call.set_output(1, mean);
    call.set_output(2, inverse_deviation(builder, x, mean, axes, epsilon));
  }
  return y;
}

Value lower_lp_normalization(Call& call) {
  const Value x = call.floats(0);
  const std::int64_t order = call.integer("p", 2);
  if (order != 1 && order != 2) {
    refuse("p={} is not supported", order);
  }
  const Axes axes{resolve_axis(call.integer("axis", -1), x.rank())};
  return divide_unless_zero(call.builder(), x,
                            norm_over(call.builder(), x, axes, static_cast<int>(order)));
}

Value lower_local_response_normalization(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const std::int64_t size = call.required<std::int64_t>("size");
  const float alpha = call.number("alpha", 1e-4F);
  const float bias = call.number("bias", 1);
  if (x.rank() < 2 || size_of({size}) == 0 || alpha < 0 || bias < 0) {
    refuse("size={}, alpha={} and bias={} on shape {} are not supported", size, alpha, bias,
           to_text(x.shape));
  }
  const Value squares = multiply(builder, x, x);
  const auto base_of = [&](const Value& sums) {
    return add(builder, divide_by_count(builder, multiply(builder, sums, make_scalar(alpha)), size),
               make_scalar(bias));
  };
  // ONNX Runtime slides one sum along the channels, adding and subtracting, so each base keeps the
  // roundings of all before it.
  const Value base = widen(builder, base_of(sum_nearby_channels(builder, squares, size)),
                           base_of(sum_over(builder, squares, {1})),
                           static_cast<double>(2 * x.shape[1] + size + 8));
  return divide(builder, x,
                activate(builder, base, core::Function::Pow, call.number("beta", 0.75F)));
}

}  // namespace onnxverify::import
