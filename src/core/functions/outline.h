// Lines below a function, from the pieces on which it is convex or concave. Lines above f are the
// negatives of lines below -f.
//
// Only `intercept` is part of a proof. Any slope is valid, so the rest may estimate freely.
#pragma once

#include "core/functions/rule.h"

namespace onnxverify::core {

/// A sample and where it was taken.
template <class T>
struct Point {
  T x;
  Sample<T> sample;

  [[nodiscard]] T height() const { return sample.value.lower; }
  [[nodiscard]] T slope() const { return sample.slope.middle(); }
  friend Point operator-(const Point& p) { return {p.x, {-p.sample.value, -p.sample.slope}}; }

  /// At most f(x) - slope * x.
  [[nodiscard]] T offset(T line_slope) const {
    if (line_slope == 0) {
      return height();
    }
    if (abs(line_slope) == 1 && height() == line_slope * x) {
      return 0;
    }
    const T result = down(height() - up(line_slope * x));
    return is_finite(result) ? result : -kInfinity<T>;
  }
};

template <class T>
struct Piece {
  Point<T> left;
  Point<T> right;
  Bend bend;
  std::uint8_t index;  ///< In the rule's Shape.
};

/// The slope between two points, without overflow in their differences.
template <class T>
T secant(const Point<T>& a, const Point<T>& b) {
  return (T(0.5) * b.height() - T(0.5) * a.height()) / (T(0.5) * b.x - T(0.5) * a.x);
}

/// A point that halves [lower, upper]: by value, or by exponent where the ends differ widely.
template <class T>
T halfway(T lower, T upper) {
  if (lower < 0 && upper > 0) {
    return 0;
  }
  const T far = max(abs(lower), abs(upper));
  const T near = max(min(abs(lower), abs(upper)), min(T(1), far * T(0x1p-6)));
  if (far < T(16) * near) {
    return T(0.5) * lower + T(0.5) * upper;
  }
  const T size = from_bits<T>(to_bits(far) / 2 + to_bits(near) / 2);
  return upper > 0 ? size : -size;
}

/// A function on an interval. `Sampler` gives Sample<T> for a piece's index and a point.
template <class T, class Sampler>
class Outline {
 public:
  explicit Outline(Sampler sampler) : sampler_(sampler) {}

  /// Takes the pieces of `shape` that meet x. Where `smooth`, neighbours share their sample.
  void trace(const Shape<T>& shape, Interval<T> x, bool smooth) {
    for (int index = 0; index <= shape.knot_count; ++index) {
      const T start = count_ == 0 ? x.lower : last().x;
      const T end = index == shape.knot_count ? x.upper : min(shape.knots[index], x.upper);
      if (end > start || end == x.upper) {
        const Point<T> left = smooth && count_ > 0 ? last() : at(index, start);
        add({left, at(index, end), shape.bends[index], static_cast<std::uint8_t>(index)});
      }
      if (end == x.upper) {
        return;
      }
    }
  }

  void add(const Piece<T>& piece) { pieces_[count_++] = piece; }
  void clear() { count_ = 0; }

  /// Turns f into -f.
  void negate() {
    negated_ = !negated_;
    for (int i = 0; i < count_; ++i) {
      Piece<T>& piece = pieces_[i];
      piece.left = -piece.left;
      piece.right = -piece.right;
      piece.bend = mirrored_if(piece.bend != Bend::Band, piece.bend);
    }
  }

  [[nodiscard]] bool negated() const { return negated_; }
  [[nodiscard]] const Piece<T>* begin() const { return pieces_; }
  [[nodiscard]] const Piece<T>* end() const { return pieces_ + count_; }
  [[nodiscard]] const Point<T>& first() const { return pieces_[0].left; }
  [[nodiscard]] const Point<T>& last() const { return pieces_[count_ - 1].right; }

  /// At most the least f(x) - slope * x.
  [[nodiscard]] T intercept(T slope) const { return support(slope, nullptr).intercept; }

  /// The line that touches the convex hull at x. At the middle, it leaves the least area.
  [[nodiscard]] Line<T> hull_line(T x) const {
    const Piece<T>& piece = piece_at(x);
    if (piece.bend != Bend::Concave || first().x == last().x) {
      const Tangent touch{&piece, piece.bend == Bend::Convex ? at(piece.index, x) : piece.left};
      const T slope = touch.slope();
      const Support found = support(slope, &touch);
      if (touch.point.offset(slope) <= found.offset + noise(touch.point, slope)) {
        return {slope, found.intercept};
      }
    }
    return bridge(x);
  }

  /// For a function with one inflection: the tangent at `contact`, or the chord if that is outside.
  [[nodiscard]] Line<T> line_through(T contact) const {
    if (contact <= first().x || contact >= last().x) {
      const T slope = usable(secant(first(), last()));
      return {slope, intercept(slope)};
    }
    const Piece<T>& piece = piece_at(contact);
    const Tangent touch{&piece, at(piece.index, contact)};
    return {touch.slope(), support(touch.slope(), &touch).intercept};
  }

 private:
  /// A point of one piece. At a kink it says nothing of the neighbour's tangents.
  struct Tangent {
    const Piece<T>* piece;
    Point<T> point;

    /// The end of the slope's enclosure that loses nothing on the longer side of the piece.
    [[nodiscard]] T slope() const {
      const bool longer_right = piece->right.x - point.x > point.x - piece->left.x;
      const Interval<T> slopes = point.sample.slope;
      return piece->bend == Bend::Convex ? usable(longer_right ? slopes.lower : slopes.upper)
                                         : usable(slopes.middle());
    }
  };

  /// Zero in place of a slope that is dust or not finite.
  static T usable(T slope) {
    return is_finite(slope) && abs(slope) > T(2) * kDust<T> ? slope : T(0);
  }

  /// What is known of the least f(x) - slope * x.
  struct Support {
    T intercept = kInfinity<T>;  ///< A bound on it.
    T offset = kInfinity<T>;     ///< The least value seen,
    T x = 0;                     ///< where that was,
    T height = 0;                ///< and f there.

    T see(const Point<T>& point, T slope) {
      const T here = point.offset(slope);
      if (here < offset) {
        offset = here;
        x = point.x;
        height = point.height();
      }
      return here;
    }
  };

  static constexpr int kMostSearchSteps = 40;
  static constexpr int kMostExchanges = 8;

  [[nodiscard]] Point<T> at(int index, T x) const {
    const Point<T> point{x, sampler_(index, x)};
    return negated_ ? -point : point;
  }

  [[nodiscard]] const Piece<T>& piece_at(T x) const {
    int i = 0;
    while (i + 1 < count_ && pieces_[i].right.x <= x) {
      ++i;
    }
    return pieces_[i];
  }

  /// The differences in offset that rounding alone explains.
  static T noise(const Point<T>& point, T slope) {
    return T(16) * kUnit<T> * (abs(point.height()) + abs(slope * point.x)) + T(4) * kDust<T>;
  }

  /// On a piece that is not convex, f(x) - slope * x is least at an end. `hint` is a point whose
  /// tangent has this slope, if one is known.
  [[nodiscard]] Support support(T slope, const Tangent* hint) const {
    Support found;
    for (const Piece<T>& piece : *this) {
      T least = 0;
      if (piece.bend != Bend::Convex) {
        least = found.see(piece.left, slope);
        least = min(least, found.see(piece.right, slope));
      } else if (piece.left.sample.slope.lower >= slope) {
        least = found.see(piece.left, slope);
      } else if (piece.right.sample.slope.upper <= slope) {
        least = found.see(piece.right, slope);
      } else if (hint != nullptr && hint->piece == &piece) {
        const T offset = found.see(hint->point, slope);
        least = tangent_bound(hint->point, offset, slope, {piece.left.x, piece.right.x});
      } else {
        least = search(piece, slope, found);
      }
      found.intercept = min(found.intercept, least);
    }
    return found;
  }

  /// A convex function lies above its tangent, so on x its offset can fall below the one at `point`
  /// only by the difference in slope times the distance.
  static T tangent_bound(const Point<T>& point, T offset, T slope, Interval<T> x) {
    const Interval<T> tangent = point.sample.slope;
    if (!tangent.finite()) {
      return -kInfinity<T>;
    }
    const auto fall = [](T steeper, T flatter, T distance) {
      const T difference = steeper - flatter + kLeastNormal<T>;  // Even if it is flushed.
      return steeper > flatter ? up<5>(difference * (distance + kLeastNormal<T>)) : T(0);
    };
    const T loss = max(fall(tangent.upper, slope, point.x - x.lower),
                       fall(slope, tangent.lower, x.upper - point.x));
    const T bound = down(offset - loss);
    return is_finite(bound) ? bound : -kInfinity<T>;
  }

  /// Looks for the point of a convex piece whose tangent has this slope, by secant steps on the
  /// derivative and by halving where those stall. Every point tried gives a bound, and `bracket`
  /// shrinks only where the sign of the difference in slope is certain.
  T search(const Piece<T>& piece, T slope, Support& found) const {
    Interval<T> bracket{piece.left.x, piece.right.x};
    const T left = found.see(piece.left, slope);
    const T right = found.see(piece.right, slope);
    T bound = max(tangent_bound(piece.left, left, slope, bracket),
                  tangent_bound(piece.right, right, slope, bracket));
    T previous_x = piece.left.x;
    T previous_miss = piece.left.slope() - slope;
    T x = piece.right.x;
    T miss = piece.right.slope() - slope;
    for (int step = 0; step < kMostSearchSteps; ++step) {
      T next = x - miss * ((x - previous_x) / (miss - previous_miss));
      const bool stalled = step > 0 && !(abs(miss) < T(0.5) * abs(previous_miss));
      if (stalled || !(next > bracket.lower && next < bracket.upper)) {
        next = clamp(halfway(bracket.lower, bracket.upper), bracket.lower, bracket.upper);
      }
      const Point<T> point = at(piece.index, next);
      const T offset = found.see(point, slope);
      const bool rising = point.sample.slope.lower >= slope;
      const bool falling = point.sample.slope.upper <= slope;
      bracket = {falling ? next : bracket.lower, rising ? next : bracket.upper};
      bound = max(bound, tangent_bound(point, offset, slope, bracket));
      const T good_enough = T(0x1p-12) * (min(left, right) - offset) + noise(point, slope);
      if (offset - bound <= good_enough || (!rising && !falling && point.sample.slope.finite())) {
        break;
      }
      previous_x = x;
      previous_miss = miss;
      x = next;
      miss = point.slope() - slope;
    }
    return bound;
  }

  /// The edge of the convex hull that passes over x. Starting from the chord, the point farthest
  /// below the line replaces the line's end on its own side of x.
  [[nodiscard]] Line<T> bridge(T x) const {
    Point<T> left = first();
    Point<T> right = last();
    Line<T> line{0, -kInfinity<T>};
    for (int step = 0; step < kMostExchanges; ++step) {
      const T slope = usable(secant(left, right));
      const Support found = support(slope, nullptr);
      const T gap = min(left.offset(slope), right.offset(slope)) - found.offset;
      line = {slope, found.intercept};
      if (!(gap > max(noise(left, slope), noise(right, slope)))) {
        break;
      }
      const bool on_left = found.x < x || (found.x == x && x < last().x && x > first().x);
      (on_left ? left : right) = Point<T>{found.x, constant_sample(found.height)};
    }
    return line;
  }

  Sampler sampler_;
  Piece<T> pieces_[kMostPieces];
  int count_ = 0;
  bool negated_ = false;
};

}  // namespace onnxverify::core
