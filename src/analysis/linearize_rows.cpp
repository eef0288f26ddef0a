// Softmax and Normalize in the difference network. By the mean value theorem, the real function
// moves by an average of its Jacobians on the segment from the real input to the executed one, and
// that segment lies in the input's box and within any linear bounds on it, such as a group's
// Statistics. Second-order bounds hold there too (docs/trust.md). Below, e is the difference of the
// input.
#include <algorithm>
#include <numeric>

#include "analysis/linearize.h"
#include "core/elementary.h"
#include "core/primitives/normalize.h"
#include "core/primitives/softmax.h"

namespace onnxverify::analysis {
namespace {

using core::up;

/// A neuron for each row: its sum, times `factor`.
graph::NodeId sum_rows(const Site& site, graph::NodeId x, std::uint32_t width, double factor) {
  const std::uint32_t rows = site.layer.size / width;
  std::vector<std::uint32_t> index(site.layer.size);
  std::iota(index.begin(), index.end(), 0U);
  const graph::NodeId sums = site.graph.add(graph::Sum{width, std::move(index)}, {x}, rows, {});
  // One rounding says that the factor is not a float32.
  return site.graph.add(graph::Scale{{{factor}, 1}}, {sums}, rows, {});
}

/// Gives each neuron its row's value.
graph::NodeId spread_rows(const Site& site, graph::NodeId of_rows, std::uint32_t width) {
  std::vector<std::uint32_t> index(site.layer.size);
  for (std::uint32_t j = 0; j < site.layer.size; ++j) {
    index[j] = j / width;
  }
  return site.add(graph::Gather{std::move(index)}, {of_rows});
}

/// Bounds the sum of p * x, for weights p that total at most 1.
class Average {
 public:
  void add(double most_weight, double x) {
    sum_ = add_product(sum_, most_weight, x);
    greatest_ = std::max(greatest_, x);
  }
  [[nodiscard]] double bound() const { return core::min(sum_, up(greatest_)); }

 private:
  double sum_ = 0;
  double greatest_ = 0;
};

/// With p the weights, a log weight moves by e - sum of p e, and a weight by p times that. Entries
/// that do not matter count as having no weight, which is true up to dust.
class SoftmaxSlopes {
 public:
  explicit SoftmaxSlopes(const Site& site) : softmax_(site.parameters<core::SoftmaxParameters>()) {
    for (std::uint32_t first = 0; first < site.layer.size; first += softmax_.width) {
      core::SoftmaxRow<double> row{site.executed, site.layer, softmax_, first};
      row.find_greatest();
      add_weights(row);
      add_rounding(row);
    }
  }

  [[nodiscard]] const std::vector<double>& rounding() const { return rounding_; }

  void add_nodes(const Site& site, Linearized& made) const {
    const graph::NodeId e = site.add(graph::Gather{scores_}, site.inputs);
    const graph::NodeId mean = sum_rows(site, site.scaled(e, weights_.center), softmax_.width, 1);
    const graph::NodeId logs = site.minus(e, spread_rows(site, mean, softmax_.width));
    made.linear = softmax_.logarithm != 0 ? logs : site.scaled(logs, weights_.center);
  }

  void operator()(const Differences& known, std::span<double> out) const {
    const auto moved = [&](std::size_t j) { return scores_[j] == j ? known.first[j] : 0; };
    for (std::size_t first = 0; first < out.size(); first += softmax_.width) {
      Average mean;
      double doubt = 0;
      for (std::size_t j = first; j < first + softmax_.width; ++j) {
        mean.add(weights_.magnitude(j), moved(j));
        doubt = add_product(doubt, weights_.radius[j], moved(j));
      }
      for (std::size_t j = first; j < first + softmax_.width; ++j) {
        out[j] = softmax_.logarithm != 0
                     ? doubt
                     : add_product(up(weights_.center[j] * doubt), weights_.radius[j],
                                   up(moved(j) + mean.bound()));
      }
    }
  }

 private:
  void add_weights(const core::SoftmaxRow<double>& row) {
    for (std::uint32_t k = 0; k < softmax_.width; ++k) {
      Interval p = row.forward.bounds(row.layer)[row.first + k];
      if (softmax_.logarithm != 0) {
        p = {core::exp_bounds(p.lower).lower, core::exp_bounds(p.upper).upper};
      }
      weights_.add(row.matters(k) ? p : Interval{0, 0});
      const bool follows = row.mask(k).kind == core::MaskEntry::Kind::Adds &&
                           (row.matters(k) || softmax_.logarithm != 0);
      scores_.push_back(follows ? row.first + k : graph::kNoElement);
    }
  }

  /// The rounding of the mask's offsets moves the scores, and then the kernel itself errs.
  void add_rounding(const core::SoftmaxRow<double>& row) {
    const auto offset_error = [&](std::uint32_t k) {
      return width_of(core::mask_offset(row.forward, row.layer, row.first + k));
    };
    Average mean;
    for (std::uint32_t k = 0; k < softmax_.width; ++k) {
      if (row.matters(k)) {
        mean.add(weights_.magnitude(row.first + k), offset_error(k));
      }
    }
    for (std::uint32_t k = 0; k < softmax_.width; ++k) {
      const Interval y = row.forward.bounds(row.layer)[row.first + k];
      if (row.blocked(k) || (!row.matters(k) && softmax_.logarithm == 0)) {
        rounding_.push_back(width_of(y));
        continue;
      }
      const double in_log = up<2>(row.log_error(k) + offset_error(k) + mean.bound());
      rounding_.push_back(
          softmax_.logarithm != 0
              ? in_log
              : add_product(row.underflow(), y.upper, up(core::exp_bounds(in_log).upper - 1)));
    }
  }

  core::SoftmaxParameters softmax_;
  Balls weights_;
  /// Each entry's own place if its score has a part in the result.
  std::vector<std::uint32_t> scores_;
  std::vector<double> rounding_;
};

/// With g the gain and y the output, y moves by g u, where u = e - mean(e) - y a and a = mean(y e).
/// The Statistic is a = mean(y0 e) + mean((y - y0) e), for centres y0. L is g0 u0, where u0 has y0
/// for y, and g u - g0 u0 = (g - g0) u0 - g (y - y0) a. At each point of the segment, a is a value
/// that the Statistic's noise allows, so the bounds on L and on a hold there.
class NormalizeSlopes {
 public:
  explicit NormalizeSlopes(const Site& site)
      : normalize_(site.parameters<core::NormalizeParameters>()) {
    for (std::uint32_t first = 0; first < site.layer.size; first += normalize_.width) {
      const core::NormalizedGroup<double> group(site.executed, site.layer, first);
      for (std::uint32_t k = 0; k < normalize_.width; ++k) {
        gains_.add(group.gain());
        // The layer's own bounds come from its relaxation, so they too hold on the segment.
        const Interval y = intersect(site.executed.bounds(site.layer)[first + k], group.output(k));
        outputs_.add(y);
        rounding_.push_back(group.execution_error(y.magnitude()));
      }
    }
  }

  [[nodiscard]] const std::vector<double>& rounding() const { return rounding_; }

  void add_nodes(const Site& site, Linearized& made) const {
    const std::uint32_t width = normalize_.width;
    const std::uint32_t groups = site.layer.size / width;
    const auto mean = [&](graph::NodeId x) { return sum_rows(site, x, width, 1.0 / width); };
    const graph::NodeId e = site.inputs[0];
    Statistic& a = made.statistic.emplace();
    a.linear = mean(site.scaled(e, outputs_.center));
    a.noise = add_noise(site.graph, groups);
    a.total = site.graph.add(graph::Add{}, {a.linear, a.noise}, groups, {});
    a.remainder = [radius = outputs_.radius, width](const double* moved) {
      return mean_products(radius, moved, width);
    };
    const graph::NodeId centered =
        normalize_.centers != 0 ? site.minus(e, spread_rows(site, mean(e), width)) : e;
    const graph::NodeId along = site.scaled(spread_rows(site, a.total, width), outputs_.center);
    made.linear = site.scaled(site.minus(centered, along), gains_.center);
  }

  void operator()(const Differences& known, std::span<double> out) const {
    const std::vector<double> squares =
        mean_products({known.first, out.size()}, known.first, normalize_.width);
    for (std::size_t group = 0, j = 0; group < squares.size(); ++group) {
      // The mean square of y is at most 1, so Cauchy-Schwarz bounds a too.
      const double a = core::min(core::sqrt_bounds(squares[group]).upper, known.statistic[group]);
      for (const std::size_t last = j + normalize_.width; j < last; ++j) {
        const double by_gain = up<2>(gains_.radius[j] / gains_.center[j] * known.linear[j]);
        out[j] = add_product(by_gain, gains_.magnitude(j), up(outputs_.radius[j] * a));
      }
    }
  }

 private:
  /// At least each group's mean of p * q, none of them negative.
  static std::vector<double> mean_products(std::span<const double> p, const double* q,
                                           std::uint32_t width) {
    std::vector<double> means(p.size() / width);
    for (std::size_t j = 0; j < p.size(); ++j) {
      means[j / width] = add_product(means[j / width], p[j], q[j]);
    }
    for (double& mean : means) {
      mean = up(mean / width);
    }
    return means;
  }

  core::NormalizeParameters normalize_;
  Balls gains_;
  Balls outputs_;
  std::vector<double> rounding_;
};

template <class Slopes>
Linearized linearize_rows(const Site& site) {
  Slopes slopes(site);
  Linearized made;
  slopes.add_nodes(site, made);
  made.mixes = true;
  made.rounding = slopes.rounding();
  made.remainder = std::move(slopes);
  return made;
}

}  // namespace

Linearized linearize_softmax(const Site& site) {
  return linearize_rows<SoftmaxSlopes>(site);
}

Linearized linearize_normalize(const Site& site) {
  return linearize_rows<NormalizeSlopes>(site);
}

}  // namespace onnxverify::analysis
