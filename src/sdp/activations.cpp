#include "sdp/activations.h"

#include "core/functions/relu.h"

namespace onnxverify::sdp {
namespace {

/// A slope that suits both of the core's lines, and what the function adds to it.
struct Band {
  double slope;
  Interval intercept;
};

Band band_of(const core::Activation& activation, Interval x, core::Semantics semantics) {
  const core::Lines<double> own = core::relax(activation, x, semantics);
  const auto with_slope = [&](double slope) {
    const core::Lines<double> lines =
        core::relax_with_slopes(activation, x, semantics, slope, slope);
    return Band{
        slope, Interval{lines.lower.intercept, lines.upper.intercept}.widened(core::kDust<double>)};
  };
  const Band below = with_slope(own.lower.slope);
  const Band above = with_slope(own.upper.slope);
  const auto width = [](const Band& band) { return band.intercept.upper - band.intercept.lower; };
  return width(below) < width(above) ? below : above;
}

/// With u = x - kink, the function is left * x + jump * relu(u) + a rest that is all but constant.
DescribedNeuron describe_kink(const core::Activation& activation, Interval x, double kink,
                              core::Semantics semantics, std::uint32_t neuron) {
  using I = Interval;
  const Band left = band_of(activation, {x.lower, kink}, semantics);
  const Band right = band_of(activation, {kink, x.upper}, semantics);
  const double jump = right.slope - left.slope;
  const I missed = I::point(right.slope) - I::point(left.slope) - I::point(jump);
  const I rest = hull(left.intercept, right.intercept + I::point(jump) * kink + missed * x);

  const I u = x - I::point(kink);
  const core::Line<double> chord = core::relu_lines(u).upper;
  const I gap = {0, chord.intercept};
  const Hinge hinge = {kink, u, chord.slope, gap.middle(), gap.radius_from(gap.middle()), 0};

  const I exact = I::point(left.slope) + I::point(jump) * hinge.slope;
  const I intercept = rest + (I::point(hinge.middle) - I::point(kink) * hinge.slope) * jump +
                      (exact - I::point(exact.middle())) * x;
  return {{neuron, x, exact.middle(), intercept, jump * hinge.radius}, hinge};
}

}  // namespace

std::optional<double> kink_of(const core::Activation& activation, Interval x) {
  const double a = activation.first;
  const double b = activation.second;
  // Those of every function that has any. A wrong one only fails the test.
  for (const double kink : {0.0, a, b, -b / a, (1 - b) / a}) {
    if (x.lower < kink && kink < x.upper &&
        core::is_linear_on(activation, Interval{x.lower, kink}) &&
        core::is_linear_on(activation, Interval{kink, x.upper})) {
      return kink;
    }
  }
  return std::nullopt;
}

std::optional<DescribedNeuron> describe_neuron(const core::Activation& activation, Interval x,
                                               core::Semantics semantics, std::uint32_t neuron) {
  if (core::is_linear_on(activation, x)) {
    return std::nullopt;
  }
  DescribedNeuron made;
  if (const std::optional<double> kink = kink_of(activation, x)) {
    made = describe_kink(activation, x, *kink, semantics, neuron);
  } else {
    const Band band = band_of(activation, x, semantics);
    const double middle = band.intercept.middle();
    made.symbol = {neuron, x, band.slope, Interval::point(middle),
                   band.intercept.radius_from(middle)};
  }
  const ActivationSymbol& symbol = made.symbol;
  const bool matters =
      made.hinge || symbol.factor > 0x1p-10 * std::abs(symbol.slope) * (x.upper - x.lower);
  const bool is_finite = symbol.intercept.finite() && core::is_finite(symbol.factor);
  return matters && is_finite ? std::optional(made) : std::nullopt;
}

}  // namespace onnxverify::sdp
