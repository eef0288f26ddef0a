// QuantizeLinear and DequantizeLinear. A pair of them is Scale(1 / s), Round, Scale(s).
#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/fold.h"
#include "import/integer_kernels.h"
#include "import/operators.h"

namespace onnxverify::import {
namespace {

using core::Function;

/// Scale and zero point, shaped to broadcast with the tensor.
struct Parameters {
  Value scale;
  Value zero;
  /// The elements in a row that share them.
  std::size_t run = 1;
};

Parameters read_parameters(Call& call) {
  const Value& x = call.input(0);
  call.only("block_size", 0);
  call.exact(1, "the scale");
  Parameters parameters{call.floats(1), make_scalar(0)};
  if (call.has_input(2)) {
    parameters.zero = cast_constant(call.builder(), call.exact(2, "the zero point"), Type::Float);
  }
  for (std::size_t j = 0, size = parameters.scale.size(); j < size; ++j) {
    if (const double scale = parameters.scale.real(j); !(scale >= 0x1p-125 && scale <= 0x1p94)) {
      refuse("scale {} is not supported", scale);
    }
  }
  const std::int64_t given_axis = call.integer("axis", 1);
  for (Value* list : {&parameters.scale, &parameters.zero}) {
    if (list->size() == 1) {
      *list = reshape(*list, {});
      continue;
    }
    const std::size_t axis = resolve_axis(given_axis, x.rank());
    *list = along_axis(reshape(*list, {x.shape[axis]}), axis, x.rank());
    parameters.run = static_cast<std::size_t>(extent_of(x.shape, axis + 1, x.rank()));
  }
  if (x.size() == 0 || !parameters.zero.is_exact()) {
    refuse("an empty tensor or so large a zero point is not supported");
  }
  return parameters;
}

Type quantized_type(Call& call) {
  const std::int64_t stated = call.integer("output_dtype", 0);
  Type type = stated == 0 ? Type::Uint8 : type_from_onnx(stated);
  if (call.has_input(2)) {
    type = call.input(2).type;
  }
  if (is_float(type) || type == Type::Bool || traits(type).bits > 16 ||
      (stated != 0 && type != type_from_onnx(stated))) {
    refuse("quantizing to {} is not supported", traits(type).name);
  }
  return type;
}

const core::Activation* rounding_of(const Builder& builder, NodeId node) {
  const core::Activation* exact = builder.activation(node, Function::Round);
  return exact != nullptr ? exact : builder.activation(node, Function::LooseRound);
}

/// The Round that a Scale or Shift by exactly that one number was applied to, if x is such a view.
template <class Step>
std::optional<Value> levels_before(const Builder& builder, const Value& x,
                                   graph::Coefficients Step::*field, const Value& number) {
  const auto* step = x.is_constant() ? nullptr : builder.operation<Step>(x.node);
  if (step == nullptr || !is_uniform(number) || x.is_padded() || (step->*field).roundings != 0 ||
      (step->*field).values != std::vector{number.real(0)}) {
    return std::nullopt;
  }
  const NodeId node = builder.node(x.node).inputs[0];
  const core::Activation* rounding = rounding_of(builder, node);
  if (rounding == nullptr || !(std::max(-rounding->first, rounding->second) <= 0x1p16F) ||
      rounding->first != std::trunc(rounding->first) ||
      rounding->second != std::trunc(rounding->second)) {
    return std::nullopt;
  }
  return with_node(x, node);
}

/// round(x / scale), clipped.
Value to_levels(Call& call, const Value& scale, float lowest, float highest) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const bool loose = may_be_a_level_off(call);
  // Levels that were only moved since they were dequantized come back as they were: k * s / s is
  // within a few roundings of k, far less than a half.
  if (const auto levels = levels_before(builder, x, &graph::Scale::factors, scale);
      levels && !loose) {
    const core::Activation* earlier = rounding_of(builder, levels->node);
    const bool fits = lowest <= earlier->first && earlier->second <= highest;
    return fits ? *levels : clip(builder, *levels, lowest, highest);
  }
  return activate(builder, divide(builder, x, scale),
                  loose ? Function::LooseRound : Function::Round, lowest, highest);
}

Value dequantize_constant(Builder& builder, const Value& x, const Parameters& parameters) {
  const auto parameter = [&](const Value& list, std::size_t j) {
    return list.real(list.rank() == 0 ? 0 : j / parameters.run % list.size());
  };
  const std::size_t size = x.size();
  if (x.type == Type::Int32) {
    builder.charge(3 * size);
    std::vector<double> bias(size);
    for (std::size_t j = 0; j < size; ++j) {
      bias[j] = (x.real(j) - parameter(parameters.zero, j)) * parameter(parameters.scale, j);
    }
    return make_rounded(std::move(bias), x.shape, kBiasRoundings);
  }
  builder.charge(size + 2 * parameters.scale.size());
  Numbers numbers{std::vector<float>(size), {}, {}, parameters.run, 1};
  for (std::size_t j = 0; j < size; ++j) {
    numbers.floats[j] = static_cast<float>(x.real(j) - parameter(parameters.zero, j));
  }
  for (std::size_t j = 0; j < parameters.scale.size(); ++j) {
    numbers.factors.push_back(parameters.scale.real(j));
  }
  return make_constant(std::move(numbers), x.shape, Type::Float);
}

}  // namespace

Value lower_quantize(Call& call) {
  Builder& builder = call.builder();
  call.irrelevant("saturate");  // It concerns 8-bit float types only.
  if (call.integer("precision", 0) != 0) {
    call.only("precision", 1);
  }
  const Type type = quantized_type(call);
  const Parameters parameters = read_parameters(call);
  const auto lowest = static_cast<float>(traits(type).lowest);
  const auto highest = static_cast<float>(traits(type).highest);
  Value y;
  if (is_uniform(parameters.zero)) {
    const float zero = parameters.zero.stored(0);
    y = add(builder, to_levels(call, parameters.scale, lowest - zero, highest - zero),
            make_scalar(zero));
  } else {
    y = add(builder, to_levels(call, parameters.scale, -kInfinity, kInfinity), parameters.zero);
    y = clip(builder, y, lowest, highest);
  }
  if (y.is_constant()) {
    return cast_constant(builder, y, type);
  }
  y.type = type;
  return y;
}

Value lower_dequantize(Call& call) {
  Builder& builder = call.builder();
  if (call.integer("output_dtype", 0) != 0) {
    call.only("output_dtype", 1);
  }
  Value x = call.input(0);
  if (is_float(x.type) || (traits(x.type).bits > 16 && x.type != Type::Int32)) {
    refuse("dequantizing {} is not supported", traits(x.type).name);
  }
  const Parameters parameters = read_parameters(call);
  if (x.is_constant()) {
    return dequantize_constant(builder, x, parameters);
  }
  x.type = Type::Float;
  const std::optional<Value> levels =
      levels_before(builder, x, &graph::Shift::terms, parameters.zero);
  return multiply(builder, levels ? *levels : subtract(builder, x, parameters.zero),
                  parameters.scale);
}

}  // namespace onnxverify::import
