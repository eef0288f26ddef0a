// Staircases. They never fall, and the corners of their steps lie on one line, so four points give
// the convex hull on each side. In place of `shape` and `sample` their rules state those corners.
#pragma once

#include "core/functions/piecewise.h"

namespace onnxverify::core {

/// A staircase seen from below, from its lowest level to its highest. From above, it is the
/// staircase -f(-x) seen from below.
template <class T>
struct Stairs {
  Interval<T> levels;
  T first_corner;  ///< From this x on it has left the lowest level.
  T last_corner;   ///< Past this x it is on the highest level.
  T last_level;    ///< The line from the first corner to (last_corner, last_level) is below it.
};

struct StairRule : Rule {
  template <class T>
  static bool covers(const Activation& /*a*/, Interval<T> /*x*/) {
    return true;
  }

  /// The slopes of the line that the steps follow.
  template <class T>
  static Interval<T> trend(const Activation& /*a*/, Interval<T> /*x*/) {
    return {0, 0};
  }

  /// How many steps an execution may be off.
  static constexpr int kPlay = 0;
};

/// Sign and Step: every jump is at zero.
template <int Lowest>
struct Jump : StairRule {
  template <class T>
  static T level(const Activation& /*a*/, T x, int /*shift*/ = 0) {
    if (x > 0) {
      return 1;
    }
    if (x < 0) {
      return Lowest;
    }
    return x == 0 || Lowest == 0 ? T(0) : x;
  }

  template <class T>
  static Stairs<T> stairs(Interval<T> levels, bool /*from_above*/, int /*play*/) {
    return {levels, 0, 0, levels.lower};
  }
};

using Sign = Jump<-1>;
using Step = Jump<0>;

/// Steps of one unit, perhaps clipped, where level k is left by x = k + lag.
template <class T>
Stairs<T> unit_stairs(Interval<T> levels, T lag) {
  if (levels.magnitude() < T(0.25) * kAllWhole<T>) {  // Then these sums are exact.
    const T below_top = -whole_below(-levels.upper) - T(1);
    const T first = -whole_below(-levels.lower);
    const T first_corner = first == levels.lower ? first + lag : up(levels.lower + lag);
    return {levels, first_corner, below_top + lag, max(below_top, levels.lower)};
  }
  return {levels, up(levels.lower + lag), up(levels.upper + lag), levels.upper};
}

struct Floor : StairRule {
  template <class T>
  static T level(const Activation& /*a*/, T x, int /*shift*/ = 0) {
    return whole_below(x);
  }

  template <class T>
  static Stairs<T> stairs(Interval<T> levels, bool from_above, int /*play*/) {
    return unit_stairs(levels, from_above ? T(0) : T(1));
  }

  template <class T>
  static Interval<T> trend(const Activation& /*a*/, Interval<T> /*x*/) {
    return {1, 1};
  }
};

struct Round : StairRule {
  template <class T>
  static bool covers(const Activation& a, Interval<T> x) {
    const auto is_subnormal = [](float limit) {
      return !is_zero(limit) && abs(limit) < kLeastNormal<float>;
    };
    return Clip::covers(a, x) && !is_subnormal(a.first) && !is_subnormal(a.second);
  }

  /// The level of an execution that is `shift` steps off, rounded away from the real one.
  template <class T>
  static T level(const Activation& a, T x, int shift = 0) {
    T whole = nearest_whole(x) + T(shift);
    if (shift != 0 && abs(whole) >= kAllWhole<T>) {
      whole = shift < 0 ? down(whole) : up(whole);
    }
    return clamp(whole, T(a.first), T(a.second));
  }

  template <class T>
  static Stairs<T> stairs(Interval<T> levels, bool /*from_above*/, int play) {
    return unit_stairs(levels, T(0.5) + T(play));
  }

  template <class T>
  static Interval<T> trend(const Activation& a, Interval<T> x) {
    const bool clipped = x.lower < T(a.first) || x.upper > T(a.second);
    return {clipped ? T(0) : T(1), T(1)};
  }
};

struct LooseRound : Round {
  static constexpr int kPlay = 1;
};

}  // namespace onnxverify::core
