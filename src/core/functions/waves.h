// Sin and Cos. The argument is reduced in fixed point, so its size costs no accuracy.
#pragma once

#include "core/functions/rule.h"

namespace onnxverify::core {

/// The fraction of whole * 2^exponent / (2 pi), in units of 2^-64 and up to 2 of them short.
/// The exponent is at most 128. Digits before the window of 96 would only add whole turns.
inline std::uint64_t turns(std::uint32_t whole, int exponent) {
  static constexpr std::uint32_t kInverseTwoPi[] = {0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770,
                                                    0x36D8A566, 0x4F10E410, 0x7F9458EA, 0xF7AEF158};
  const auto word = [](int index) { return index < 0 ? 0U : kInverseTwoPi[index]; };
  const int first = exponent >> 5;
  const int shift = exponent & 31;
  const auto product = [&](int offset) {
    const std::uint64_t pair =
        std::uint64_t{word(first + offset)} << 32U | word(first + offset + 1);
    return std::uint64_t{whole} * static_cast<std::uint32_t>(pair >> (32 - shift));
  };
  return (product(0) << 32U) + product(1) + (product(2) >> 32U);
}

/// angle + quarters * pi/2, with abs(angle) <= pi/4.
template <class T>
struct Phase {
  T angle;
  unsigned quarters;
};

/// For 0 <= x < 2^128. The angle is within 3u of its size, and 2^-59.
template <class T>
Phase<T> phase_of(T x) {
  if (x < T(0.78)) {
    return {x, 0};
  }
  const Decomposed<T> parts = decompose(x);
  const T leading = parts.mantissa * T(0x1p30);
  const auto high = static_cast<std::uint32_t>(leading);
  const auto low = static_cast<std::uint32_t>((leading - T(high)) * T(0x1p30));
  const std::uint64_t turn = turns(high, parts.exponent - 30) + turns(low, parts.exponent - 60);
  const auto quarters = static_cast<unsigned>((turn + (std::uint64_t{1} << 61U)) >> 62U);
  // The rest is read as a signed fraction of a quarter turn, in two parts of one sign.
  const std::uint64_t rest = turn << 2U;
  const bool negative = (rest >> 63U) != 0;
  const std::uint64_t size = negative ? 0 - rest : rest;
  const T fraction = T(static_cast<std::uint32_t>(size >> 40U)) +
                     (T(static_cast<std::uint32_t>(size >> 8U)) * T(0x1p-32) +
                      T(static_cast<std::uint32_t>(size & 0xFFU)) * T(0x1p-40));
  const T angle = fraction * T(1.5707963267948966 * 0x1p-24);
  return {negative ? -angle : angle, quarters};
}

/// sin(x + quarters * pi/2) for abs(x) < 2^128, within an absolute 4u.
template <class T>
T shifted_sine(T x, unsigned quarters) {
  static constexpr T kSine[] = {
      T(-1. / 6),        T(1. / 120),        T(-1. / 5040),          T(1. / 362880),
      T(-1. / 39916800), T(1. / 6227020800), T(-1. / 1307674368000), T(1. / 355687428096000)};
  static constexpr T kCosine[] = {
      T(-1. / 2),       T(1. / 24),        T(-1. / 720),         T(1. / 40320),
      T(-1. / 3628800), T(1. / 479001600), T(-1. / 87178291200), T(1. / 20922789888000)};
  constexpr std::size_t kTerms = kIsFloat<T> ? 5 : 8;
  const Phase<T> phase = phase_of(abs(x));
  const T angle = x < 0 ? -phase.angle : phase.angle;
  const unsigned quadrant = x < 0 ? quarters - phase.quarters : quarters + phase.quarters;
  const T square = angle * angle;
  const T size = quadrant % 2 == 0 ? angle + angle * square * polynomial<kTerms>(kSine, square)
                                   : T(1) + square * polynomial<kTerms>(kCosine, square);
  return quadrant % 4 < 2 ? size : -size;
}

/// sin(x + Quarters * pi/2). Its knots are the multiples of pi/2.
template <unsigned Quarters>
struct Wave : Rule {
  static constexpr bool kSmooth = true;

  static float value(const Activation& /*a*/, float x) {
    return is_finite(x) ? shifted_sine(x, Quarters) : std::numeric_limits<float>::quiet_NaN();
  }

  /// An interval with four knots holds a crest and a trough, and nothing is lost by a band.
  template <class T>
  static Shape<T> shape(const Activation& /*a*/, Interval<T> x) {
    if (x.magnitude() > kFarthest<T>) {
      return {0, {}, {Bend::Band}};
    }
    auto before = static_cast<int>(whole_below(x.lower * T(0.63661977236758134))) - 1;
    for (int step = 0; step < 2 && knot<T>(before + 1) <= x.lower; ++step) {
      ++before;
    }
    if (knot<T>(before + kMostPieces) < x.upper) {
      return {0, {}, {Bend::Band}};
    }
    // A knot is off by d < 2u abs(x), so the crest is within d^2 / 2 of the value there.
    Shape<T> shape{kMostPieces - 1, {}, {}, drift(x.magnitude())};
    for (int piece = 0; piece < kMostPieces; ++piece) {
      const unsigned quadrant = static_cast<unsigned>(before + piece) + Quarters;
      shape.bends[piece] = quadrant % 4 < 2 ? Bend::Concave : Bend::Convex;
      if (piece > 0) {
        shape.knots[piece - 1] = knot<T>(before + piece);
      }
    }
    return shape;
  }

  template <class T>
  static Sample<T> sample(const Activation& /*a*/, int /*piece*/, T x) {
    constexpr T kError = T(4) * kUnit<T>;
    return {Interval<T>::point(shifted_sine(x, Quarters)).widened(kError),
            Interval<T>::point(shifted_sine(x, Quarters + 1)).widened(kError + drift(x))};
  }

  template <class T>
  static Sample<T> band() {
    return {{-1, 1}, {-1, 1}};
  }

  template <class T>
  static Tolerance<T> tolerance(const Activation& /*a*/, Interval<T> /*x*/) {
    return {0, T(4e-7)};
  }

 private:
  template <class T>
  static constexpr T kFarthest = T(kIsFloat<T> ? 0x1p18 : 0x1p30);

  template <class T>
  static T knot(int index) {
    return T(index) * T(1.5707963267948966);
  }

  /// At least d^2 for the rounding d of any knot next to x.
  template <class T>
  static T drift(T x) {
    const T distance = T(3) * kUnit<T> * (abs(x) + T(2));
    return distance * distance;
  }
};

using Sin = Wave<0>;
using Cos = Wave<1>;

}  // namespace onnxverify::core
