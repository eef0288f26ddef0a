// Functions made of straight lines, and HardSwish, which has one parabola between two of them.
#pragma once

#include "core/functions/rule.h"

namespace onnxverify::core {

struct LeakyRelu : Rule {
  static float value(const Activation& a, float x) { return x < 0 ? a.first * x : x; }

  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> /*x*/) {
    return {1, {0}, {Bend::Straight, Bend::Straight}};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int piece, T x) {
    return proportional_sample(piece == 0 ? T(a.first) : T(1), x);
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> x) {
    return {x.lower < 0 ? kExecutedUnit<T> : T(0)};
  }
};

struct Abs : Rule {
  static float value(const Activation& /*a*/, float x) { return abs(x); }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> x) {
    return LeakyRelu::shape(a, x);
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int piece, T x) {
    return proportional_sample(piece == 0 ? T(-1) : T(1), x);
  }
};

struct Clip : Rule {
  static float value(const Activation& a, float x) { return clamp(x, a.first, a.second); }

  template <class T>
  static bool covers(const Activation& a, Interval<T> /*x*/) {
    return a.first < kInfinity<float> && a.second > -kInfinity<float>;
  }

  /// Rounds a subnormal limit outward, since an execution may read it as zero.
  template <class T>
  static Interval<T> range(const Activation& a, Interval<T> x) {
    return {clamp(x.lower, T(normal_below(a.first)), T(normal_below(a.second))),
            clamp(x.upper, T(normal_above(a.first)), T(normal_above(a.second)))};
  }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> /*x*/) {
    return {2, {limit<T>(a, 0), limit<T>(a, 2)}, {Bend::Straight, Bend::Straight, Bend::Straight}};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int piece, T x) {
    return piece == 1 ? identity_sample(x) : constant_sample(limit<T>(a, piece));
  }

 private:
  template <class T>
  static T limit(const Activation& a, int piece) {
    return T(normal_below(piece == 0 ? min(a.first, a.second) : a.second));
  }
};

struct HardSigmoid : Rule {
  static float value(const Activation& a, float x) {
    return clamp(a.first * x + a.second, 0.0F, 1.0F);
  }

  template <class T>
  static Interval<T> range(const Activation& a, Interval<T> x) {
    // Past 2^64 the ramp is saturated whatever b is, and the cut keeps infinity out of the sum.
    const auto product = [&a](T end) { return clamp(T(a.first) * end, T(-0x1p64), T(0x1p64)); };
    const T left = product(x.lower);
    const T right = product(x.upper);
    const Interval<T> ramp = Interval<T>{min(left, right), max(left, right)}.widened(0) +
                             Interval<T>::point(T(a.second));
    return {clamp(ramp.lower, T(0), T(1)), clamp(ramp.upper, T(0), T(1))};
  }

  /// Two roundings in a knot move the ramp by 2u (1 + abs(b)) at most.
  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> /*x*/) {
    if (a.first == 0) {
      return {0, {}, {Bend::Straight}};
    }
    const T zero = -T(a.second) / T(a.first);
    const T one = (T(1) - T(a.second)) / T(a.first);
    return {2,
            {min(zero, one), max(zero, one)},
            {Bend::Straight, Bend::Straight, Bend::Straight},
            T(3) * kUnit<T> * ramp_size<T>(a)};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int piece, T x) {
    if (a.first == 0) {
      return constant_sample(clamp(T(a.second), T(0), T(1)));
    }
    if (piece != 1) {
      return constant_sample((piece == 0) == (a.first > 0) ? T(0) : T(1));
    }
    const Sample<T> product = proportional_sample(T(a.first), x);
    return {product.value + Interval<T>::point(T(a.second)), product.slope};
  }

  /// Off saturation abs(a * x) <= 1 + abs(b). Clip(x + 3, 0, 6) / 6 has five roundings in all.
  template <class T>
  static Tolerance<T> tolerance(const Activation& a, Interval<T> /*x*/) {
    return {0, T(5) * kExecutedUnit<T> * ramp_size<T>(a), true};
  }

  template <class T>
  static T intermediate(const Activation& a, Interval<T> x) {
    return abs(T(a.first)) * x.magnitude();
  }

  template <class T>
  static T ramp_size(const Activation& a) {
    return T(1) + abs(T(a.second));
  }
};

/// The parabola between HardSigmoid's knots is cut at its vertex, into pieces 1 and 2.
struct HardSwish : Rule {
  static float value(const Activation& a, float x) { return x * HardSigmoid::value(a, x); }

  template <class T>
  static Shape<T> shape(const Activation& a, Interval<T> x) {
    const Shape<T> gate = HardSigmoid::shape(a, x);
    if (gate.knot_count == 0) {
      return gate;
    }
    const T vertex = clamp(T(-0.5) * T(a.second) / T(a.first), gate.knots[0], gate.knots[1]);
    const Bend bend = mirrored_if(a.first < 0, Bend::Convex);
    return {3,
            {gate.knots[0], vertex, gate.knots[1]},
            {Bend::Straight, bend, bend, Bend::Straight},
            gate.slack * reach(a, x)};
  }

  template <class T>
  static Sample<T> sample(const Activation& a, int piece, T x) {
    if (piece == 0 || piece == 3) {
      return proportional_sample(HardSigmoid::sample(a, piece, x).value.lower, x);
    }
    const Interval<T> gate = HardSigmoid::sample(a, 1, x).value;
    return {gate * x, gate + around<1>(T(a.first) * x)};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& a, Interval<T> x) {
    return {T(4) * kExecutedUnit<T>, HardSigmoid::tolerance(a, x).absolute * reach(a, x)};
  }

  /// x * Clip(x + 3, 0, 6) comes before the division by 6.
  template <class T>
  static T intermediate(const Activation& a, Interval<T> x) {
    const T scale = abs(T(a.first));
    return x.magnitude() * (scale == 0 ? T(1) : max(scale, T(1) / scale));
  }

 private:
  /// The largest abs(x) at which a rounded gate may still be unsaturated.
  template <class T>
  static T reach(const Activation& a, Interval<T> x) {
    if (a.first == 0) {
      return x.magnitude();
    }
    return min(x.magnitude(), T(1.001) * HardSigmoid::ramp_size<T>(a) / abs(T(a.first)));
  }
};

}  // namespace onnxverify::core
