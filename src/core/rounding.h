// Outward rounding without changing the rounding mode.
//
// Assumed of the machine: IEEE 754 operations that round to nearest. Subnormal results may be
// flushed to zero, and the compiler may fuse a product with a sum. The error model is that of
// Higham, Accuracy and Stability of Numerical Algorithms, chapter 3.
#pragma once

#include <cstdint>
#include <limits>

#include "core/config.h"

namespace onnxverify::core {

/// What a bound is true of.
enum class Semantics : std::uint8_t {
  Float32,  ///< The real function and every float32 execution of the contract.
  Real,     ///< The real function alone.
};

template <class T>
inline constexpr T kInfinity = std::numeric_limits<T>::infinity();

/// The unit roundoff u: one operation has a relative error of at most this.
template <class T>
inline constexpr T kUnit = std::numeric_limits<T>::epsilon() / 2;

/// Covers the underflow of up to 2^26 float32 operations, flushed or not. It is far enough above
/// the subnormals, which are slow, that its products with ordinary weights stay normal.
template <class T>
inline constexpr T kDust = T(0x1p-100);

inline float abs(float x) {
  return __builtin_fabsf(x);
}
inline double abs(double x) {
  return __builtin_fabs(x);
}

/// If either is NaN, these return `b`.
template <class T>
constexpr T min(T a, T b) {
  return a < b ? a : b;
}
template <class T>
constexpr T max(T a, T b) {
  return a > b ? a : b;
}

template <class T>
bool is_finite(T x) {
  return abs(x) < kInfinity<T>;
}

/// At least the exact result of the last `Steps` roundings that gave `x`, provided that each was
/// relative to no more than abs(x): one operation, or a sum of products of non-negative numbers.
template <int Steps = 1, class T>
T up(T x) {
  constexpr T kMargin = T(Steps + 1) * kUnit<T> * T(1.0009765625);
  return x + (abs(x) * kMargin + kDust<T>);
}

/// The mirror image of `up`.
template <int Steps = 1, class T>
T down(T x) {
  return -up<Steps>(-x);
}

/// At least g(n) = n*u / (1 - n*u), the relative error of n roundings in the format `Format`.
template <class T, class Format = T>
T growth(std::uint32_t roundings) {
  const T first_order = T(roundings) * T(kUnit<Format>);
  if (!(first_order < T(0.25))) {
    return kInfinity<T>;
  }
  return first_order * (T(1) + T(2) * first_order + T(8) * kUnit<T>);
}

/// A closed interval. The operators round outward. An end that is not finite means "no bound".
template <class T>
struct Interval {
  T lower;
  T upper;

  static constexpr Interval point(T x) { return {x, x}; }
  [[nodiscard]] bool finite() const { return is_finite(lower) && is_finite(upper); }
  [[nodiscard]] T magnitude() const { return max(abs(lower), abs(upper)); }
  /// Any point near the middle; `radius_from` says how far the ends are from it.
  [[nodiscard]] T middle() const { return T(0.5) * lower + T(0.5) * upper; }
  [[nodiscard]] T radius_from(T center) const { return up(max(upper - center, center - lower)); }
  [[nodiscard]] Interval widened(T slack) const { return {down(lower - slack), up(upper + slack)}; }

  friend Interval operator-(Interval a) { return {-a.upper, -a.lower}; }
  friend Interval operator+(Interval a, Interval b) {
    return {down(a.lower + b.lower), up(a.upper + b.upper)};
  }
  friend Interval operator-(Interval a, Interval b) { return a + -b; }
  friend Interval operator*(Interval a, T b) {
    return b < 0 ? Interval{down(a.upper * b), up(a.lower * b)}
                 : Interval{down(a.lower * b), up(a.upper * b)};
  }
  friend Interval operator*(Interval a, Interval b) {
    if (!a.finite() || !b.finite()) {
      return {-kInfinity<T>, kInfinity<T>};
    }
    return hull(a * b.lower, a * b.upper);
  }
  /// The smallest interval that holds both.
  friend Interval hull(Interval a, Interval b) {
    return {min(a.lower, b.lower), max(a.upper, b.upper)};
  }
  /// What lies in both. A NaN end of `news` leaves that end of `known` as it is.
  friend Interval intersect(Interval news, Interval known) {
    return {max(news.lower, known.lower), min(news.upper, known.upper)};
  }
};

}  // namespace onnxverify::core
