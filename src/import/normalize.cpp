#include "import/normalize.h"

#include <cmath>

#include "import/algebra.h"
#include "import/reduce.h"

namespace onnxverify::import {
namespace {

bool is_number(const Value& value, double number) {
  return value.size() == 1 && is_all(value, number);
}

/// A node and one of its inputs.
struct Operand {
  Call call;
  std::size_t input;

  Value value() { return call.input(input); }
  [[nodiscard]] std::optional<Call> producer(std::string_view op_type) const {
    return call.producer(input, op_type);
  }
};

/// The t of a Pow(t, exponent).
std::optional<Operand> base_of(const Operand& operand, double exponent) {
  std::optional<Call> power = operand.producer("Pow");
  if (power && is_number(power->input(1), exponent)) {
    return Operand{*power, 0};
  }
  return std::nullopt;
}

/// The t of sqrt(t).
std::optional<Operand> radicand(const Operand& operand) {
  if (const std::optional<Call> root = operand.producer("Sqrt")) {
    return Operand{*root, 0};
  }
  return base_of(operand, 0.5);
}

/// The t of 1 / sqrt(t).
std::optional<Operand> inverse_radicand(const Operand& operand) {
  if (const std::optional<Call> reciprocal = operand.producer("Reciprocal")) {
    return radicand({*reciprocal, 0});
  }
  if (std::optional<Call> quotient = operand.producer("Div");
      quotient && is_number(quotient->input(0), 1)) {
    return radicand({*quotient, 1});
  }
  return base_of(operand, -0.5);
}

/// The t of t * t.
std::optional<Operand> squared(const Operand& operand) {
  if (std::optional<Call> product = operand.producer("Mul");
      product && same_variable(product->input(0), product->input(1))) {
    return Operand{*product, 0};
  }
  return base_of(operand, 2);
}

/// The ReduceMean that makes the operand, if it broadcasts back along the axes that it reduced.
std::optional<Call> mean_of(const Operand& operand) {
  std::optional<Call> mean = operand.producer("ReduceMean");
  if (mean && mean->result().shape == reduced_shape(mean->input(0).shape, reduced_axes(*mean))) {
    return mean;
  }
  return std::nullopt;
}

/// The x of x - mean(x) over those axes.
std::optional<Value> uncentered(const Operand& operand, const Axes& axes) {
  std::optional<Call> difference = operand.producer("Sub");
  std::optional<Call> mean = difference ? mean_of({*difference, 1}) : std::nullopt;
  if (difference && mean && reduced_axes(*mean) == axes &&
      same_variable(mean->input(0), difference->input(0))) {
    return difference->input(0);
  }
  return std::nullopt;
}

/// Takes the epsilon off `variance`, if it has one.
float remove_epsilon(Operand& variance) {
  std::optional<Call> sum = variance.producer("Add");
  for (std::size_t side = 0; sum && side < 2; ++side) {
    const Value& epsilon = sum->input(side);
    if (epsilon.size() == 1 && epsilon.is_exact() && epsilon.real(0) >= 0 &&
        std::isfinite(epsilon.real(0))) {
      variance = {*sum, 1 - side};
      return static_cast<float>(epsilon.real(0));
    }
  }
  return 0;
}

/// numerator / sqrt(variance).
std::optional<Value> match_quotient(Operand numerator, Operand variance) {
  Builder& builder = numerator.call.builder();
  const float epsilon = remove_epsilon(variance);
  std::optional<Call> mean = mean_of(variance);
  std::optional<Operand> deviation = mean ? squared({*mean, 0}) : std::nullopt;
  const Shape shape = common_shape(numerator.call.input(0).shape, numerator.call.input(1).shape);
  if (!mean || !deviation || mean->input(0).shape != shape || numerator.value().shape != shape) {
    return std::nullopt;
  }
  const Axes axes = reduced_axes(*mean);
  const std::optional<Value> x = uncentered(numerator, axes);
  const std::optional<Value> same_x = uncentered(*deviation, axes);
  if (x && same_x && same_variable(*x, *same_x)) {
    return normalize(builder, *x, axes, true, epsilon);
  }
  if (same_variable(numerator.value(), deviation->value())) {
    return normalize(builder, numerator.value(), axes, false, epsilon);
  }
  return std::nullopt;
}

}  // namespace

Value normalize(Builder& builder, const Value& value, const Axes& axes, bool centers,
                float epsilon) {
  if (epsilon < 0) {
    refuse("epsilon={} is not supported", epsilon);
  }
  const Axes order = order_with_last(axes, value.rank());
  const std::size_t width = width_over(value, axes);
  const Value runs = transpose(builder, value, order);
  // The order within a run does not matter, so any storage that keeps each run together will do.
  const Rows rows = as_rows(builder, runs, width);
  const graph::Normalize operation{static_cast<std::uint32_t>(width), centers, epsilon};
  const Value stored = make_variable(builder.emit(operation, {rows.node}, value.size()),
                                     {std::ssize(rows.rows), std::ssize(rows.columns)});
  const Value result = reshape(pick(builder, stored, {rows.rows, rows.columns}), runs.shape);
  return transpose(builder, result, inverse(order));
}

Value divide_unless_zero(Builder& builder, const Value& x, const Value& divisor) {
  return divide(builder, x,
                add(builder, divisor, complement(builder, is_nonzero(builder, divisor))));
}

Value allow_one_pass(Builder& builder, const Value& variance, const Value& x, const Axes& axes) {
  // In one pass the variance is mean(x^2) - mean(x)^2, whose errors are relative to mean(x^2):
  // width + 2 roundings in the first term, twice that in the second, and a few to spare.
  const double roundings = 3 * static_cast<double>(width_over(x, axes)) + 12;
  return widen(builder, variance, mean_over(builder, multiply(builder, x, x), axes), roundings);
}

std::optional<Value> match_variance(Call& mean, const Axes& axes) {
  const std::optional<Operand> deviation = squared({mean, 0});
  std::optional<Value> x = deviation ? uncentered(*deviation, axes) : std::nullopt;
  return x && x->shape == mean.input(0).shape ? x : std::nullopt;
}

std::optional<Value> match_normalization(Call& call) {
  if (call.is("Div")) {
    const std::optional<Operand> variance = radicand({call, 1});
    return variance ? match_quotient({call, 0}, *variance) : std::nullopt;
  }
  for (std::size_t side = 0; side < 2 && call.is("Mul"); ++side) {
    if (const std::optional<Operand> variance = inverse_radicand({call, side})) {
      return match_quotient({call, 1 - side}, *variance);
    }
  }
  return std::nullopt;
}

}  // namespace onnxverify::import
