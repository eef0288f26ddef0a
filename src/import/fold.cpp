#include "import/fold.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "import/views.h"

namespace onnxverify::import {
namespace {

using core::Function;

/// Each counted rounding stands for at most two in double, so the real value stays within 2^-48.
constexpr std::uint32_t kMaxRoundings = 16;
/// With those that are `executed_only`. Up to here n roundings are within (n + 1) 2^-24.
constexpr std::uint32_t kMaxExecutedRoundings = 4000;

/// A float32 number that flush-to-zero leaves alone, or an infinity.
bool survives(double x) {
  const double magnitude = std::abs(x);
  return x == 0 || std::isinf(x) ||
         (magnitude >= std::numeric_limits<float>::min() &&
          magnitude <= std::numeric_limits<float>::max() && static_cast<float>(x) == x);
}

double apply(Arithmetic arithmetic, double a, double b) {
  switch (arithmetic) {
    case Arithmetic::Add:
      return a + b;
    case Arithmetic::Subtract:
      return a - b;
    case Arithmetic::Multiply:
      return a * b;
    default:
      return a / b;
  }
}

/// Whether `result`, computed in double from float32 numbers, is what every execution gives.
bool is_exact_result(Arithmetic arithmetic, double a, double b, double result) {
  if (!survives(a) || !survives(b) || !survives(result)) {
    return false;
  }
  if (arithmetic == Arithmetic::Divide) {
    const float reciprocal = 1 / static_cast<float>(b);
    return b != 0 && survives(reciprocal) && result * b == a &&
           static_cast<float>(a) * reciprocal == result;
  }
  if (arithmetic == Arithmetic::Multiply || std::isinf(result)) {
    return true;  // Double holds any product of two float32 numbers.
  }
  const double term = arithmetic == Arithmetic::Add ? b : -b;
  return result - a == term && result - term == a;
}

std::optional<Value> fold_exactly(Arithmetic arithmetic, const Value& a, const Value& b) {
  std::vector<float> results(a.size());
  for (std::size_t j = 0; j < results.size(); ++j) {
    const double result = apply(arithmetic, a.real(j), b.real(j));
    if (!is_exact_result(arithmetic, a.real(j), b.real(j), result)) {
      return std::nullopt;
    }
    results[j] = static_cast<float>(result);
  }
  return make_floats(std::move(results), a.shape);
}

/// Relative errors add up through products and quotients, and through sums that do not cancel.
std::optional<Value> fold_rounded(Arithmetic arithmetic, const Value& a, const Value& b) {
  const bool sum = arithmetic == Arithmetic::Add || arithmetic == Arithmetic::Subtract;
  const bool exact_operands = a.is_exact() && b.is_exact();
  Numbers numbers;
  numbers.roundings =
      a.numbers->roundings + b.numbers->roundings + (arithmetic == Arithmetic::Multiply ? 1 : 2);
  numbers.executed_only = a.numbers->executed_only + b.numbers->executed_only;
  if (numbers.roundings - numbers.executed_only > kMaxRoundings ||
      numbers.roundings > kMaxExecutedRoundings) {
    return std::nullopt;
  }
  for (std::size_t j = 0, size = a.size(); j < size; ++j) {
    const double x = a.real(j);
    const double y = b.real(j);
    const double result = apply(arithmetic, x, y);
    const bool cancels = sum && std::abs(result) < std::max(std::abs(x), std::abs(y));
    if (!is_ordinary(x) || !is_ordinary(y) || !is_ordinary(result) ||
        (cancels && !exact_operands) || (arithmetic == Arithmetic::Divide && !is_ordinary(1 / y))) {
      return std::nullopt;
    }
    numbers.floats.push_back(sum ? 1 : a.stored(j));
    numbers.factors.push_back(sum ? result : apply(arithmetic, a.factor(j), y));
  }
  return make_constant(std::move(numbers), a.shape, Type::Float);
}

std::optional<Value> fold_sqrt(const Value& value) {
  std::vector<double> roots(value.size());
  bool exact = value.is_exact();
  for (std::size_t j = 0; j < roots.size(); ++j) {
    if (!is_ordinary(value.real(j)) || value.real(j) < 0) {
      return std::nullopt;
    }
    roots[j] = std::sqrt(value.real(j));
    exact = exact && survives(roots[j]) && roots[j] * roots[j] == value.real(j);
  }
  if (exact) {
    return make_floats({roots.begin(), roots.end()}, value.shape);
  }
  // A square root halves the relative error of its argument.
  return make_rounded(std::move(roots), value.shape, (value.numbers->roundings + 1) / 2 + 2);
}

/// The functions that round nothing; NaN for the others.
double apply_exact(const core::Activation& activation, double x) {
  const auto clip = [&](double y) {
    return std::min<double>(std::max<double>(y, activation.first), activation.second);
  };
  switch (activation.function) {
    case Function::Relu:
      return std::max(x, 0.0);
    case Function::Clip:
      return clip(x);
    case Function::Abs:
      return std::abs(x);
    case Function::Sign:
      return x == 0 ? 0 : std::copysign(1.0, x);
    case Function::Step:
      return x > 0 ? 1 : 0;
    case Function::Floor:
      return std::floor(x);
    case Function::Round:
      return clip(std::nearbyint(x));
    default:
      return std::numeric_limits<double>::quiet_NaN();
  }
}

/// Of elements [begin, end). Each square is exact in double, and Kahan's sum is within 3 * 2^-53.
double sum_of_squares(const Value& value, std::size_t begin, std::size_t end) {
  double sum = 0;
  double excess = 0;
  for (std::size_t j = begin; j < end; ++j) {
    const double term = value.real(j) * value.real(j) - excess;
    const double next = sum + term;
    excess = (next - sum) - term;
    sum = next;
  }
  return sum;
}

std::optional<std::int64_t> divide_integers(std::int64_t a, std::int64_t b) {
  if (b == 0) {
    refuse("it divides by zero");
  }
  if (b == -1 && a == std::numeric_limits<std::int64_t>::min()) {
    return std::nullopt;
  }
  return a / b;
}

std::int64_t cast_to_integer(const Value& value, std::size_t j, const TypeTraits& type) {
  const bool boolean = type.type == Type::Bool;
  if (!is_float(value.type)) {
    return boolean ? static_cast<std::int64_t>(value.integer(j) != 0) : value.integer(j);
  }
  const auto convert = [&](double x) {
    return boolean ? static_cast<double>(x != 0) : std::trunc(x);
  };
  const auto [lower, upper] = enclose(value, j);
  if (convert(lower) != convert(upper) || !(std::abs(convert(lower)) < 0x1p63)) {
    refuse("the constant {} has no one value as {}", value.real(j), type.name);
  }
  return static_cast<std::int64_t>(convert(lower));
}

}  // namespace

Enclosure enclose(const Value& value, std::size_t j) {
  const double real = value.real(j);
  if (real != 0 && std::abs(real) < std::numeric_limits<float>::min()) {
    return {std::min(real, 0.0), std::max(real, 0.0)};  // It may be flushed to zero.
  }
  const double error =
      value.is_exact() ? 0 : std::abs(real) * (value.numbers->roundings + 1) * 0x1p-24;
  return {real - error, real + error};
}

std::optional<Value> fold_floats(Builder& builder, Arithmetic arithmetic, const Value& first,
                                 const Value& second) {
  if (!first.is_constant() || !second.is_constant()) {
    return std::nullopt;
  }
  const Shape shape = common_shape(first.shape, second.shape);
  builder.charge(3 * size_of(shape));
  // The larger factor of a product keeps its stored numbers, so that scaled weights stay weights.
  const bool swap = arithmetic == Arithmetic::Multiply && first.size() < second.size();
  const Value a = broadcast(builder, swap ? second : first, shape);
  const Value b = broadcast(builder, swap ? first : second, shape);
  std::optional<Value> result;
  if (a.is_exact() && b.is_exact()) {
    result = fold_exactly(arithmetic, a, b);
  }
  return result ? result : fold_rounded(arithmetic, a, b);
}

std::optional<Value> fold_activation(Builder& builder, const core::Activation& activation,
                                     const Value& value) {
  if (!value.is_constant()) {
    return std::nullopt;
  }
  builder.charge(3 * value.size());
  if (activation.function == Function::Sqrt) {
    return fold_sqrt(value);
  }
  if (activation.function == Function::Reciprocal) {
    return fold_floats(builder, Arithmetic::Divide, make_scalar(1), value);
  }
  // Each of these is monotone on an enclosure, which never has zero inside it.
  std::vector<float> results(value.size());
  for (std::size_t j = 0; j < results.size(); ++j) {
    const auto [lower, upper] = enclose(value, j);
    const double result = apply_exact(activation, lower);
    if (std::isnan(lower) || result != apply_exact(activation, upper) || !survives(result)) {
      return std::nullopt;
    }
    results[j] = static_cast<float>(result);
  }
  return make_floats(std::move(results), value.shape);
}

std::optional<Value> fold_norms(Builder& builder, const Value& value, std::size_t width) {
  // A term meets `width` roundings, and all that underflows is less than one more. The root halves
  // those, and has four of its own.
  const auto roundings = static_cast<std::uint32_t>((width + 2) / 2 + 4);
  if (!value.is_exact() || roundings > kMaxExecutedRoundings) {
    return std::nullopt;
  }
  const std::size_t count = value.size() / width;
  builder.charge(3 * count);
  Numbers norms{std::vector<float>(count, 1), {}, {}, 1, roundings, roundings - 2};
  for (std::size_t run = 0; run < count; ++run) {
    const double sum = sum_of_squares(value, run * width, (run + 1) * width);
    if (!(sum >= 0x1p-80 && sum <= 0x1p126)) {
      return std::nullopt;
    }
    norms.factors.push_back(std::sqrt(sum));
  }
  return make_constant(std::move(norms), {static_cast<std::int64_t>(count)}, Type::Float);
}

IntegerFunction integer_function(Arithmetic arithmetic) {
  using Result = std::optional<std::int64_t>;
  switch (arithmetic) {
    case Arithmetic::Add:
      return [](std::int64_t a, std::int64_t b) {
        return __builtin_add_overflow(a, b, &a) ? Result() : a;
      };
    case Arithmetic::Subtract:
      return [](std::int64_t a, std::int64_t b) {
        return __builtin_sub_overflow(a, b, &a) ? Result() : a;
      };
    case Arithmetic::Multiply:
      return [](std::int64_t a, std::int64_t b) {
        return __builtin_mul_overflow(a, b, &a) ? Result() : a;
      };
    default:
      return divide_integers;
  }
}

IntegerFunction integer_extremum(bool greatest) {
  if (greatest) {
    return [](std::int64_t a, std::int64_t b) { return std::optional(std::max(a, b)); };
  }
  return [](std::int64_t a, std::int64_t b) { return std::optional(std::min(a, b)); };
}

Value fold_integers(Builder& builder, IntegerFunction function, const Value& first,
                    const Value& second) {
  if (first.type != second.type) {
    refuse("its inputs are both {} and {}", traits(first.type).name, traits(second.type).name);
  }
  const TypeTraits& type = traits(first.type);
  if (is_float(first.type) || !first.is_constant() || !second.is_constant()) {
    refuse("this is supported on {} only for integer constants", type.name);
  }
  const Shape shape = common_shape(first.shape, second.shape);
  builder.charge(2 * size_of(shape));
  const Value a = broadcast(builder, first, shape);
  const Value b = broadcast(builder, second, shape);
  Integers results(a.size());
  for (std::size_t j = 0; j < results.size(); ++j) {
    const std::optional<std::int64_t> result = function(a.integer(j), b.integer(j));
    if (!result || *result < type.lowest || *result > type.highest) {
      refuse("its result overflows {}", type.name);
    }
    results[j] = *result;
  }
  return make_integers(std::move(results), shape, first.type);
}

std::optional<Value> fold_order(Builder& builder, const Value& first, const Value& second) {
  if (!first.is_constant() || !second.is_constant()) {
    return std::nullopt;
  }
  const Shape shape = common_shape(first.shape, second.shape);
  builder.charge(2 * size_of(shape));
  const Value a = broadcast(builder, first, shape);
  const Value b = broadcast(builder, second, shape);
  const auto order = [](auto x, auto y) { return std::int64_t{x > y} - std::int64_t{x < y}; };
  Integers signs(a.size());
  for (std::size_t j = 0; j < signs.size(); ++j) {
    if (!is_float(a.type)) {
      signs[j] = order(a.integer(j), b.integer(j));
      continue;
    }
    const Enclosure x = enclose(a, j);
    const Enclosure y = enclose(b, j);
    signs[j] = order(x.lower, y.upper);
    if (std::isnan(x.lower) || std::isnan(y.lower) || signs[j] != order(x.upper, y.lower)) {
      return std::nullopt;
    }
  }
  return make_integers(std::move(signs), shape);
}

Value cast_constant(Builder& builder, const Value& value, Type type) {
  Value result = value;
  if (!is_float(value.type) && is_float(type)) {
    builder.charge(3 * value.size());
    std::vector<double> reals(value.size());
    bool exact = true;
    for (std::size_t j = 0; j < reals.size(); ++j) {
      reals[j] = value.real(j);
      exact = exact && std::abs(reals[j]) < 0x1p53 && survives(reals[j]);
    }
    result = exact ? make_floats({reals.begin(), reals.end()}, value.shape)
                   : make_rounded(std::move(reals), value.shape, 2);
  } else if (!is_float(type) && type != value.type) {
    builder.charge(2 * value.size());
    const TypeTraits& range = traits(type);
    Integers integers(value.size());
    for (std::size_t j = 0; j < integers.size(); ++j) {
      integers[j] = cast_to_integer(value, j, range);
      if (integers[j] < range.lowest || integers[j] > range.highest) {
        refuse("the constant {} is outside the range of {}", integers[j], range.name);
      }
    }
    result = make_integers(std::move(integers), value.shape);
  }
  result.type = type;
  return result;
}

}  // namespace onnxverify::import
