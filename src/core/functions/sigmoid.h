// The logistic function s(x) = 1 / (1 + exp(-x)), and the functions that are made from it.
#pragma once

#include "core/functions/rule.h"

namespace onnxverify::core {

/// s(x) within 7u and s'(x) within 12u: 3u for exp, and 3.5u for each use of the quotient.
template <class T>
struct Logistic {
  T value;
  T slope;

  explicit Logistic(T x) {
    const T decay = exponential(-abs(x)).value();
    const T larger = T(1) / (T(1) + decay);
    const T smaller = decay * larger;
    value = x < 0 ? smaller : larger;
    slope = smaller * larger;
  }
};

struct Sigmoid : Rule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) { return Logistic(x).value; }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {1, {0}, {Bend::Convex, Bend::Concave}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    if (x == 0) {
      return {Interval<T>::point(T(0.5)), Interval<T>::point(T(0.25))};
    }
    const Logistic<T> s(x);
    return {around<7>(s.value), around<12>(s.slope)};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {0, T(7.2e-7)};
  }

  /// Where the tangent through the point at `end` touches, across the inflection. A least-squares
  /// fit, within 2e-5 up to 64; like any proposal, its error costs tightness and never soundness.
  template <class T>
  static T contact(T end) {
    static constexpr T kAbove[] = {T(0.5), T(0.0945340682), T(0.0217842743), T(7.52975576e-5),
                                   T(-2.82705478e-6)};
    static constexpr T kBelow[] = {T(1),
                                   T(0.189168078),
                                   T(0.0681046537),
                                   T(0.00554811384),
                                   T(-1.43064403e-5),
                                   T(-4.38512597e-7)};
    const T distance = abs(end);
    if (distance <= T(64)) {
      return -end * polynomial<5>(kAbove, distance) / polynomial<6>(kBelow, distance);
    }
    // Far out, the contact t solves exp(t) = distance + t - 1.
    const T far = min(distance, kLargest<T>);
    const T t = logarithm(far + logarithm(far + T(3)) - T(1));
    return end < 0 ? t : -t;
  }
};

/// tanh(x) = 2 s(2x) - 1.
struct Tanh : Rule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) {
    return from_decay(x, exponential(-2 * abs(x)));
  }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> x) {
    return Sigmoid::shape(a, x);
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    if (x == 0) {
      return identity_sample(T(0));
    }
    const Exponential<T> decay = exponential(T(-2) * abs(x));
    const T sum = T(1) + decay.value();
    return {around<10>(from_decay(x, decay)), around<10>(T(4) * decay.value() / (sum * sum))};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {T(2e-6)};
  }

  template <class T>
  static T contact(T end) {
    return T(0.5) * Sigmoid::contact(T(2) * end);
  }

 private:
  /// Within 10u: the quotient at most doubles the 4u of exp(-2 abs(x)) - 1.
  template <class T>
  static T from_decay(T x, Exponential<T> decay) {
    const T drop = decay.value_minus_one();
    const T size = abs(drop) / (T(2) + drop);
    return has_minus_sign(x) ? -size : size;
  }
};

/// A sample of x * s(z), given z and w = x * dz/dx within `roundings` * u. An error of e * z in
/// the argument moves s(z) by at most e * max(-z, 1) and s'(z) by e * abs(z), both relatively.
/// `cut` bounds abs(x * s(z)) and the slope for z < -80, where s(z) nears underflow.
template <class T>
Sample<T> gated_sample(T x, T z, T w, T roundings, T cut) {
  if (z < T(-80)) {
    return {{-cut, cut}, {-kDust<T>, kDust<T>}};
  }
  if (z > T(80)) {
    return {around<1>(x), around<1>(T(1))};
  }
  const Logistic<T> s(z);
  const T value_error = (T(9) + roundings * max(-z, T(1))) * kUnit<T> * s.value;
  const T bend = w * s.slope;
  const T bend_error = (T(15) + roundings * (abs(z) + T(1))) * kUnit<T> * abs(bend);
  return {Interval<T>::point(x * s.value).widened(abs(x) * value_error),
          Interval<T>::point(s.value + bend).widened(value_error + bend_error)};
}

struct Swish : Rule {
  static constexpr bool kSmooth = true;

  static float value(const Activation& a, float x) { return x * Logistic(a.first * x).value; }

  /// z s(z) has inflections at -2.399 and 2.399, and its least value at -1.278.
  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> /*x*/) {
    if (a.first == 0) {
      return {0, {}, {Bend::Straight}};
    }
    const T inflection = T(2.3993572805154677) / abs(T(a.first));
    const Bend inner = mirrored_if(a.first < 0, Bend::Convex);
    const Bend outer = mirrored_if(true, inner);
    return {3,
            {-inflection, T(-1.2784645427610738) / T(a.first), inflection},
            {outer, inner, inner, outer}};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int /*piece*/, T x) {
    if (a.first == 0) {
      return proportional_sample(T(0.5), x);
    }
    const T z = T(a.first) * x;
    return gated_sample(x, z, z, T(1), up(kDust<T> / abs(T(a.first))));
  }

  /// abs(x) times the error of Sigmoid and of its argument. Where a * x >= 0 that is relative,
  /// since the gate is at least a half.
  template <class T>
  static Tolerance<T> tolerance(const Activation& a, Interval<T> x) {
    const T tail = max(T(0), a.first < 0 ? x.upper : -x.lower);
    return {T(1.7e-6), T(7.8e-7) * tail};
  }

  template <class T>
  static T intermediate(const Activation& a, Interval<T> x) {
    return abs(T(a.first)) * x.magnitude();
  }
};

/// x/2 (1 + tanh(sqrt(2/pi) (x + 0.044715 x^3))), which is x s(z) for twice that argument.
struct GeluTanh : Rule {
  static constexpr bool kSmooth = true;

  static float value(const Activation& /*a*/, float x) {
    return x * Logistic(argument(x, 0.044715F)).value;
  }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {3,
            {T(-1.4185040087908284), T(-0.75246142207101626), T(1.4185040087908284)},
            {Bend::Concave, Bend::Convex, Bend::Convex, Bend::Concave}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    return gated_sample(x, argument(x, T(0.044715)), argument(x, T(0.134145)), T(7), kDust<T>);
  }

  /// abs(x) / 2 times the error of Tanh and of its argument, which may use Pow.
  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> x) {
    return {T(3e-6), T(1.4e-6) * max(T(0), -x.lower)};
  }

  template <class T>
  static T intermediate(const Activation& /*a*/, Interval<T> x) {
    return x.magnitude() * x.magnitude() * x.magnitude();
  }

 private:
  template <class T>
  static T argument(T x, T cubic) {
    return T(1.5957691216057308) * x * (T(1) + cubic * x * x);
  }
};

}  // namespace onnxverify::core
