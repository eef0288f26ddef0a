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

  [[nodiscard]] Value value() const { return Call(call).input(input); }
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

struct Mean {
  Operand of;
  Axes axes;
};

/// The mean that the operand is, if it broadcasts back along the axes that it reduced.
std::optional<Mean> mean_of(const Operand& operand) {
  if (std::optional<Call> pool = operand.producer("GlobalAveragePool")) {
    return Mean{{*pool, 0}, axis_range(2, pool->input(0).rank())};
  }
  std::optional<Call> mean = operand.producer("ReduceMean");
  if (mean && mean->result().shape == reduced_shape(mean->input(0).shape, reduced_axes(*mean))) {
    return Mean{{*mean, 0}, reduced_axes(*mean)};
  }
  return std::nullopt;
}

bool is_mean(const Operand& operand, const Value& x, const Axes& axes) {
  const std::optional<Mean> mean = mean_of(operand);
  return mean && mean->axes == axes && same_variable(mean->of.value(), x);
}

/// The x of x - mean(x) over those axes.
std::optional<Value> uncentered(const Operand& operand, const Axes& axes) {
  std::optional<Call> difference = operand.producer("Sub");
  if (difference && is_mean({*difference, 1}, difference->input(0), axes)) {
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

/// The t of max(t, 0), or else the operand.
Operand without_floor(const Operand& operand) {
  std::optional<Call> greater = operand.producer("Max");
  for (std::size_t side = 0; greater && greater->input_count() == 2 && side < 2; ++side) {
    if (is_number(greater->input(side), 0)) {
      return {*greater, 1 - side};
    }
  }
  const std::optional<Call> relu = operand.producer("Relu");
  return relu ? Operand{*relu, 0} : operand;
}

/// mean(t^2) + epsilon, or (mean(t^2) - mean(t)^2) + epsilon.
struct Spread {
  Operand t;
  Axes axes;
  bool less_mean;
  float epsilon;

  /// Where t is x - mean(x) and its own mean is taken off too, that mean is only rounding, so its
  /// square adds less error than a single pass over x has.
  [[nodiscard]] bool is_variance_of(const Value& x) const {
    const std::optional<Value> before = uncentered(t, axes);
    return (before && same_variable(*before, x)) || (less_mean && same_variable(t.value(), x));
  }
};

/// A floor at zero only brings a rounded variance nearer to the real one.
std::optional<Spread> spread_of(Operand radicand) {
  const float epsilon = remove_epsilon(radicand);
  const Operand variance = without_floor(radicand);
  const std::optional<Call> difference = variance.producer("Sub");
  const std::optional<Mean> mean = mean_of(difference ? Operand{*difference, 0} : variance);
  const std::optional<Operand> t = mean ? squared(mean->of) : std::nullopt;
  if (!mean || !t || t->value().shape != mean->of.value().shape) {
    return std::nullopt;
  }
  if (difference) {
    const std::optional<Operand> center = squared({*difference, 1});
    if (!center || !is_mean(*center, t->value(), mean->axes)) {
      return std::nullopt;
    }
  }
  return Spread{*t, mean->axes, difference.has_value(), epsilon};
}

/// gamma / sqrt(spread), for a constant gamma.
struct Gain {
  Spread spread;
  Value gamma;

  Value apply(Builder& builder, const Value& x, bool centers) const {
    return multiply(builder, normalize(builder, x, spread.axes, centers, spread.epsilon), gamma);
  }
};

std::optional<Gain> gain_under(const std::optional<Operand>& radicand, const Value& gamma) {
  const std::optional<Spread> spread = radicand ? spread_of(*radicand) : std::nullopt;
  return spread ? std::optional(Gain{*spread, gamma}) : std::nullopt;
}

std::optional<Gain> gain_of(const Operand& operand) {
  if (const std::optional<Operand> variance = inverse_radicand(operand)) {
    return gain_under(variance, make_scalar(1));
  }
  if (std::optional<Call> quotient = operand.producer("Div");
      quotient && quotient->input(0).is_constant()) {
    return gain_under(radicand({*quotient, 1}), quotient->floats(0));
  }
  std::optional<Call> product = operand.producer("Mul");
  for (std::size_t side = 0; product && side < 2; ++side) {
    if (product->input(side).is_constant()) {
      return gain_under(inverse_radicand({*product, 1 - side}), product->floats(side));
    }
  }
  return std::nullopt;
}

/// Whether a node's two inputs broadcast to no more than the shape of x.
bool keeps_shape(Call& call, const Value& x) {
  return common_shape(call.input(0).shape, call.input(1).shape) == x.shape;
}

/// numerator * gain.
std::optional<Value> match_scaled(Operand numerator, const std::optional<Gain>& gain) {
  if (!gain || !keeps_shape(numerator.call, numerator.value())) {
    return std::nullopt;
  }
  Builder& builder = numerator.call.builder();
  const Spread& spread = gain->spread;
  if (const std::optional<Value> x = uncentered(numerator, spread.axes);
      x && x->shape == numerator.value().shape && spread.is_variance_of(*x)) {
    return gain->apply(builder, *x, true);
  }
  if (!spread.less_mean && same_variable(numerator.value(), spread.t.value())) {
    return gain->apply(builder, numerator.value(), false);
  }
  return std::nullopt;
}

/// A term of a sum.
struct Term {
  Operand operand;
  bool negated;

  [[nodiscard]] Term without_neg() const {
    const std::optional<Call> neg = operand.producer("Neg");
    return neg ? Term{{*neg, 0}, !negated} : *this;
  }
};

/// Input `side` of an Add or a Sub.
Term term_of(const Call& sum, std::size_t side) {
  return {{sum, side}, sum.is("Sub") && side == 1};
}

/// Whether the term is -(mean(x) * factor), with the sign anywhere.
bool takes_mean_off(const Term& given, const Value& x, const Axes& axes, const Value& factor) {
  const Term term = given.without_neg();
  std::optional<Call> product = term.operand.producer("Mul");
  for (std::size_t side = 0; product && side < 2; ++side) {
    const Term mean = Term{{*product, side}, term.negated}.without_neg();
    if (mean.negated && same_variable(product->input(1 - side), factor) &&
        is_mean(mean.operand, x, axes)) {
      return true;
    }
  }
  return false;
}

/// The constant beta of a term beta - mean(x) * factor.
std::optional<Value> bias_in(const Term& term, const Value& x, const Axes& axes,
                             const Value& factor) {
  if (takes_mean_off(term, x, axes, factor)) {
    return make_scalar(0);
  }
  std::optional<Call> sum = term.operand.call.producer(term.operand.input);
  const bool adds = sum && !term.negated && sum->is_one_of({"Add", "Sub"});
  for (std::size_t side = 0; adds && side < 2; ++side) {
    if (sum->input(side).is_constant() && !term_of(*sum, side).negated &&
        takes_mean_off(term_of(*sum, 1 - side), x, axes, factor)) {
      return sum->floats(side);
    }
  }
  return std::nullopt;
}

/// x * gain + (beta - mean(x) * gain), with the first product as input `side` of the sum.
std::optional<Value> match_shifted(Call& sum, std::size_t side) {
  std::optional<Call> product = sum.producer(side, "Mul");
  for (std::size_t i = 0; product && i < 2; ++i) {
    const Value x = product->input(i);
    const std::optional<Gain> gain = gain_of({*product, 1 - i});
    if (!gain || !keeps_shape(sum, x) || !gain->spread.is_variance_of(x)) {
      continue;
    }
    if (const std::optional<Value> beta =
            bias_in(term_of(sum, 1 - side), x, gain->spread.axes, product->input(1 - i))) {
      return add(sum.builder(), gain->apply(sum.builder(), x, true), *beta);
    }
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
                add(builder, divisor, logical_not(builder, is_nonzero(builder, divisor))));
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
    return match_scaled({call, 0}, gain_under(radicand({call, 1}), make_scalar(1)));
  }
  for (std::size_t side = 0; side < (call.is("Sub") ? 1U : 2U); ++side) {
    if (std::optional<Value> normalized =
            call.is("Mul") ? match_scaled({call, side}, gain_of({call, 1 - side}))
                           : match_shifted(call, side)) {
      return normalized;
    }
  }
  return std::nullopt;
}

}  // namespace onnxverify::import
