// Masked Softmax and LogSoftmax. A blocked entry is exactly 0 and never enters the denominator.
//
// Interval: a weight is least with its own score low and the others high, and the other way round.
// That is worked out in logarithms, so no score is too large.
//
// Relaxation: weight j is exp(z[j] - L), with L = log sum exp z. L is convex, so it lies above its
// tangent at the centre, and by no more than a remainder that all the row shares. The exponential
// has its own two lines. Before either, the row's coefficients lose their weighted mean, which is
// free because the weights sum to 1, and cancels most of L's remainder.
#include "core/primitives/softmax.h"

#include "core/elementary.h"
#include "core/functions/exp_lines.h"
#include "core/padding.h"
#include "core/primitives/coupling.h"

namespace onnxverify::core {
namespace {

template <class T>
Interval<T> exp_of(Interval<T> x) {
  return {exp_bounds(x.lower).lower, exp_bounds(x.upper).upper};
}

template <class T>
Interval<T> log_of(Interval<T> x) {
  return {log_bounds(x.lower).lower, log_bounds(x.upper).upper};
}

/// The sum of exp(score - top) over a row's scores at one of their ends, but for `left_out`.
template <class T>
struct ExpSum {
  T top = -kInfinity<T>;
  std::uint32_t leader = kNoElement;
  Interval<T> total = {0, 0};

  ExpSum(const SoftmaxRow<T>& row, T Interval<T>::*end, std::uint32_t left_out) {
    for (std::uint32_t k = 0; k < row.softmax.width; ++k) {
      if (k != left_out && !row.blocked(k) && row.score(k).*end > top) {
        top = row.score(k).*end;
        leader = k;
      }
    }
    for (std::uint32_t k = 0; leader != kNoElement && k < row.softmax.width; ++k) {
      if (k != left_out && !row.blocked(k)) {
        total = total + share(row.score(k).*end);
      }
    }
  }

  [[nodiscard]] Interval<T> share(T score) const {
    if (!(score - top > -kHugeScore)) {
      return {0, kDust<T>};
    }
    return exp_of(Interval<T>::point(score) - Interval<T>::point(top));
  }
};

/// The logarithms of a row's weights, each against all the others at one end of their scores.
template <class T>
class Rivals {
 public:
  Rivals(const SoftmaxRow<T>& row, T Interval<T>::*end)
      : row_(row), end_(end), all_(row, end, kNoElement), rest_(row, end, all_.leader) {}

  /// Taking a share out of the total cancels little unless it is the leader's, which has its own.
  [[nodiscard]] Interval<T> log_weight(std::uint32_t k, T own) const {
    const ExpSum<T>& sum = k == all_.leader ? rest_ : all_;
    if (sum.leader == kNoElement) {
      return {0, 0};
    }
    if (!is_finite(own - sum.top)) {
      return {-kInfinity<T>, own > sum.top ? 0 : -kHugeScore};
    }
    Interval<T> others = k == all_.leader ? sum.total : sum.total - sum.share(row_.score(k).*end_);
    others.lower = max(others.lower, T(1));
    const Interval<T> lead = Interval<T>::point(sum.top) - Interval<T>::point(own);
    if (sum.top > own) {
      return -(lead + log_of(others + exp_of(-lead)));
    }
    return -log_of(Interval<T>::point(1) + others * exp_of(lead));
  }

 private:
  const SoftmaxRow<T>& row_;
  T Interval<T>::*end_;
  ExpSum<T> all_;
  ExpSum<T> rest_;
};

/// Sets the row's bounds. With `logs`, also leaves there the range of each real log weight.
template <class T>
ONNXVERIFY_OWN_FRAME void bound_row(const SoftmaxRow<T>& row, const LineArrays<T>* logs) {
  const BoundArrays<T> y = row.forward.bounds(row.layer);
  const Rivals<T> high(row, &Interval<T>::upper);
  const Rivals<T> low(row, &Interval<T>::lower);
  for (std::uint32_t k = 0; k < row.softmax.width; ++k) {
    if (row.blocked(k)) {
      y.set(row.first + k, {row.softmax.logarithm != 0 ? -kInfinity<T> : 0, 0});
      continue;
    }
    const Interval<T> z = row.score(k);
    const Interval<T> log_weight = {high.log_weight(k, z.lower).lower,
                                    min(low.log_weight(k, z.upper).upper, T(0))};
    const T error = row.log_error(k);
    if (logs != nullptr) {
      logs->lower_intercept[k] = log_weight.lower;
      logs->upper_intercept[k] = log_weight.upper;
    }
    if (row.softmax.logarithm != 0) {
      y.set(row.first + k, log_weight.widened(error));
    } else {
      const Interval<T> weight = exp_of(log_weight.widened(error)).widened(row.underflow());
      y.set(row.first + k, {max(weight.lower, T(0)), weight.upper});
    }
  }
}

/// The tangent of L at the centre of the scores, as the second Coupling: z = -L.
///
/// With exact weights p at the centre and steps d from it, L = L0 + sum p d + r, where
/// 0 <= r = log(sum p exp(d)) - sum p d. Hoeffding's lemma gives r <= max(d)^2 / 2, and
/// log(a) <= a - 1 gives r <= sum p (exp(d) - 1 - d). Returns the width of the offset.
template <class T>
ONNXVERIFY_OWN_FRAME T relax_denominator(Forward<T>& forward, const SoftmaxRow<T>& row,
                                         const CoupledGroup<T>& kept) {
  using I = Interval<T>;
  const BoundArrays<T> x = forward.input_bounds(row.layer);
  const I top = I::point(row.greatest.middle());
  const auto share = [&](std::uint32_t k) { return exp_of(I::point(row.score(k).middle()) - top); };
  I total = {0, 0};
  for (std::uint32_t k = 0; k < row.softmax.width; ++k) {
    total = row.matters(k) ? total + share(k) : total;
  }
  I offset = top + log_of(total);
  T farthest = 0;
  T convexity = 0;
  T magnitude = 0;
  for (std::uint32_t k = 0; k < row.softmax.width; ++k) {
    kept.spread(1)[k] = 1;
    kept.gather(1)[k] = 0;
    if (!row.matters(k)) {
      continue;
    }
    const I z = row.score(k);
    const I weight = share(k) * reciprocal(total);
    const T radius = z.radius_from(z.middle());
    const I steps = {-radius, radius};
    farthest = max(radius, farthest);
    convexity = up(convexity + up(weight.upper * up(up(exp_bounds(radius).upper - 1) - radius)));
    if (row.mask(k).kind == MaskEntry::Kind::Replaces) {
      offset = offset + weight * steps;
      continue;
    }
    const T p = weight.middle();
    const I added = mask_offset(forward, row.layer, row.first + k);
    offset = offset + (weight - I::point(p)) * steps + (added - I::point(z.middle())) * p;
    kept.gather(1)[k] = -p;
  }
  // The entries that do not matter add less than dust to L, which `up` includes.
  offset.upper = up(offset.upper + min(convexity, up(farthest * farthest / 2)));
  for (std::uint32_t k = 0; k < row.softmax.width; ++k) {
    magnitude = max(x[row.first + k].magnitude(), magnitude);
  }
  const T z_magnitude = up<3>(row.greatest.magnitude() + T(row.softmax.width));
  kept.set_coupling(forward, 1, -offset, z_magnitude, magnitude);
  return offset.upper - offset.lower;
}

/// Lines for weight k in t = x[k] - L, given the range of its real logarithm.
template <class T>
ONNXVERIFY_OWN_FRAME Lines<T> weight_lines(const SoftmaxRow<T>& row, std::uint32_t k,
                                           Interval<T> log_weight) {
  using I = Interval<T>;
  const I y = row.forward.bounds(row.layer)[row.first + k];
  const I added = mask_offset(row.forward, row.layer, row.first + k);
  const T log_error = row.log_error(k);
  Lines<T> lines = {{1, 0}, {1, 0}};
  T error = log_error;
  if (row.softmax.logarithm == 0) {
    lines = exp_lines(log_weight);
    error = up<3>(y.upper * up(exp_bounds(log_error).upper - 1) + row.underflow());
  }
  lines.lower.intercept =
      (I::point(lines.lower.intercept) + added * lines.lower.slope).widened(error).lower;
  lines.upper.intercept =
      (I::point(lines.upper.intercept) + added * lines.upper.slope).widened(error).upper;
  return padded(lines, log_weight - added);
}

template <class T>
ONNXVERIFY_OWN_FRAME void relax_row(Forward<T>& forward, const SoftmaxRow<T>& row,
                                    const CoupledGroup<T>& kept) {
  // Past this, L is known so poorly that the bounds themselves are the better lines.
  constexpr T kWidestRemainder = 4;
  const std::uint32_t width = row.softmax.width;
  const BoundArrays<T> y = forward.bounds(row.layer);
  const LineArrays<T> lines = kept.lines();
  const bool sloped = row.has_entry && relax_denominator(forward, row, kept) < kWidestRemainder;
  if (!sloped) {
    kept.clear_coupling(forward, 1, width);
  }
  T total = 0;
  for (std::uint32_t k = 0; k < width; ++k) {
    const Interval<T> log_weight = {lines.lower_intercept[k], lines.upper_intercept[k]};
    const bool follows = sloped && row.mask(k).kind == MaskEntry::Kind::Adds &&
                         (row.matters(k) || row.softmax.logarithm != 0) && log_weight.finite();
    set_lines(lines, k, follows ? weight_lines(row, k, log_weight) : flat_lines(y[row.first + k]));
    total += y[row.first + k].middle();
  }
  if (row.softmax.logarithm != 0 || !row.has_entry) {
    kept.clear_coupling(forward, 0, width);
    return;
  }
  // The first Coupling adds multiples of z = (sum of the weights) - (what it is), which is 0.
  for (std::uint32_t k = 0; k < width; ++k) {
    kept.spread(0)[k] = -y[row.first + k].middle() / total;
    kept.gather(0)[k] = 1;
  }
  const T error = softmax_total_error(forward, row.layer);
  kept.set_coupling(forward, 0, Interval<T>::point(-1).widened(error), 0, up(1 + error));
}

struct SoftmaxRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const auto& softmax = workspace.plan().parameters<SoftmaxParameters>(layer);
    for (std::uint32_t first = 0; first < layer.size; first += softmax.width) {
      const float* x = workspace.input_bounds(layer).lower + first;
      float* y = workspace.bounds(layer).lower + first;
      float top = -kInfinity<float>;
      for (std::uint32_t k = 0; k < softmax.width; ++k) {
        const MaskEntry mask = mask_of(workspace.plan(), softmax, first + k);
        y[k] = mask.kind == MaskEntry::Kind::Adds ? x[k] + mask.offset : mask.offset;
        top = max(y[k], top);
      }
      const bool zeros = softmax.guards_empty_rows != 0 && top == -kInfinity<float>;
      top = softmax.spelled_out != 0 ? 0 : top;
      float total = 0;
      for (std::uint32_t k = 0; k < softmax.width; ++k) {
        total += exp_value(y[k] - top);
      }
      const float log_total = softmax.logarithm != 0 ? log_value(total) : 0;
      for (std::uint32_t k = 0; k < softmax.width; ++k) {
        const float weight =
            softmax.logarithm != 0 ? y[k] - top - log_total : exp_value(y[k] - top) / total;
        y[k] = zeros ? 0 : weight;
      }
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const auto& softmax = forward.plan().template parameters<SoftmaxParameters>(layer);
    for (std::uint32_t first = 0; first < layer.size; first += softmax.width) {
      SoftmaxRow<T> row{forward, layer, softmax, first};
      row.find_greatest();
      if (row.has_entry ? !row.greatest.finite() : softmax.guards_empty_rows == 0) {
        return row.greatest.upper == kInfinity<T> ? Fault::Overflow : Fault::EmptyRow;
      }
      if (softmax.spelled_out != 0 && forward.semantics() == Semantics::Float32 &&
          !(row.greatest.magnitude() <= kSpelledOutLimit)) {
        return Fault::Overflow;
      }
      if (forward.relaxes()) {
        const CoupledGroup<T> kept(forward, layer, softmax.width, first);
        const LineArrays<T> logs = kept.lines();
        bound_row(row, &logs);
        relax_row(forward, row, kept);
      } else {
        bound_row<T>(row, nullptr);
      }
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    substitute_coupled(pass, layer, pass.plan().template parameters<SoftmaxParameters>(layer).width,
                       true);
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Softmax, SoftmaxRules)

}  // namespace onnxverify::core
