// With t the axis, along = mean(t d) and across = d - t along, the variance is
// (2 - mean(t^2)) along^2 + mean(across^2). The first part is known well, since `along` is linear.
// The second is a sum of squares, and far below the sum of each square's own greatest value.
#include "sdp/normalization.h"

#include <algorithm>
#include <numeric>

#include "core/elementary.h"
#include "core/primitives/normalize.h"

namespace onnxverify::sdp {
namespace {

double mean_of(std::span<const double> x) {
  return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
}

/// Empty if the centre has no deviation to speak of.
std::vector<double> axis_of(std::span<const double> center, bool centers) {
  std::vector<double> axis(center.begin(), center.end());
  // The second time takes off what rounding has left of a large mean.
  for (int time = 0; centers && time < 2; ++time) {
    std::ranges::for_each(axis, [mean = mean_of(axis)](double& each) { each -= mean; });
  }
  const double size = length(axis) / std::sqrt(static_cast<double>(axis.size()));
  if (!(size > 0x1p-30 * sum_of_magnitudes(center) && size > 0x1p-60)) {
    return {};
  }
  assign_scaled(axis, axis, 1 / size);
  return axis;
}

/// One group's forms: each neuron's `across`, then `along`, then the mean.
Forms split_group(const Symbols& symbols, const Forms& inputs, std::size_t first,
                  std::span<const double> axis, bool centers) {
  const std::size_t n = axis.size();
  const std::size_t along = n;
  const std::size_t mean = n + 1;
  Forms forms(n + 2, inputs.linear.columns(), inputs.bilinear.columns());
  for (std::size_t k = 0; k < n; ++k) {
    add_form(forms, along, inputs, first + k, axis[k] / static_cast<double>(n));
    add_form(forms, mean, inputs, first + k, 1 / static_cast<double>(n));
  }
  symbols.pad(forms, mean);
  // Centring would take the axis's own mean, which is under kSlop, times the inputs'.
  forms.error[along] += kSlop * symbols.magnitude(forms, mean);
  symbols.pad(forms, along);
  for (std::size_t k = 0; k < n; ++k) {
    add_form(forms, k, inputs, first + k, 1);
    add_form(forms, k, forms, mean, centers ? -1 : 0);
    add_form(forms, k, forms, along, -axis[k]);
    symbols.pad(forms, k);
  }
  return forms;
}

class Gain {
 public:
  Gain(double spread, double epsilon) : spread_{0, spread}, epsilon_(epsilon) {}

  /// For `along` above 0.
  [[nodiscard]] Interval variance(Interval along) const {
    return along * along * Interval{1 - kSlop, 1 + kSlop} + spread_;
  }
  [[nodiscard]] Interval operator()(Interval along) const {
    return core::inverse_root(variance(along) + Interval::point(epsilon_));
  }
  /// It rises with `along`.
  [[nodiscard]] Interval cosine(Interval along) const {
    const auto at = [this](double end) { return (*this)(Interval::point(end)) * end; };
    return {at(along.lower).lower, at(along.upper).upper};
  }
  [[nodiscard]] double slope(Interval along) const {
    const double rise = (*this)(Interval::point(along.upper)).middle() -
                        (*this)(Interval::point(along.lower)).middle();
    return rise / (along.upper - along.lower + core::kDust<double>);
  }
  /// What gain - slope * along can be.
  [[nodiscard]] Interval intercept(Interval along, double slope) const {
    constexpr int kPieces = 512;
    Interval found = {core::kInfinity<double>, -core::kInfinity<double>};
    for (int k = 0; k < kPieces; ++k) {
      const Interval piece = {std::lerp(along.lower, along.upper, double(k) / kPieces),
                              std::lerp(along.lower, along.upper, double(k + 1) / kPieces)};
      found = hull((*this)(piece)-piece * slope, found);
    }
    return found;
  }

 private:
  Interval spread_;
  double epsilon_;
};

class Describer {
 public:
  Describer(const FormBounds& bounds, const core::NormalizeParameters& parameters,
            const Forms& inputs)
      : bounds_(bounds), parameters_(parameters), inputs_(inputs), layer_(made_.normalization) {
    const std::size_t groups = inputs.size() / parameters.width;
    layer_.width = parameters.width;
    layer_.first_symbol = bounds.symbols().count;
    layer_.first_product = bounds.symbols().product_magnitudes.size();
    layer_.gains = Matrix(groups, layer_.first_symbol + 2 * groups);
    layer_.across = Matrix(inputs.size(), layer_.first_symbol);
  }

  std::optional<DescribedNormalization> run() && {
    for (std::size_t first = 0; first < inputs_.size(); first += layer_.width) {
      if (!add_group(first)) {
        return std::nullopt;
      }
    }
    return std::move(made_);
  }

 private:
  bool add_group(std::size_t first) {
    const std::size_t n = layer_.width;
    const bool centers = parameters_.centers != 0;
    const std::vector<double> axis = axis_of(std::span(inputs_.center).subspan(first, n), centers);
    if (axis.empty()) {
      return false;
    }
    layer_.axis.insert(layer_.axis.end(), axis.begin(), axis.end());
    const Forms forms = split_group(bounds_.symbols(), inputs_, first, axis, centers);
    const std::vector<Interval> ranges = bounds_.ranges(select(forms, {{{n, 1}, {n + 1, 1}}}));
    std::vector<double> bends = bounds_.bends(forms);
    for (std::size_t k = 0; k < n; ++k) {
      bends[k] = core::up(bends[k] + std::abs(forms.center[k]));
      std::ranges::copy(forms.linear[k], layer_.across[first + k].begin());
    }
    const double spread = spread_of(forms, std::span(bends).first(n));
    if (!(ranges[0].lower > 0x1p-40 && core::is_finite(ranges[0].upper + spread + bends[n]))) {
      return false;
    }
    made_.means.push_back(ranges[1]);
    add_gain(forms, bends[n], ranges[0], spread);
    add_cosine_cut(ranges[0].lower, spread, length(std::span(bends).first(n)));
    add_products(first, bends);
    return true;
  }

  /// At least mean(across^2).
  [[nodiscard]] double spread_of(const Forms& forms, std::span<const double> bends) const {
    const double reach = std::sqrt(bounds_.squares(forms, bends.size())) + length(bends);
    return core::up(reach * reach / static_cast<double>(bends.size()) * (1 + kSlop));
  }

  void add_gain(const Forms& forms, double bend, Interval along, double spread) {
    const Gain gain(spread, parameters_.epsilon);
    const double slope = gain.slope(along);
    const std::size_t group = layer_.groups.size();
    const std::span<double> row = layer_.gains[group];
    assign_scaled(row, forms.linear[layer_.width], slope);
    // The bend has room for the rounding of that row.
    const Interval rest = gain.intercept(along, slope) +
                          Interval::point(forms.center[layer_.width]).widened(bend) * slope;
    row[layer_.first_symbol + 2 * group + 1] = rest.radius_from(rest.middle());
    const Interval cosine = gain.cosine(along);
    const double tangent = core::up(core::sqrt_bounds(spread).upper / along.lower * (1 + kSlop));
    layer_.groups.push_back({{gain(along), tangent},
                             gain.variance(along),
                             rest.middle(),
                             cosine.middle(),
                             cosine.radius_from(cosine.middle()),
                             along.upper,
                             -1,
                             0});
  }

  /// For any c and a above 0, v^(-1/2) >= 1.5 c - c^3 v / 2 and |p + e|^2 <= (1 + a) |p|^2 +
  /// (1 + 1 / a) |e|^2. These are about exact where mean(across^2) is half its bound.
  void add_cosine_cut(double along, double spread, double bend) {
    using I = Interval;
    Normalization::Group& group = layer_.groups.back();
    const I share = core::reciprocal(I::point(layer_.width));
    const I bent = I::point(bend) * bend * share * (1 + kSlop);
    const I a = I::point(std::sqrt(bent.upper / (0.35 * spread)));
    const I least = I::point(along) * along * (1 + kSlop) + I::point(parameters_.epsilon);
    const I c = I::point(1 / std::sqrt(least.upper + spread / 2));
    const I fall = c * c * c * 0.5 * along;
    const I top = c * 1.5 * along - fall * (least + bent + bent * core::reciprocal(a));
    const I scale = core::reciprocal(I::point(group.cosine_radius));
    group.top = ((top - I::point(group.cosine_middle)) * scale).lower;
    group.steepness = (fall * (I::point(1) + a) * share * scale).upper;
  }

  void add_products(std::size_t first, std::span<const double> bends) {
    const Normalization::Group& group = layer_.groups.back();
    const double swing = group.cone.gain.radius_from(group.central_gain);
    const double gain_reach = sum_of_magnitudes(layer_.gains[layer_.groups.size() - 1]);
    const Interval cosine = Interval::point(group.cosine_middle).widened(group.cosine_radius);
    for (std::size_t k = 0; k < layer_.width; ++k) {
      const double reach = sum_of_magnitudes(layer_.across[first + k]);
      const double across = core::up((reach + bends[k]) * (1 + kSlop));
      layer_.excess.push_back(core::up<3>(swing * bends[k] + kSlop * gain_reach * reach));
      made_.product_magnitudes.push_back(core::up(swing * across));
      made_.outputs.push_back(
          (cosine * layer_.axis[first + k]).widened(core::up(group.cone.gain.upper * across)));
    }
  }

  const FormBounds& bounds_;
  const core::NormalizeParameters& parameters_;
  const Forms& inputs_;
  DescribedNormalization made_;
  Normalization& layer_;
};

}  // namespace

std::optional<DescribedNormalization> describe_normalization(
    const FormBounds& bounds, const core::NormalizeParameters& parameters, const Forms& inputs) {
  if (!(parameters.epsilon >= 0)) {
    return std::nullopt;
  }
  return Describer(bounds, parameters, inputs).run();
}

}  // namespace onnxverify::sdp
