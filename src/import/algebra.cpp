#include "import/algebra.h"

#include <algorithm>
#include <cmath>

#include "import/fold.h"
#include "import/gated.h"

namespace onnxverify::import {
namespace {

using core::Function;

/// A constant as coefficients for the storage of `layout`.
std::vector<double> coefficients_for(Builder& builder, const Value& constant, const Value& layout) {
  if (constant.size() == 1) {
    return {constant.real(0)};
  }
  const Value spread = broadcast(builder, constant, layout.shape);
  std::vector<double> values(layout.size());
  for (std::size_t j = 0; j < values.size(); ++j) {
    values[layout.source(j)] = spread.real(j);
  }
  keep_one_period(values);
  builder.charge(2 * values.size());
  return values;
}

bool all_finite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

/// The variable operand of an elementwise step with a constant, at the shape of the result.
Value operand_for(Builder& builder, const Value& value, const Value& constant) {
  return own_storage(builder, broadcast(builder, value, common_shape(value.shape, constant.shape)));
}

Value emit_scale(Builder& builder, const Value& x, graph::Coefficients factors) {
  if (factors.roundings == 0 && factors.values == std::vector{1.0}) {
    return x;
  }
  if (factors.values.size() == 1) {
    factors.roundings += roundings_to_gelu_constant(factors.values[0]);
  }
  const NodeId node = builder.emit(graph::Scale{std::move(factors)}, {x.node}, x.size());
  return with_node(x, recognise_gated(builder, node));
}

Value shift(Builder& builder, const Value& value, const Value& constant, double sign) {
  if (is_all(constant, 0)) {
    return broadcast(builder, value, common_shape(value.shape, constant.shape));
  }
  const Value x = operand_for(builder, value, constant);
  graph::Coefficients terms{coefficients_for(builder, constant, x), constant.numbers->roundings};
  for (double& term : terms.values) {
    term *= sign;
  }
  const bool finite = all_finite(terms.values);
  const NodeId node = builder.emit(graph::Shift{std::move(terms)}, {x.node}, x.size());
  if (!finite) {
    builder.refuse_if_used(node, kNotFinite);
  }
  return with_node(x, node);
}

Value divide_by_constant(Builder& builder, const Value& value, const Value& divisor) {
  const Value x = operand_for(builder, value, divisor);
  graph::Coefficients factors{coefficients_for(builder, divisor, x), divisor.numbers->roundings};
  if (!all_finite(factors.values)) {
    refuse("{}", kNotFinite);
  }
  bool exact = divisor.is_exact();
  for (double& factor : factors.values) {
    if (factor == 0) {
      refuse("it divides by zero");
    }
    // A subnormal divisor may be read as zero, and a subnormal reciprocal has no relative accuracy.
    const bool normal = std::abs(factor) >= 0x1p-126 && std::abs(factor) <= 0x1p126;
    int exponent = 0;
    exact = exact && normal && std::abs(std::frexp(factor, &exponent)) == 0.5;
    factor = normal ? 1 / factor : std::copysign(kInfinity, factor);
  }
  factors.roundings += exact ? 0 : 1;
  return emit_scale(builder, x, std::move(factors));
}

/// Two tensors of one shape, stored in the same order.
struct Pair {
  Value layout;
  NodeId first;
  NodeId second;
};

/// Keeps the order of the later operand: the earlier is the likelier to be gathered already.
Pair pair_up(Builder& builder, const Value& first, const Value& second) {
  const Shape shape = common_shape(first.shape, second.shape);
  const Value a = broadcast(builder, first, shape);
  const Value b = broadcast(builder, second, shape);
  Value layout = make_variable(0, shape);
  for (const Value* operand : {&a, &b}) {
    if (!operand->is_constant() && operand->fills_storage() && operand->node >= layout.node) {
      layout = *operand;
    }
  }
  const NodeId first_node = builder.materialize(in_order_of(builder, a, layout));
  return {layout, first_node, builder.materialize(in_order_of(builder, b, layout))};
}

Value add_variables(Builder& builder, const Value& first, const Value& second, bool subtract) {
  const auto [layout, a, b] = pair_up(builder, first, second);
  return with_node(layout, builder.emit(graph::Add{subtract}, {a, b}, layout.size()));
}

Value multiply_variables(Builder& builder, const Value& first, const Value& second,
                         std::uint32_t roundings) {
  const auto [layout, a, b] = pair_up(builder, first, second);
  if (a == b && roundings == 0) {
    return activate(builder, with_node(layout, a), Function::Square);
  }
  const graph::Product product{{.batch = static_cast<std::uint32_t>(layout.size())}, roundings};
  return with_node(layout, recognise_gated(builder, builder.emit(product, {a, b}, layout.size())));
}

template <class Reduction>
Value reduce_runs(Builder& builder, const Value& value, std::size_t width) {
  if (value.size() == 0) {
    refuse("computing with an empty tensor is not supported");
  }
  const Shape shape{static_cast<std::int64_t>(value.size() / width)};
  if (width == 1) {
    return reshape(value, shape);
  }
  const Value x = value.is_constant() ? own_storage(builder, value) : value;
  builder.charge(x.size());
  Reduction reduction{static_cast<std::uint32_t>(width), Index(x.size())};
  for (std::size_t j = 0; j < reduction.index.size(); ++j) {
    reduction.index[j] = x.source(j);
  }
  return make_variable(builder.emit(std::move(reduction), {x.node}, size_of(shape)), shape);
}

template <class Reduction>
Value reduce_across(Builder& builder, const std::vector<Value>& values) {
  if (values.size() == 1) {
    return values[0];
  }
  Shape shape;
  for (const Value& value : values) {
    shape = common_shape(shape, value.shape);
  }
  const Shape column{extent_of(shape, 0, shape.size()), 1};
  std::vector<Value> columns;
  columns.reserve(values.size());
  for (const Value& value : values) {
    columns.push_back(reshape(broadcast(builder, value, shape), column));
  }
  return reshape(reduce_runs<Reduction>(builder, concatenate(builder, columns, 1), values.size()),
                 shape);
}

/// Max or Min of two operands of which one is a single number, as a Clip.
std::optional<Value> as_clip(Builder& builder, const std::vector<Value>& values, bool greatest) {
  for (std::size_t i = 0; values.size() == 2 && i < 2; ++i) {
    if (is_uniform(values[i])) {
      const auto limit = static_cast<float>(values[i].real(0));
      const Value x =
          broadcast(builder, values[1 - i], common_shape(values[0].shape, values[1].shape));
      return greatest ? clip(builder, x, limit, kInfinity) : clip(builder, x, -kInfinity, limit);
    }
  }
  return std::nullopt;
}

/// 1 / (1 + exp(t)) as exp(-softplus(t)). As written it passes through numbers so large that the
/// allowance for underflow, which grows with the largest, swamps the 1. A Sigmoid would lose small
/// results in its absolute error, and hide that exp(t) may overflow. Softplus has no bound there,
/// and its absolute error of 8u covers the roundings of the sum and the reciprocal.
std::optional<Value> as_logistic(Builder& builder, const Value& divisor) {
  const auto* sum = builder.operation<graph::Shift>(divisor.node);
  if (sum == nullptr || sum->terms.roundings != 0 || sum->terms.values != std::vector{1.0}) {
    return std::nullopt;
  }
  const NodeId power = builder.node(divisor.node).inputs[0];
  if (builder.activation(power, Function::Exp) == nullptr) {
    return std::nullopt;
  }
  const Value t = with_node(divisor, builder.node(power).inputs[0]);
  return activate(builder, negate(builder, activate(builder, t, Function::Softplus)),
                  Function::Exp);
}

}  // namespace

Value add(Builder& builder, const Value& first, const Value& second) {
  if (auto folded = fold_floats(builder, Arithmetic::Add, first, second)) {
    return *folded;
  }
  if (second.is_constant()) {
    return shift(builder, first, second, 1);
  }
  return first.is_constant() ? shift(builder, second, first, 1)
                             : add_variables(builder, first, second, false);
}

Value subtract(Builder& builder, const Value& first, const Value& second) {
  if (auto folded = fold_floats(builder, Arithmetic::Subtract, first, second)) {
    return *folded;
  }
  if (second.is_constant()) {
    return shift(builder, first, second, -1);
  }
  return first.is_constant() ? shift(builder, negate(builder, second), first, 1)
                             : add_variables(builder, first, second, true);
}

Value scale(Builder& builder, const Value& value, const Value& factors, std::uint32_t roundings) {
  const Value x = operand_for(builder, value, factors);
  std::vector<double> values = coefficients_for(builder, factors, x);
  if (!all_finite(values)) {
    refuse("{}", kNotFinite);
  }
  return emit_scale(builder, x, {std::move(values), factors.numbers->roundings + roundings});
}

Value multiply(Builder& builder, const Value& first, const Value& second) {
  if (is_all(second, 1)) {
    return broadcast(builder, first, common_shape(first.shape, second.shape));
  }
  if (auto folded = fold_floats(builder, Arithmetic::Multiply, first, second)) {
    return *folded;
  }
  if (second.is_constant()) {
    return scale(builder, first, second);
  }
  return first.is_constant() ? scale(builder, second, first)
                             : multiply_variables(builder, first, second, 0);
}

Value divide(Builder& builder, const Value& first, const Value& second) {
  if (auto folded = fold_floats(builder, Arithmetic::Divide, first, second)) {
    return *folded;
  }
  if (second.is_constant()) {
    return divide_by_constant(builder, first, second);
  }
  const Value reciprocal = activate(builder, second, Function::Reciprocal);
  if (!first.is_constant()) {
    return multiply_variables(builder, first, reciprocal, 1);
  }
  return scale(builder, reciprocal, first, is_all(first, 1) ? 0 : 1);
}

Value divide_by_count(Builder& builder, const Value& value, std::int64_t count) {
  return divide(builder, value, cast_constant(builder, make_integers({count}, {}), Type::Float));
}

Value negate(Builder& builder, const Value& value) {
  return multiply(builder, value, make_scalar(-1));
}

Value complement(Builder& builder, const Value& value) {
  return subtract(builder, make_scalar(1), value);
}

Value activate(Builder& builder, const Value& value, const core::Activation& activation) {
  if (auto folded = fold_activation(builder, activation, value)) {
    return *folded;
  }
  const Value x = own_storage(builder, value);
  if (activation.function == Function::Reciprocal) {
    if (auto logistic = as_logistic(builder, x)) {
      return *logistic;
    }
  }
  return with_node(x, builder.emit(activation, {x.node}, x.size()));
}

Value activate(Builder& builder, const Value& value, Function function, float first, float second) {
  return activate(builder, value, {function, false, first, second});
}

Value is_nonzero(Builder& builder, const Value& value) {
  return activate(builder, activate(builder, value, Function::Abs), Function::Step);
}

Value logical_not(Builder& builder, const Value& truth) {
  const Value sign = complement(builder, multiply(builder, truth, make_scalar(2)));
  return activate(builder, sign, Function::Relu);
}

Value clip(Builder& builder, const Value& value, float lower, float upper) {
  if (!(lower < kInfinity && upper > -kInfinity)) {
    refuse("limits {} and {} leave no finite result", lower, upper);
  }
  Value x = value;
  if (!x.is_constant() && !x.is_padded()) {
    // A Clip of a Clip is one Clip, to where the outer one sends the inner one's limits.
    const auto* inner = builder.activation(x.node, Function::Clip);
    if (inner != nullptr || builder.activation(x.node, Function::Relu) != nullptr) {
      const auto outer = [=](float y) { return std::min(std::max(y, lower), upper); };
      lower = outer(inner != nullptr ? std::min(inner->first, inner->second) : 0);
      upper = outer(inner != nullptr ? inner->second : kInfinity);
      x.node = builder.node(x.node).inputs[0];
    }
  }
  if (upper == kInfinity && (lower == 0 || lower == -kInfinity)) {
    return lower == 0 ? activate(builder, x, Function::Relu) : x;
  }
  return activate(builder, x, Function::Clip, lower, upper);
}

Value maximum(Builder& builder, const std::vector<Value>& values) {
  if (auto clipped = as_clip(builder, values, true)) {
    return *clipped;
  }
  return reduce_across<graph::Max>(builder, values);
}

Value sum_of(Builder& builder, const std::vector<Value>& values) {
  return reduce_across<graph::Sum>(builder, values);
}

Value minimum(Builder& builder, const std::vector<Value>& values) {
  if (values.size() == 1) {
    return values[0];
  }
  if (auto clipped = as_clip(builder, values, false)) {
    return *clipped;
  }
  std::vector<Value> negated;
  negated.reserve(values.size());
  for (const Value& value : values) {
    negated.push_back(negate(builder, value));
  }
  return negate(builder, maximum(builder, negated));
}

Value sum_runs(Builder& builder, const Value& value, std::size_t width) {
  return reduce_runs<graph::Sum>(builder, value, width);
}

Value max_runs(Builder& builder, const Value& value, std::size_t width) {
  return reduce_runs<graph::Max>(builder, value, width);
}

Value uncertain(Builder& builder, graph::Constant constant, Shape shape) {
  const std::size_t size = size_of(shape);
  builder.charge(2 * size);
  return make_variable(builder.emit(std::move(constant), {}, size), std::move(shape));
}

Value noise(Builder& builder, const Shape& shape, float radius) {
  const std::size_t size = size_of(shape);
  return uncertain(builder, {std::vector<float>(size), std::vector<float>(size, radius)}, shape);
}

Value widen(Builder& builder, const Value& value, const Value& magnitude, double roundings) {
  const auto share = static_cast<float>(std::expm1(roundings * 0x1p-24));
  return add(builder, value, multiply(builder, magnitude, noise(builder, value.shape, share)));
}

Value without_padding(Builder& builder, const Value& value) {
  return value.is_padded() ? own_storage(builder, value) : value;
}

}  // namespace onnxverify::import
