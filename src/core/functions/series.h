// exp and log as Taylor series on a reduced argument, each with its error in units of the roundoff
// u. Fusing a product with a sum only removes a rounding from these counts. tools/exhaust checks
// them on every float.
#pragma once

#include <cstddef>

#include "core/functions/floats.h"

namespace onnxverify::core {

/// Encloses an exact value that `value` gives with a relative error of at most Steps * u, or after
/// an underflow. Either way the sign is known.
template <int Steps, class T>
Interval<T> around(T value) {
  const T size = abs(value);
  const Interval<T> sizes{max(T(0), down<Steps>(size)), up<Steps>(size)};
  return has_minus_sign(value) ? -sizes : sizes;
}

/// The sum of the first Terms of c[i] * x^i.
template <std::size_t Terms, class T, std::size_t Size>
T polynomial(const T (&c)[Size], T x) {
  static_assert(Terms <= Size);
  T sum = c[Terms - 1];
#pragma GCC unroll 16
  for (std::size_t i = Terms - 1; i > 0; --i) {
    sum = sum * x + c[i - 1];
  }
  return sum;
}

/// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
template <class T>
inline constexpr T kLn2High = T(kIsFloat<T> ? 0x1.62ep-1 : 0x1.62e42feep-1);
template <class T>
inline constexpr T kLn2Low = T(kIsFloat<T> ? 3.1946184945309415e-05 : 1.9082149292705877e-10);

/// exp(x) = (1 + excess) * 2^exponent.
template <class T>
struct Exponential {
  T excess;
  int exponent;

  /// Within 3u: the argument adds 0.35u, `excess` 0.9u of 1 + excess >= 0.7, and the sum 1u.
  [[nodiscard]] T value() const { return scaled(T(1) + excess, exponent); }

  /// exp(x) - 1 for x <= 0, within 4u: nothing cancels, since the result is `excess` or below
  /// -0.29.
  [[nodiscard]] T value_minus_one() const {
    const T scale = power_of_two<T>(max(exponent, -64));
    return excess * scale + (scale - T(1));
  }
};

/// For abs(x) <= 2800. With r = x - k ln 2 and abs(r) < 0.35, the first term left out is under
/// 0.1u.
template <class T>
Exponential<T> reduced_exponential(T x) {
  static constexpr T kInverseFactorials[] = {
      T(1. / 2),       T(1. / 6),        T(1. / 24),        T(1. / 120),
      T(1. / 720),     T(1. / 5040),     T(1. / 40320),     T(1. / 362880),
      T(1. / 3628800), T(1. / 39916800), T(1. / 479001600), T(1. / 6227020800)};
  constexpr T kShift = T(1.5) * kAllWhole<T>;  // Adding it leaves round(x / ln 2) in the last bits.
  const T shifted = x * T(1.4426950408889634) + kShift;
  const T k = shifted - kShift;
  const T r = (x - k * kLn2High<T>)-k * kLn2Low<T>;
  constexpr std::size_t kTerms = kIsFloat<T> ? 6 : 12;
  return {r + r * r * polynomial<kTerms>(kInverseFactorials, r),
          static_cast<std::int16_t>(to_bits(shifted))};
}

/// For any x. Past the limits the value is 0 or infinite anyway.
template <class T>
Exponential<T> exponential(T x) {
  return reduced_exponential(clamp(x, T(kIsFloat<T> ? -110 : -750), T(kIsFloat<T> ? 89 : 710)));
}

/// Splits a finite x > 0 so that the mantissa is in [sqrt(1/2), sqrt(2)].
template <class T>
Decomposed<T> decompose_around_one(T x) {
  const Decomposed<T> parts = decompose(x);
  if (parts.mantissa > T(1.4142135623730951)) {
    return {T(0.5) * parts.mantissa, parts.exponent + 1};
  }
  return parts;
}

/// log(m) for such a mantissa, within 2u. With f = m - 1, which is exact, and s = f / (2 + f), it
/// is 2 atanh(s) = f - s (f - 2s^2/3 - 2s^4/5 - ...), and the correction is under a fifth of f.
template <class T>
T log_near_one(T mantissa) {
  static constexpr T kOddFractions[] = {T(2. / 3),  T(2. / 5),  T(2. / 7),  T(2. / 9),  T(2. / 11),
                                        T(2. / 13), T(2. / 15), T(2. / 17), T(2. / 19), T(2. / 21)};
  const T f = mantissa - T(1);
  const T s = f / (T(2) + f);
  const T square = s * s;
  constexpr std::size_t kTerms = kIsFloat<T> ? 4 : 10;
  return f - s * (f - square * polynomial<kTerms>(kOddFractions, square));
}

/// log(x) for finite x > 0, within 4u: log(mantissa) is never larger than the result.
template <class T>
T logarithm(T x) {
  const Decomposed<T> parts = decompose_around_one(x);
  const auto k = static_cast<T>(parts.exponent);
  return k * kLn2High<T> + (log_near_one(parts.mantissa) + k * kLn2Low<T>);
}

}  // namespace onnxverify::core
