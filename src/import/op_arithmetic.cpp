// Arithmetic operators and matrix products.
#include <cmath>
#include <map>

#include "import/algebra.h"
#include "import/fold.h"
#include "import/integer_kernels.h"
#include "import/matrices.h"
#include "import/normalize.h"
#include "import/operators.h"
#include "import/softmax.h"

namespace onnxverify::import {
namespace {

using core::Function;

/// The 1.7e-6 of a Log, and a change of base.
constexpr std::uint32_t kLogarithmRoundings = 32;

Arithmetic arithmetic_of(const Call& call) {
  if (call.is("Add") || call.is("Sub")) {
    return call.is("Add") ? Arithmetic::Add : Arithmetic::Subtract;
  }
  return call.is("Mul") ? Arithmetic::Multiply : Arithmetic::Divide;
}

Value combine(Call& call, Arithmetic arithmetic) {
  if (auto normalized = match_normalization(call)) {
    return *normalized;
  }
  if (auto softmax = match_softmax(call)) {
    return *softmax;
  }
  const Value first = call.floats(0);
  const Value second = call.floats(1);
  switch (arithmetic) {
    case Arithmetic::Add:
      return add(call.builder(), first, second);
    case Arithmetic::Subtract:
      return subtract(call.builder(), first, second);
    case Arithmetic::Multiply:
      return multiply(call.builder(), first, second);
    default:
      return divide(call.builder(), first, second);
  }
}

std::optional<std::int64_t> truncated_remainder(std::int64_t a, std::int64_t b) {
  if (b == 0) {
    refuse("it divides by zero");
  }
  return b == -1 ? 0 : a % b;
}

std::optional<std::int64_t> floored_remainder(std::int64_t a, std::int64_t b) {
  const std::int64_t rest = truncated_remainder(a, b).value_or(0);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Value power(Builder& builder, const Value& base, double exponent) {
  if (!std::isfinite(exponent) || static_cast<float>(exponent) != exponent) {
    refuse("exponent {} is not supported", exponent);
  }
  if (exponent == 1 || exponent == 2) {
    return exponent == 1 ? base : multiply(builder, base, base);
  }
  return activate(builder, base, Function::Pow, static_cast<float>(exponent));
}

/// One activation for each distinct exponent, on the elements that have it.
Value powers(Builder& builder, const Value& base, const Value& exponents) {
  std::map<double, Index> groups;
  for (std::uint32_t j = 0, size = static_cast<std::uint32_t>(base.size()); j < size; ++j) {
    if (std::isnan(exponents.real(j))) {
      refuse("an exponent is NaN");
    }
    groups[exponents.real(j)].push_back(j);
  }
  std::vector<Value> parts;
  Index positions(base.size());
  std::uint32_t next = 0;
  for (const auto& [exponent, members] : groups) {
    parts.push_back(
        power(builder, select(builder, base, members, {std::ssize(members)}), exponent));
    for (const std::uint32_t j : members) {
      positions[j] = next++;
    }
  }
  return parts.empty() ? base : select(builder, join(builder, parts), positions, base.shape);
}

/// exp(x log(base)). The logarithm's roundings cover an execution that goes that way in float32.
Value exponential(Builder& builder, const Value& base, const Value& x) {
  builder.charge(3 * base.size());
  std::vector<double> logarithms(base.size());
  for (std::size_t j = 0; j < logarithms.size(); ++j) {
    if (!(base.real(j) > 0) || !is_ordinary(base.real(j))) {
      refuse("base {} with a variable exponent is not supported", base.real(j));
    }
    logarithms[j] = std::log(base.real(j));
  }
  const Value rates = make_rounded(std::move(logarithms), base.shape, kLogarithmRoundings);
  return activate(builder, multiply(builder, x, rates), Function::Exp);
}

std::vector<Value> all_floats(Call& call) {
  std::vector<Value> values{call.floats(0)};
  for (std::size_t i = 1; i < call.input_count(); ++i) {
    values.push_back(call.floats(i));
  }
  return values;
}

}  // namespace

Value lower_arithmetic(Call& call) {
  const Arithmetic arithmetic = arithmetic_of(call);
  if (!is_float(call.input(0).type)) {
    return fold_integers(call.builder(), integer_function(arithmetic), call.input(0),
                         call.input(1));
  }
  call.floats(1);
  return combine(call, arithmetic);
}

Value lower_mod(Call& call) {
  return fold_integers(call.builder(),
                       call.flag("fmod", false) ? truncated_remainder : floored_remainder,
                       call.input(0), call.input(1));
}

Value lower_neg(Call& call) {
  if (const Value& x = call.input(0); !is_float(x.type)) {
    return fold_integers(call.builder(), integer_function(Arithmetic::Subtract),
                         make_integers({0}, {}, x.type), x);
  }
  return negate(call.builder(), call.floats(0));
}

Value lower_pow(Call& call) {
  Builder& builder = call.builder();
  if (call.input(0).is_exact() && !call.input(1).is_constant()) {
    return exponential(builder, call.floats(0), call.floats(1));
  }
  const Value& exponents = call.exact(1, "the exponent");
  const Shape shape = common_shape(call.input(0).shape, exponents.shape);
  const Value base = broadcast(builder, call.floats(0), shape);
  return is_uniform(exponents) ? power(builder, base, exponents.real(0))
                               : powers(builder, base, broadcast(builder, exponents, shape));
}

Value lower_sum(Call& call) {
  Builder& builder = call.builder();
  const std::vector<Value> terms = all_floats(call);
  // More than two terms may be added in any order, which one Sum allows and a chain of Adds does
  // not.
  Value total = terms.size() == 2 ? add(builder, terms[0], terms[1]) : sum_of(builder, terms);
  if (call.is("Mean")) {
    total = divide_by_count(builder, total, std::ssize(terms));
  }
  return total;
}

Value lower_extremum(Call& call) {
  if (is_float(call.input(0).type)) {
    return (call.is("Max") ? maximum : minimum)(call.builder(), all_floats(call));
  }
  Value result = call.input(0);
  for (std::size_t i = 1; i < call.input_count(); ++i) {
    result = fold_integers(call.builder(), integer_extremum(call.is("Max")), result, call.input(i));
  }
  return result;
}

Value lower_matmul(Call& call) {
  check_not_weight_only(call, false);
  return matmul(call.builder(), call.floats(0), call.floats(1));
}

Value lower_gemm(Call& call) {
  Builder& builder = call.builder();
  Value a = call.floats(0);
  const Value b = call.floats(1);
  if (a.rank() != 2 || b.rank() != 2) {
    refuse("shapes {} and {} are not both matrices", to_text(a.shape), to_text(b.shape));
  }
  const bool transposed = call.flag("transB", false);
  check_not_weight_only(call, transposed);
  if (call.flag("transA", false)) {
    a = swap_last_axes(builder, a);
  }
  // A kernel may apply alpha to each block of the sum. That is a rounding more for each term, which
  // a Linear allows for the Scale after it and a Product must be told.
  const float alpha = call.number("alpha", 1);
  const bool scaled_product = alpha != 1 && !a.is_constant() && !b.is_constant();
  const Value product = matmul(builder, a, b, transposed, scaled_product ? 1 : 0);
  Value y = multiply(builder, product, make_scalar(alpha));
  const Value beta = make_scalar(call.number("beta", 1));
  if (call.has_input(2)) {
    check_bias_scale(call);
    const Value c = call.floats(2);
    if (common_shape(c.shape, y.shape) != y.shape) {
      refuse("shape {} does not broadcast to {}", to_text(c.shape), to_text(y.shape));
    }
    y = add(builder, y, multiply(builder, c, beta));
  }
  return y;
}

}  // namespace onnxverify::import
