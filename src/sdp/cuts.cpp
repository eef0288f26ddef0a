#include "sdp/cuts.h"

#include <algorithm>

namespace onnxverify::sdp {
namespace {

/// At least the most of slope * x - (root * (t - vertex))^2 for x in `piece`. With m the parabola's
/// middle in x, t - vertex is within the bend of x - m. Any tangent of the parabola gives a bound,
/// and this takes the one where the most is reached.
double most_on_piece(const Cut& cut, const Hinge& hinge, double center, Interval piece,
                     Interval slope) {
  using I = Interval;
  const I m = I::point(center) + I::point(cut.vertex);
  const I curvature = I::point(cut.root) * cut.root;
  const double free = slope.upper / (2 * curvature.upper);
  const double x =
      std::clamp(m.upper + std::copysign(hinge.bend, free) + free, piece.lower, piece.upper);
  const double contact = x - m.upper - std::clamp(x - m.upper, -hinge.bend, hinge.bend);
  const I pull = curvature * (2 * contact);
  return ((slope - pull) * piece + pull * m.widened(hinge.bend) + curvature * contact * contact)
      .upper;
}

}  // namespace

double constant_of(const Cut& cut, const Hinge& hinge, double center) {
  const Interval below =
      -(Interval::point(cut.weight) * hinge.slope) - Interval::point(cut.on_input);
  const Interval above = below + Interval::point(cut.weight);
  const double left = most_on_piece(cut, hinge, center, {hinge.range.lower, 0}, below);
  const double right = most_on_piece(cut, hinge, center, {0, hinge.range.upper}, above);
  return core::is_finite(left + right) ? std::max(left, right) : core::kInfinity<double>;
}

}  // namespace onnxverify::sdp
