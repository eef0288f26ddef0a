// Exp and Log, and the rectifiers that are made from them.
#pragma once

#include "core/elementary.h"
#include "core/functions/rule.h"

namespace onnxverify::core {

struct Exp : Rule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) { return exp_value(x); }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {0, {}, {Bend::Convex}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    const Interval<T> value = exp_bounds(x);
    return {value, value};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {T(4.1e-7)};
  }
};

struct Log : Rule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) { return log_value(x); }

  template <class T>
  static bool covers(const Activation& /*a*/, Interval<T> x) {
    return x.lower > 0;
  }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {0, {}, {Bend::Concave}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    return {log_bounds(x), around<1>(T(1) / x)};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {T(1.7e-6)};
  }
};

struct Elu : Rule {
  static float value(const Activation& a, float x) {
    return a.second * (x < 0 ? a.first * exponential(x).value_minus_one() : x);
  }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> /*x*/) {
    return {1, {0}, {mirrored_if(a.first * a.second < 0, Bend::Convex), Bend::Straight}};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int piece, T x) {
    if (piece == 1) {
      return proportional_sample(T(a.second), x);
    }
    const T scale = T(a.first) * T(a.second);
    const Exponential<T> power = exponential(x);
    return {around<6>(scale * power.value_minus_one()), around<4>(power.value()) * scale};
  }

  /// exp(x) - 1 keeps the whole error of exp(x), and a * exp(x) - a one rounding more. The branch
  /// that is not taken may overflow, but nothing reads it.
  template <class T>
  static Tolerance<T> tolerance(const Activation& a, Interval<T> x) {
    if (x.lower > 0) {
      return {a.second == 1 ? T(0) : T(4) * kExecutedUnit<T>};
    }
    return {T(4) * kExecutedUnit<T>, T(4.8e-7) * abs(T(a.first) * T(a.second))};
  }
};

struct Softplus : Rule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) {
    return from_decay(x, exponential(-abs(x)).value());
  }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> x) {
    return Exp::shape(a, x);
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    const T decay = exponential(-abs(x)).value();
    return {around<12>(from_decay(x, decay)), around<7>((x < 0 ? decay : T(1)) / (T(1) + decay))};
  }

  /// In log(1 + exp(x)), the errors of Exp and of the sum become absolute.
  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {T(1.8e-6), T(4.8e-7), true};
  }

  template <class T>
  static T intermediate(const Activation& /*a*/, Interval<T> x) {
    return x.upper > T(88.7) ? kInfinity<T> : T(0);
  }

 private:
  /// max(x, 0) + log(1 + decay) for decay = exp(-abs(x)), within 12u. The second term restores, to
  /// first order, what the rounding of the sum took from `decay`.
  template <class T>
  static T from_decay(T x, T decay) {
    const T sum = T(1) + decay;
    return max(T(0), x) + (logarithm(sum) + (decay - (sum - T(1))) / sum);
  }
};

}  // namespace onnxverify::core
