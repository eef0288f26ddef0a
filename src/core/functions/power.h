// Powers of x.
#pragma once

#include "core/elementary.h"
#include "core/functions/rule.h"

namespace onnxverify::core {

/// What the correctly rounded operations share: the table allows them 2 ulps.
struct RoundedRule : Rule {
  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {T(4) * kExecutedUnit<T>};
  }
};

struct Square : RoundedRule {
  static float value(const Activation& /*a*/, float x) { return x * x; }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {1, {0}, {Bend::Convex, Bend::Convex}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    return {around<1>(x * x), Interval<T>::point(T(2) * x)};
  }
};

struct Sqrt : RoundedRule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) { return sqrt_value(x); }

  template <class T>
  static bool covers(const Activation& /*a*/, Interval<T> x) {
    return x.lower >= 0;
  }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {0, {}, {Bend::Concave}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    if (x == 0) {
      return {{0, 0}, Interval<T>::point(kInfinity<T>)};
    }
    const Interval<T> root = sqrt_bounds(x);
    return {root, {down(T(0.5) / root.upper), up(T(0.5) / root.lower)}};
  }
};

struct Reciprocal : RoundedRule {
  static float value(const Activation& /*a*/, float x) { return 1 / x; }

  template <class T>
  static bool covers(const Activation& /*a*/, Interval<T> x) {
    return x.lower > 0 || x.upper < 0;
  }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {1, {0}, {Bend::Concave, Bend::Convex}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    const T inverse = T(1) / x;
    return {around<1>(inverse), -around<3>(inverse * inverse)};
  }
};

struct Pow : Rule {
  /// The error grows with the exponent, and the counts below leave out its square.
  static constexpr float kLargestExponent = 1024;

  static float value(const Activation& a, float x) { return power(x, a.first); }

  template <class T>
  static bool covers(const Activation& a, Interval<T> x) {
    if (!is_ordinary(a.first) || abs(a.first) > kLargestExponent) {
      return false;
    }
    if (is_whole(a.first)) {
      return a.first >= 0 || Reciprocal::covers(a, x);
    }
    return a.first > 0 ? x.lower >= 0 : x.lower > 0;
  }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> /*x*/) {
    if (a.first == 0 || a.first == 1) {
      return {0, {}, {Bend::Straight}};
    }
    return {1,
            {0},
            {mirrored_if(!is_whole(0.5F * a.first), Bend::Convex),
             mirrored_if(a.first > 0 && a.first < 1, Bend::Convex)}};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int /*piece*/, T x) {
    if (a.first == 0 || a.first == 1) {
      return a.first == 0 ? constant_sample(T(1)) : identity_sample(x);
    }
    if (x == 0) {
      return {{0, 0}, Interval<T>::point(a.first < 1 ? kInfinity<T> : T(0))};
    }
    const Interval<T> value = power_bounds(x, a.first);
    if (a.first >= 0.5F || is_whole(a.first)) {  // Then a - 1 is exact.
      return {value, power_bounds(x, a.first - 1) * T(a.first)};
    }
    return {value, value * around<1>(T(1) / x) * T(a.first)};
  }

  /// 5.2 ulps, and the roundings of a chain of products.
  template <class T>
  static Tolerance<T> tolerance(const Activation& a, Interval<T> /*x*/) {
    return {(T(11) + T(2) * abs(T(a.first))) * kExecutedUnit<T>};
  }

  /// 1 / x^n is infinite once x^n underflows, which is at a quarter of the largest float.
  template <class T>
  static T intermediate(const Activation& a, Interval<T> x) {
    return a.first < 0 ? T(8) * abs(power(min(abs(x.lower), abs(x.upper)), a.first)) : T(0);
  }

 private:
  static bool is_whole(float exponent) { return nearest_whole(exponent) == exponent; }

  /// By squaring, within 2 abs(exponent) u.
  template <class T>
  static T whole_power(T x, float exponent) {
    T base = exponent < 0 ? T(1) / x : x;
    T result = 1;
    for (auto n = static_cast<std::uint32_t>(min(abs(exponent), 0x1p30F)); n != 0; n /= 2) {
      result *= n % 2 != 0 ? base : T(1);
      base *= base;
    }
    return result;
  }

  /// For x = m * 2^e it is 2^n * exp(f ln 2 + a log m), where n + f = a * e is found from two exact
  /// products. The argument is within (1.4 + 3.2 abs(a)) u, however large e is.
  template <class T>
  static T fractional_power(T x, float exponent) {
    const Decomposed<T> parts = decompose_around_one(x);
    const auto high = from_bits<float>(to_bits(exponent) & 0xFFFFF000U);
    const T product = T(high) * T(parts.exponent);
    const T whole = nearest_whole(product);
    const T fraction = (product - whole) + T(exponent - high) * T(parts.exponent);
    const T argument =
        fraction * T(0.69314718055994531) + T(exponent) * log_near_one(parts.mantissa);
    Exponential<T> result = reduced_exponential(clamp(argument, T(-2800), T(2800)));
    result.exponent += static_cast<int>(whole);
    return result.value();
  }

  template <class T>
  static T power(T x, float exponent) {
    if (is_whole(exponent)) {
      return whole_power(x, exponent);
    }
    if (x == 0 || x == kInfinity<T>) {
      return (x == 0) == (exponent > 0) ? T(0) : kInfinity<T>;
    }
    return x > 0 && is_finite(exponent) ? fractional_power(x, exponent)
                                        : std::numeric_limits<T>::quiet_NaN();
  }

  template <class T>
  static Interval<T> power_bounds(T x, float exponent) {
    const T value = power(x, exponent);
    const T error = (T(5) + T(4) * abs(T(exponent))) * kUnit<T> * abs(value);
    const Interval<T> sizes{max(T(0), down(abs(value) - error)), up(abs(value) + error)};
    return has_minus_sign(value) ? -sizes : sizes;
  }
};

}  // namespace onnxverify::core
