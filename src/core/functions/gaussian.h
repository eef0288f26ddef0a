// The error function, and GELU, which is x times the normal distribution function.
#pragma once

#include "core/functions/rule.h"

namespace onnxverify::core {

/// erf(x) within 6u, from the Taylor series at the multiple c of 1/4 below abs(x).
///
/// erf(c + h) = erf(c) + erf'(c) * sum of t[n] * h / (n + 1), where t[n] is the term of degree n in
/// exp(-2ch - h^2). Differentiating that gives (n + 1) t[n + 1] = -2ch t[n] - 2h^2 t[n - 1]. Small
/// terms are added first, and those left out are under 0.2u.
template <class T>
T error_function(T x) {
  // erf(c) and erf'(c). From 6 on, erf is within 3e-17 of 1.
  static constexpr T kAnchors[24][2] = {{T(0.0), T(1.1283791670955126)},
                                        {T(0.27632639016823696), T(1.0600141293761143)},
                                        {T(0.5204998778130465), T(0.8787825789354448)},
                                        {T(0.7111556336535151), T(0.6429310691952074)},
                                        {T(0.8427007929497149), T(0.4151074974205947)},
                                        {T(0.9229001282564583), T(0.2365211224472908)},
                                        {T(0.9661051464753108), T(0.11893028922362937)},
                                        {T(0.9866716712191824), T(0.05277499593015037)},
                                        {T(0.9953222650189527), T(0.020666985354092053)},
                                        {T(0.9985372834133188), T(0.007142319022017983)},
                                        {T(0.999593047982555), T(0.0021782842303527095)},
                                        {T(0.9998993780778803), T(0.0005862772470937923)},
                                        {T(0.9999779095030014), T(0.00013925305194674786)},
                                        {T(0.9999956972205363), T(2.9189025383581702e-05)},
                                        {T(0.9999992569016276), T(5.399426777384783e-06)},
                                        {T(0.9999998862727434), T(8.814321912318039e-07)},
                                        {T(0.9999999845827421), T(1.2698234671866558e-07)},
                                        {T(0.9999999981494259), T(1.6143993719507412e-08)},
                                        {T(0.9999999998033839), T(1.81130589590869e-09)},
                                        {T(0.9999999999815149), T(1.7934357034341337e-10)},
                                        {T(0.9999999999984626), T(1.5670866531017336e-11)},
                                        {T(0.9999999999998869), T(1.2084074716006755e-12)},
                                        {T(0.9999999999999927), T(8.223316045262922e-14)},
                                        {T(0.9999999999999996), T(4.938485140964219e-15)}};
  if (!(abs(x) < T(6))) {
    return clamp(x, T(-1), T(1));
  }
  const auto index = static_cast<int>(T(4) * abs(x));
  const T c = T(0.25) * T(index);
  const T h = abs(x) - c;
  T previous = 0;
  T term = 1;
  T rest = 0;
#pragma GCC unroll 20
  for (int n = 1; n < (kIsFloat<T> ? 10 : 19); ++n) {
    const T next = (c * term + h * previous) * (h * (T(-2) / T(n)));
    previous = term;
    term = next;
    rest += term * (T(1) / T(n + 1));
  }
  const T size = kAnchors[index][0] + kAnchors[index][1] * (h + h * rest);
  return has_minus_sign(x) ? -size : size;
}

/// scale * exp(-square), for a square within u and a constant scale.
template <class T>
Interval<T> bell_bounds(T square, T scale) {
  const T bounded = min(square, T(100));  // Beyond it the value is only dust.
  const T value = scale * exponential(-bounded).value();
  const Interval<T> bounds = Interval<T>::point(value).widened((T(6) + bounded) * kUnit<T> * value);
  return {max(T(0), bounds.lower), bounds.upper};
}

struct Erf : Rule {
  static constexpr bool kIncreasing = true;

  static float value(const Activation& /*a*/, float x) { return error_function(x); }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {1, {0}, {Bend::Convex, Bend::Concave}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    return {around<6>(error_function(x)), bell_bounds(x * x, T(1.1283791670955126))};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {T(8) * kExecutedUnit<T>};
  }
};

struct Gelu : Rule {
  static constexpr bool kSmooth = true;

  static float value(const Activation& /*a*/, float x) { return x * distribution(x); }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {3,
            {T(-1.4142135623730951), T(-0.75179152469356446), T(1.4142135623730951)},
            {Bend::Concave, Bend::Convex, Bend::Convex, Bend::Concave}};
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    if (x < T(-13)) {
      return {{-kDust<T>, 0}, {-kDust<T>, 0}};
    }
    if (x > T(13)) {
      return {around<1>(x), around<1>(T(1))};
    }
    const Interval<T> gate = Interval<T>::point(distribution(x)).widened(T(5) * kUnit<T>);
    return {gate * x, gate + bell_bounds(T(0.5) * x * x, T(0.3989422804014327)) * x};
  }

  /// abs(x) / 2 times the error of Erf, of its argument and of the sum with 1.
  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> x) {
    return {T(1.2e-6), T(3.6e-7) * max(T(0), -x.lower)};
  }

  /// x * (1 + erf) may come before the halving.
  template <class T>
  static T intermediate(const Activation& /*a*/, Interval<T> x) {
    return T(2) * x.upper;
  }

 private:
  /// Within an absolute 5u: half of erf's 6u and its argument's u, and the sum.
  template <class T>
  static T distribution(T x) {
    return T(0.5) + T(0.5) * error_function(T(0.70710678118654752) * x);
  }
};

}  // namespace onnxverify::core
