// Ranges, lines and slopes of any function that has a rule, on one interval.
#pragma once

#include <type_traits>

#include "core/functions/outline.h"
#include "core/functions/table.h"

namespace onnxverify::core {

template <class R>
inline constexpr bool kIsStaircase = std::is_base_of_v<StairRule, R>;

template <class T>
inline constexpr Interval<T> kUnbounded{-kInfinity<T>, kInfinity<T>};

template <class T>
inline constexpr Lines<T> kNoLines{{0, -kInfinity<T>}, {0, kInfinity<T>}};

/// Samples any function through the table, so that one copy of Outline serves them all.
template <class T>
struct RuleSampler {
  const Activation* activation;

  Sample<T> operator()(int piece, T x) const {
    return with_rule(activation->function, Sample<T>{kUnbounded<T>, kUnbounded<T>},
                     [&]<class R>(R /*rule*/) {
                       if constexpr (kIsStaircase<R>) {
                         return constant_sample(R::level(*activation, x));
                       } else {
                         return R::sample(*activation, piece, x);
                       }
                     });
  }
};

template <class T>
class Bounder {
 public:
  /// An execution may read a subnormal input as zero, so zero joins any interval that has one.
  Bounder(const Activation& activation, Interval<T> x, Semantics semantics)
      : activation_(activation),
        executed_(semantics == Semantics::Float32),
        x_(with_normal_ends(x, least_normal())),
        outline_(RuleSampler<T>{&activation}) {
    covered_ = x_.finite() && x_.lower <= x_.upper &&
               visit(false, [&]<class R>(R /*rule*/) { return prepare<R>(); });
  }

  [[nodiscard]] Interval<T> range() {
    if (!covered_) {
      return kUnbounded<T>;
    }
    const Interval<T> real =
        visit(kUnbounded<T>, [&]<class R>(R /*rule*/) { return real_range<R>(); });
    const Interval<T> y = with_normal_ends(with_tolerance(real), least_normal());
    return y.finite() && !(executed_ && y.magnitude() > T(kLargest<float>)) ? y : kUnbounded<T>;
  }

  [[nodiscard]] Lines<T> lines() {
    const Lines<T> best = both_sides([this](bool from_above) { return best_line(from_above); });
    if (is_finite(best.lower.intercept) && is_finite(best.upper.intercept)) {
      return best;
    }
    const Interval<T> y = range();  // slope * x has overflowed.
    return {{0, y.lower}, {0, y.upper}};
  }

  [[nodiscard]] Lines<T> lines_with_slopes(T lower_slope, T upper_slope) {
    return both_sides([&](bool from_above) {
      const T slope = from_above ? -upper_slope : lower_slope;
      return Line<T>{slope, outline_.intercept(slope)};
    });
  }

  /// The hull's slopes rise from its left end to its right.
  [[nodiscard]] SlopeChoices<T> slope_choices() {
    Interval<T> choices[2] = {};
    for (int side = 0; covered_ && side < 2; ++side) {
      look(side == 1);
      const auto slope_near = [this](const Point<T>& end) {
        const T inside = T(0.999) * end.x + T(0.001) * x_.middle();
        return outline_.hull_line(end.sample.slope.finite() ? end.x : inside).slope;
      };
      choices[side] = hull(Interval<T>::point(slope_near(outline_.first())),
                           Interval<T>::point(slope_near(outline_.last())));
    }
    return {choices[0], -choices[1]};
  }

  [[nodiscard]] bool is_linear() {
    if (!covered_) {
      return false;
    }
    if (staircase_) {
      const Interval<T> y = range();
      return y.lower == y.upper;
    }
    if (visit(false, []<class R>(R /*rule*/) { return R::kIncreasing; })) {
      return x_.lower == x_.upper;
    }
    look(false);
    const Piece<T>* piece = outline_.begin();
    return x_.lower == x_.upper || (piece + 1 == outline_.end() && piece->bend == Bend::Straight);
  }

  [[nodiscard]] Sensitivity<T> sensitivity() {
    const Interval<T> y = range();
    if (!y.finite()) {
      return {kUnbounded<T>, kInfinity<T>};
    }
    if (staircase_) {
      return stair_sensitivity(y);
    }
    look(false);
    const Interval<T> slope = hull_of(&Sample<T>::slope);
    // Spelled out, the real function is itself only within the tolerance of the named one.
    const T error = (activation_.approximate ? T(2) : T(1)) * (largest_error(y) + slack_) + slack_;
    return {slope, up<3>(error + slope.magnitude() * T(kLeastNormal<float>))};
  }

 private:
  template <class Result, class Visit>
  [[nodiscard]] Result visit(Result missing, Visit visitor) const {
    return with_rule(activation_.function, missing, visitor);
  }

  [[nodiscard]] T least_normal() const {
    return executed_ ? T(kLeastNormal<float>) : kLeastNormal<T>;
  }

  template <class R>
  bool prepare() {
    if (!R::covers(activation_, x_)) {
      return false;
    }
    if (executed_ || activation_.approximate) {
      tolerance_ = R::tolerance(activation_, x_);
    }
    staircase_ = kIsStaircase<R>;
    if constexpr (kIsStaircase<R>) {
      play_ = executed_ ? R::kPlay : 0;
    }
    return !executed_ || R::intermediate(activation_, x_) < T(0.999) * T(kLargest<float>);
  }

  template <class R>
  Interval<T> real_range() {
    if constexpr (kIsStaircase<R>) {
      return {R::level(activation_, x_.lower, -play_), R::level(activation_, x_.upper, play_)};
    } else if constexpr (requires { R::range(activation_, x_); }) {
      return R::range(activation_, x_);
    } else if constexpr (R::kIncreasing) {
      return {R::sample(activation_, 0, x_.lower).value.lower,
              R::sample(activation_, 0, x_.upper).value.upper};
    } else {
      look(false);
      const Interval<T> y = hull_of(&Sample<T>::value);
      return slack_ == 0 ? y : y.widened(slack_);
    }
  }

  /// On each piece the value and the slope are monotone, so their extremes are at its ends.
  [[nodiscard]] Interval<T> hull_of(Interval<T> Sample<T>::*part) const {
    Interval<T> all = outline_.first().sample.*part;
    for (const Piece<T>& piece : outline_) {
      const Interval<T> left = piece.left.sample.*part;
      const Interval<T> right = piece.right.sample.*part;
      if (!left.finite() || !right.finite()) {
        return kUnbounded<T>;
      }
      all = hull(all, hull(left, right));
    }
    return all;
  }

  [[nodiscard]] bool exact() const { return tolerance_.relative == 0 && tolerance_.absolute == 0; }

  [[nodiscard]] T error_at(T size) const {
    return up<3>(tolerance_.relative * size + tolerance_.absolute);
  }

  [[nodiscard]] T largest_error(Interval<T> y) const {
    return exact() ? T(0) : error_at(y.magnitude());
  }

  /// y - relative * abs(y) rises with y, so each end needs only its own error.
  [[nodiscard]] Interval<T> with_tolerance(Interval<T> y) const {
    if (exact() || !y.finite()) {
      return y;
    }
    const bool keeps_sign = tolerance_.keeps_sign || tolerance_.absolute == 0;
    const T lower = down(y.lower - error_at(abs(y.lower)));
    const T upper = up(y.upper + error_at(abs(y.upper)));
    return {keeps_sign && y.lower >= 0 ? max(T(0), lower) : lower,
            tolerance_.absolute == 0 && y.upper <= 0 ? min(T(0), upper) : upper};
  }

  /// Makes the outline that of f, or of -f for lines above it.
  void look(bool from_above) {
    if (!traced_ || staircase_) {
      outline_.clear();
      traced_ = visit(false, [&]<class R>(R /*rule*/) {
        trace<R>(from_above);
        return true;
      });
    }
    if (!staircase_ && outline_.negated() != from_above) {
      outline_.negate();
    }
  }

  template <class R>
  void trace(bool from_above) {
    if constexpr (kIsStaircase<R>) {
      // The lowest execution bounds them all from below, and the highest from above.
      const int shift = from_above ? play_ : -play_;
      const Interval<T> levels{R::level(activation_, x_.lower, shift),
                               R::level(activation_, x_.upper, shift)};
      trace_stairs(R::stairs(from_above ? -levels : levels, from_above, play_), from_above);
    } else {
      const Shape<T> shape = R::shape(activation_, x_);
      slack_ = shape.slack;
      if constexpr (requires { R::template band<T>(); }) {
        if (shape.bends[0] == Bend::Band) {
          const Sample<T> band = R::template band<T>();
          outline_.add({{x_.lower, band}, {x_.upper, band}, Bend::Band, 0});
          return;
        }
      }
      outline_.trace(shape, x_, R::kSmooth || R::kIncreasing);
    }
  }

  /// Three straight pieces below the stairs. From above, they are mirrored back into -f(x).
  void trace_stairs(const Stairs<T>& stairs, bool from_above) {
    const Interval<T> x = from_above ? -x_ : x_;
    const T first = clamp(stairs.first_corner, x.lower, x.upper);
    const T last = clamp(stairs.last_corner, first, x.upper);
    // A last corner that was moved left goes down its line of slope 1, to a level it stays above.
    const T last_level = stairs.last_corner <= x.upper
                             ? stairs.last_level
                             : down(stairs.last_level - up(stairs.last_corner - x.upper));
    const T xs[4] = {x.lower, first, last, x.upper};
    const T ys[4] = {stairs.levels.lower, stairs.levels.lower, max(last_level, stairs.levels.lower),
                     stairs.levels.upper};
    const auto corner = [&](int i) {
      return Point<T>{from_above ? -xs[3 - i] : xs[i], constant_sample(ys[from_above ? 3 - i : i])};
    };
    for (int i = 0; i < 3; ++i) {
      Piece<T> piece{corner(i), corner(i + 1), Bend::Straight, 0};
      piece.left.sample.slope = Interval<T>::point(secant(piece.left, piece.right));
      outline_.add(piece);
    }
  }

  /// Where a line should touch. The middle leaves the least area. But a row that takes this line
  /// wants the function low, so where it runs one way the aim moves a little towards its low end.
  [[nodiscard]] T aim() const {
    constexpr T kLean = T(0.25);
    const T left = outline_.first().slope();
    const T right = outline_.last().slope();
    T lean = 0;
    if (!staircase_ && (min(left, right) >= 0 || max(left, right) <= 0)) {
      lean = outline_.first().height() < outline_.last().height() ? -kLean : kLean;
    }
    return clamp(x_.middle() + lean * (x_.upper - x_.middle()), x_.lower, x_.upper);
  }

  /// Across the inflection of Sigmoid and Tanh this is CROWN's tangent through the far end.
  [[nodiscard]] Line<T> best_line(bool from_above) const {
    if (x_.lower < 0 && x_.upper > 0) {
      const T contact = visit(kInfinity<T>, [&]<class R>(R /*rule*/) {
        if constexpr (requires { R::contact(T()); }) {
          return R::contact(from_above ? x_.lower : x_.upper);
        } else {
          return kInfinity<T>;
        }
      });
      if (is_finite(contact)) {
        // Past the contact the function is its own hull.
        return outline_.line_through(contact > 0 ? max(contact, aim()) : min(contact, aim()));
      }
    }
    return outline_.hull_line(aim());
  }

  /// `line_below` gives a line below the outline; this lowers it by what executions may add.
  template <class LineBelow>
  Lines<T> both_sides(LineBelow line_below) {
    if (!covered_) {
      return kNoLines<T>;
    }
    Line<T> sides[2];
    T error = 0;
    for (int side = 0; side < 2; ++side) {
      look(side == 1);
      if (side == 0) {
        error = slack_ + largest_error(tolerance_.relative == 0 ? Interval<T>{0, 0}
                                                                : hull_of(&Sample<T>::value));
      }
      sides[side] = lowered(line_below(side == 1), error);
    }
    return {sides[0], {T(0) - sides[1].slope, T(0) - sides[1].intercept}};
  }

  /// A subnormal input may give f(0), and a steep line makes that more than dust.
  [[nodiscard]] Line<T> lowered(Line<T> line, T error) const {
    if (abs(line.slope) > T(0x1p20) && x_.lower <= 0 && x_.upper >= 0) {
      error += abs(line.slope) * least_normal();
    }
    const T intercept = error == 0 ? line.intercept : down(line.intercept - up<2>(error));
    return {line.slope, is_finite(intercept) ? intercept : -kInfinity<T>};
  }

  /// Two points of a staircase are within one step of its trend, and within its range.
  [[nodiscard]] Sensitivity<T> stair_sensitivity(Interval<T> y) const {
    const Interval<T> trend = visit(kUnbounded<T>, [&]<class R>(R /*rule*/) {
      if constexpr (kIsStaircase<R>) {
        return R::trend(activation_, x_);
      } else {
        return kUnbounded<T>;
      }
    });
    const T height = y.lower == y.upper ? T(0) : up(y.upper - y.lower);
    const T step = up(T(1 + play_));
    return trend.upper == 0 || height <= step ? Sensitivity<T>{{0, 0}, height}
                                              : Sensitivity<T>{trend, step};
  }

  const Activation& activation_;
  bool executed_;
  bool covered_ = false;
  bool staircase_ = false;
  bool traced_ = false;
  int play_ = 0;
  Interval<T> x_;
  Tolerance<T> tolerance_;
  T slack_ = 0;
  Outline<T, RuleSampler<T>> outline_;
};

}  // namespace onnxverify::core
