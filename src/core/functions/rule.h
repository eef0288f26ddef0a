// What a function tells the shared code about itself. A rule is a struct of static members that
// derives from Rule, hides the defaults that do not fit, and adds:
//
//   float value(a, x)            the evaluator's result
//   Shape<T> shape(a, x)         where its pieces meet, and how each one bends
//   Sample<T> sample(a, piece, x)  the value and slope of that piece's formula
//
// `a` is the Activation. Intervals arrive finite, inside the domain and without subnormal ends.
#pragma once

#include "core/activation.h"
#include "core/functions/series.h"

namespace onnxverify::core {

enum class Bend : std::int8_t {
  Concave = -1,
  Straight = 0,
  Convex = 1,
  Band = 2,  ///< Nothing is known but that each sample holds on the whole piece.
};

constexpr Bend mirrored_if(bool mirror, Bend bend) {
  return mirror ? static_cast<Bend>(-static_cast<int>(bend)) : bend;
}

inline constexpr int kMostPieces = 4;

/// Piece i runs from knot i - 1 to knot i. It is monotone and bends one way.
///
/// A knot at an extremum or an inflection may be irrational. Rounding it by d moves values by about
/// d^2 and slopes by about d^2, far less than the width of the samples there. Rounding a kink is a
/// first-order error, which the rule declares as `slack`.
template <class T>
struct Shape {
  int knot_count;
  T knots[kMostPieces - 1];
  Bend bends[kMostPieces];
  T slack = 0;  ///< How far the function may be from its pieces.
};

/// Enclosures at one point.
template <class T>
struct Sample {
  Interval<T> value;
  Interval<T> slope;
};

/// abs(executed - real) <= relative * abs(real) + absolute, apart from underflow. This is the table
/// of docs/functions.md.
template <class T>
struct Tolerance {
  T relative = 0;
  T absolute = 0;
  bool keeps_sign = false;  ///< Implied if `absolute` is 0.
};

/// The unit roundoff of an execution.
template <class T>
inline constexpr T kExecutedUnit = T(kUnit<float>);

/// Whether products and quotients of two such parameters stay far from underflow and overflow.
inline bool is_ordinary(float parameter) {
  return is_zero(parameter) || (abs(parameter) >= 0x1p-60F && abs(parameter) <= 0x1p60F);
}

struct Rule {
  /// Whether `sample` ignores the piece, so that neighbours can share the one at their knot.
  static constexpr bool kSmooth = false;

  /// Whether the function is smooth and rises with x, so that two samples give its range.
  static constexpr bool kIncreasing = false;

  /// Whether the rule can bound the function on all of x.
  template <class T>
  static bool covers(const Activation& a, Interval<T> /*x*/) {
    return is_ordinary(a.first) && is_ordinary(a.second);
  }

  /// The default is an exact function.
  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {};
  }

  /// The largest magnitude that an execution meets on the way to its result.
  template <class T>
  static T intermediate(const Activation& /*a*/, Interval<T> /*x*/) {
    return 0;
  }
};

template <class T>
Sample<T> constant_sample(T value) {
  return {{value, value}, {0, 0}};
}

template <class T>
Sample<T> identity_sample(T x) {
  return {{x, x}, {1, 1}};
}

/// A sample of slope * x.
template <class T>
Sample<T> proportional_sample(T slope, T x) {
  if (slope == 0 || x == 0 || abs(slope) == 1) {
    return {Interval<T>::point(slope * x), {slope, slope}};
  }
  return {around<1>(slope * x), {slope, slope}};
}

}  // namespace onnxverify::core
