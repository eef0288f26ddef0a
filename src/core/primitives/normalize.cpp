// Normalization by the example's own mean and variance: Layer, Instance, Group and RMS.
//
// Relaxation: the gain g = 1 / sqrt(v) is one variable for each group. With g0 its least value,
// d g = g0 d + d (g - g0), and each end of d bounds the last part: McCormick's planes, in the pair
// that hands the smallest coefficients on to d. The first Coupling holds g between two parallel
// planes in d, and the second takes the mean off x.
#include "core/primitives/normalize.h"

#include "core/elementary.h"
#include "core/padding.h"
#include "core/primitives/coupling.h"

namespace onnxverify::core {
namespace {

template <class T>
Interval<T> square(Interval<T> x) {
  const T nearest = max(max(x.lower, -x.upper), T(0));
  return {max(down(nearest * nearest), T(0)), up(x.magnitude() * x.magnitude())};
}

/// The gain against the swing s. With m the mean square of the step, v = v0 + 2 s + m. And
/// m >= s^2 / v0 (Cauchy and Schwarz), so g lies between two convex curves:
/// (v0 + step_square + 2 s)^(-1/2) <= g <= sqrt(v0) / (v0 + s), where v0 + s is above 0.
template <class T>
class GainCurves {
  using I = Interval<T>;

 public:
  explicit GainCurves(const NormalizedGroup<T>& group)
      : swing_(group.swing()),
        center_(group.variance_at_center()),
        root_(sqrt_bounds(center_.upper).upper),
        widest_(up(center_.upper + group.step_square())) {}

  /// About that of the upper curve's chord, or 0 where that curve does not hold.
  [[nodiscard]] T slope() const {
    const T nearest = down(center_.lower + swing_.lower);
    const T chord = -root_ / nearest / (center_.lower + swing_.upper);
    return nearest > 0 && chord < -kDust<T> && is_finite(chord * swing_.magnitude()) ? chord : 0;
  }

  /// What g - slope * s can be. Above, a convex curve is greatest at an end. Below, the tangent of
  /// w^(-1/2) where it has any value c is 1.5 c - c^3 w / 2.
  [[nodiscard]] I intercept(T slope) const {
    const auto above = [&](T s) {
      return up(up(root_ / down(center_.lower + s)) - down(slope * s));
    };
    const I c = I::point(contact(slope));
    const I cube = c * c * c;
    const I below = c * T(1.5) - cube * widest_ * T(0.5) - (cube + I::point(slope)) * swing_;
    return {below.lower, max(above(swing_.lower), above(swing_.upper))};
  }

 private:
  /// An estimate of the lower curve's value where it has this slope, by Newton's steps towards a
  /// cube root, which fall from the curve's high end.
  [[nodiscard]] T contact(T slope) const {
    T c = 1 / sqrt_bounds(max(widest_ + 2 * swing_.lower, kDust<T>)).upper;
    for (int step = 0; step < 4; ++step) {
      c = min((2 * c - slope / (c * c)) / 3, c);
    }
    return c;
  }

  I swing_;
  I center_;
  T root_;
  T widest_;
};

/// The first Coupling's z = g - g0, by planes of this slope in the swing. Returns their offset.
template <class T>
Interval<T> relax_gain(const NormalizedGroup<T>& group, T* gather, std::uint32_t width, T slope) {
  using I = Interval<T>;
  const I share = reciprocal(I::point(T(width)));
  I offset = GainCurves<T>(group).intercept(slope) - I::point(group.gain().lower);
  for (std::uint32_t k = 0; k < width; ++k) {
    const I d0 = group.deviation_at_center(k);
    const I exact = d0 * share * slope;
    gather[k] = exact.middle();
    offset = offset + (exact - I::point(gather[k])) * I{0, 0}.widened(group.deviation_radius(k)) -
             d0 * gather[k];
  }
  return offset;
}

/// The lines and spreads of one neuron, where g is at most `rise` above its least value.
template <class T>
void relax_neuron(Forward<T>& forward, const NormalizedGroup<T>& group, const CoupledGroup<T>& kept,
                  std::uint32_t k, Interval<T> y, T rise) {
  const T g0 = group.gain().lower;
  const Interval<T> d = group.deviation(k);
  // A coefficient must keep its sign through the lines, for that sign picks the spread.
  if (!(g0 > kDust<T> && (d.upper - d.lower) * rise < 2 * (y.upper - y.lower))) {
    kept.spread(0)[k] = kept.upper_spread()[k] = 0;
    set_lines(kept.lines(), k, flat_lines(y));
    return;
  }
  const Interval<T> spread = {down(d.lower / g0), up(d.upper / g0)};
  kept.spread(0)[k] = spread.lower;
  kept.upper_spread()[k] = spread.upper;
  const T error = group.execution_error(y.magnitude());
  const T reach = up<4>(g0 * (d.magnitude() + spread.magnitude() * rise));
  forward.note_magnitude(reach / g0);
  set_lines(kept.lines(), k, padded(Lines<T>{{g0, -error}, {g0, error}}, reach));
}

/// The second Coupling: z = -mean(x).
template <class T>
void relax_mean(Forward<T>& forward, const BoundArrays<T>& x, const CoupledGroup<T>& kept,
                std::uint32_t width) {
  T magnitude = 0;
  for (std::uint32_t k = 0; k < width; ++k) {
    kept.spread(1)[k] = 1;
    kept.gather(1)[k] = -1 / T(width);
    magnitude = max(x[k].magnitude(), magnitude);
  }
  kept.set_coupling(forward, 1, Interval<T>{0, 0}.widened(3 * kUnit<T> * magnitude), magnitude,
                    magnitude);
}

template <class T>
void relax_group(Forward<T>& forward, const Layer& layer, const NormalizedGroup<T>& group,
                 std::uint32_t first) {
  using I = Interval<T>;
  const auto& normalize = forward.plan().template parameters<NormalizeParameters>(layer);
  const CoupledGroup<T> kept(forward, layer, normalize.width, first);
  const BoundArrays<T> x = forward.input_bounds(layer);
  const T rise = up(group.gain().upper - group.gain().lower);
  const T slope = GainCurves<T>(group).slope();
  I offset = slope != 0 ? relax_gain(group, kept.gather(0), normalize.width, slope) : I{0, rise};
  if (!(offset.upper - offset.lower < rise)) {
    // The gain's own bounds say more than its planes do.
    __builtin_memset(kept.gather(0), 0, normalize.width * sizeof(T));
    offset = {0, rise};
  }
  T magnitude = 0;
  for (std::uint32_t k = 0; k < normalize.width; ++k) {
    relax_neuron(forward, group, kept, k, forward.bounds(layer)[first + k], rise);
    magnitude = max(group.deviation(k).magnitude(), magnitude);
  }
  kept.set_coupling(forward, 0, offset, rise, magnitude);
  if (normalize.centers != 0) {
    relax_mean(forward, {x.lower + first, x.upper + first}, kept, normalize.width);
  } else {
    kept.clear_coupling(forward, 1, normalize.width);
  }
}

struct NormalizeRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const auto& normalize = workspace.plan().parameters<NormalizeParameters>(layer);
    const auto count = static_cast<float>(normalize.width);
    for (std::uint32_t first = 0; first < layer.size; first += normalize.width) {
      const float* x = workspace.input_bounds(layer).lower + first;
      float* y = workspace.bounds(layer).lower + first;
      float sum = 0;
      for (std::uint32_t k = 0; normalize.centers != 0 && k < normalize.width; ++k) {
        sum += x[k];
      }
      float squares = 0;
      for (std::uint32_t k = 0; k < normalize.width; ++k) {
        y[k] = x[k] - sum / count;
        squares += y[k] * y[k];
      }
      const float root = sqrt_value(squares / count + normalize.epsilon);
      for (std::uint32_t k = 0; k < normalize.width; ++k) {
        y[k] /= root;
      }
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const std::uint32_t width =
        forward.plan().template parameters<NormalizeParameters>(layer).width;
    for (std::uint32_t first = 0; first < layer.size; first += width) {
      const NormalizedGroup<T> group(forward, layer, first);
      if (!group.is_defined()) {
        return Fault::Undefined;
      }
      for (std::uint32_t k = 0; k < width; ++k) {
        const Interval<T> y = group.output(k);
        forward.bounds(layer).set(first + k, y.widened(group.execution_error(y.magnitude())));
      }
      if (forward.relaxes()) {
        relax_group(forward, layer, group, first);
      }
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    substitute_coupled(pass, layer,
                       pass.plan().template parameters<NormalizeParameters>(layer).width, false);
  }
};

}  // namespace

template <class T>
NormalizedGroup<T>::NormalizedGroup(const Forward<T>& forward, const Layer& layer,
                                    std::uint32_t first)
    : x_{forward.input_bounds(layer).lower + first, forward.input_bounds(layer).upper + first},
      width_(forward.plan().template parameters<NormalizeParameters>(layer).width),
      centers_(forward.plan().template parameters<NormalizeParameters>(layer).centers != 0),
      share_(reciprocal(Interval<T>::point(T(width_)))) {
  for (std::uint32_t k = 0; k < width_; ++k) {
    const T radius = x_[k].radius_from(x_[k].middle());
    step_square_ = up(step_square_ + up(radius * radius));
    if (centers_) {
      center_mean_ = center_mean_ + Interval<T>::point(x_[k].middle());
      mean_radius_ = up(mean_radius_ + radius);
    }
  }
  center_mean_ = center_mean_ * share_;
  mean_radius_ = up(mean_radius_ * share_.upper);
  step_square_ = up(step_square_ * share_.upper);
  const Statistics<T>* known =
      forward.has_statistics() ? &statistics_of(forward, layer, first) : nullptr;
  known_mean_radius_ = mean_radius_;
  if (known != nullptr && known->plain.finite()) {
    known_mean_radius_ = min((known->plain * share_ - center_mean_).magnitude(), mean_radius_);
  }
  // The squares of the outputs sum to at most n, and with centring the outputs sum to 0.
  ceiling_ = sqrt_bounds(T(centers_ ? width_ - 1 : width_)).upper;
  const T epsilon = forward.plan().template parameters<NormalizeParameters>(layer).epsilon;
  find_variance(epsilon, known);
  // With v this large, no square's underflow matters and no gain is above 2^30.
  if (epsilon >= 0 && variance_.lower >= T(0x1p-60) && variance_.finite()) {
    gain_ = inverse_root(variance_);
    find_errors(forward, layer);
  }
}

template <class T>
Interval<T> NormalizedGroup<T>::deviation_at_center(std::uint32_t k) const {
  return Interval<T>::point(x_[k].middle()) - center_mean_;
}

template <class T>
T NormalizedGroup<T>::deviation_radius(std::uint32_t k) const {
  // x[k] is in the mean too, which takes its share off instead of adding it.
  const T radius = x_[k].radius_from(x_[k].middle());
  return centers_ ? up(min(up(radius * up(1 - 2 * share_.lower)) + mean_radius_,
                           radius + known_mean_radius_))
                  : radius;
}

/// Four bounds on v: by its expansion, by the part of d along d0 (Cauchy and Schwarz), by the
/// triangle inequality, and term by term.
template <class T>
void NormalizedGroup<T>::find_variance(T epsilon, const Statistics<T>* known) {
  using I = Interval<T>;
  I at_center = {0, 0};
  I termwise = {0, 0};
  T swing = 0;
  // The sum of d0 * (x - c), from the known sum of about d0 * x.
  I known_swing = known != nullptr ? known->weighted : I{-kInfinity<T>, kInfinity<T>};
  for (std::uint32_t k = 0; k < width_; ++k) {
    const I d0 = deviation_at_center(k);
    at_center = at_center + square(d0);
    termwise = termwise + square(deviation(k));
    const T radius = x_[k].radius_from(x_[k].middle());
    swing = up(swing + up(d0.magnitude() * radius));
    if (known != nullptr) {
      known_swing = (known_swing - I::point(x_[k].middle()) * d0.middle())
                        .widened(up(d0.radius_from(d0.middle()) * radius));
    }
  }
  at_center = at_center * share_;
  swing_ = intersect(known_swing, I{-swing, swing}) * share_;
  I variance = at_center + I{0, step_square_} + swing_ * T(2);
  if (const T along = (at_center + swing_).lower; along > 0) {
    variance.lower = max(down(down(along * along) / at_center.upper), variance.lower);
  }
  const T nearest =
      down(sqrt_bounds(max(at_center.lower, T(0))).lower - sqrt_bounds(step_square_).upper);
  variance.lower = max(variance.lower, nearest > 0 ? down(nearest * nearest) : 0);
  variance = intersect(termwise * share_, variance);
  if (known != nullptr) {
    variance = intersect(known->variance, variance);
  }
  center_variance_ = at_center + I::point(epsilon);
  variance_ = variance + I::point(epsilon);
}

/// In one pass, v is wrong by g(3n + 12) * (v + mean^2), which two passes do not exceed. The mean
/// is wrong by g(n + 2) * sqrt(v + mean^2), and x * g - mean * g rounds each part by itself.
template <class T>
void NormalizedGroup<T>::find_errors(const Forward<T>& forward, const Layer& layer) {
  const T mean = center_mean_.widened(known_mean_radius_).magnitude();
  const T ratio = up<3>(1 + mean * mean / variance_.lower);
  const std::uint32_t steps = layer.rounding.roundings;
  const T in_variance = up(forward.execution_error(3 * width_ + 12) * ratio);
  // 1 / sqrt(1 - e) <= 1 + e / 2 + 0.75 e^2, for e up to a half.
  defined_ = in_variance <= T(0.5);
  const T in_root = up<3>(in_variance * (T(0.5) + T(0.75) * in_variance));
  const T in_gain = up<3>(in_root + 2 * forward.execution_error(8) * (1 + in_root));
  const T in_mean =
      centers_ ? forward.execution_error(width_ + 12 + steps) * sqrt_bounds(ratio).upper : 0;
  absolute_error_ = up<4>(in_mean * (1 + in_gain) + T(0x1p-90));
  relative_error_ = up<3>(in_gain + forward.execution_error(6 + steps) * (1 + in_gain));
}

template <class T>
Interval<T> NormalizedGroup<T>::output(std::uint32_t k) const {
  return intersect(deviation(k) * gain_, Interval<T>{-ceiling_, ceiling_});
}

ONNXVERIFY_DEFINE_RULES(Normalize, NormalizeRules)

#define ONNXVERIFY_INSTANTIATE(T) template class NormalizedGroup<T>;
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::core
