// Normalization by the example's own mean and variance: Layer, Instance, Group and RMS.
//
// Relaxation: with g = 1 / sqrt(v), and d0 and g0 near their centres,
// d g = g0 (d + (d0 / g0) (g - g0)) + (d - d0) (g - g0). The last part is small. g is a convex
// function of v, and v is its tangent plus the mean square of the step, so g - g0 is linear in d up
// to an offset that the group shares. The second Coupling takes the mean off x.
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

template <class T>
Interval<T> inverse_root(Interval<T> v) {
  return reciprocal(Interval<T>{sqrt_bounds(v.lower).lower, sqrt_bounds(v.upper).upper});
}

/// What 1 / sqrt(v) - slope * v can be over the group's variances. It is convex, so it is greatest
/// at an end, and it lies above its tangent at the centre.
template <class T>
Interval<T> gain_intercept(const NormalizedGroup<T>& group, T at, T slope) {
  using I = Interval<T>;
  const I v = group.variance();
  const auto value = [&](T point) {
    return inverse_root(I::point(point)) - I::point(point) * slope;
  };
  const I gain = inverse_root(I::point(at));
  const I derivative = gain * gain * gain * T(-0.5) - I::point(slope);
  return {(value(at) + derivative * (v - I::point(at))).lower,
          max(value(v.lower).upper, value(v.upper).upper)};
}

/// The first Coupling: z = g - g0. Returns the width of its offset.
template <class T>
T relax_gain(Forward<T>& forward, const NormalizedGroup<T>& group, const CoupledGroup<T>& kept,
             std::uint32_t width, T g0) {
  using I = Interval<T>;
  const T at = group.variance().middle();
  const T gain_at = inverse_root(I::point(at)).middle();
  const T slope = T(-0.5) * gain_at * gain_at * gain_at;
  const I twice_share = reciprocal(I::point(T(width))) * T(2);
  // v = v0 + (2 / n) sum d0 (d - d0) + mean square of (d - d0).
  I offset = gain_intercept(group, at, slope) - I::point(g0) +
             (group.variance_at_center() + I{0, group.step_square()}) * slope;
  T magnitude = 0;
  for (std::uint32_t k = 0; k < width; ++k) {
    const I d0 = group.deviation_at_center(k);
    const I exact = d0 * twice_share * slope;
    const T gather = exact.middle();
    offset = offset + (exact - I::point(gather)) * I{0, 0}.widened(group.deviation_radius(k)) -
             d0 * gather;
    kept.gather(0)[k] = gather;
    kept.spread(0)[k] = d0.middle() / g0;
    magnitude = max(group.deviation(k).magnitude(), magnitude);
  }
  kept.set_coupling(forward, 0, offset, group.gain().radius_from(g0), magnitude);
  return offset.upper - offset.lower;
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
  const T g0 = group.gain().middle();
  const T gain_radius = group.gain().radius_from(g0);
  const T offset_width = relax_gain(forward, group, kept, normalize.width, g0);
  if (!(offset_width < 2 * gain_radius)) {
    // The gain's own bounds say more than its tangent does.
    const T magnitude = kept.coupling(0).x_magnitude;
    __builtin_memset(kept.gather(0), 0, normalize.width * sizeof(T));
    kept.set_coupling(forward, 0, group.gain() - I::point(g0), gain_radius, magnitude);
  }
  if (normalize.centers != 0) {
    relax_mean(forward, {x.lower + first, x.upper + first}, kept, normalize.width);
  } else {
    kept.clear_coupling(forward, 1, normalize.width);
  }
  for (std::uint32_t k = 0; k < normalize.width; ++k) {
    const I y = forward.bounds(layer)[first + k];
    const I d = group.deviation(k);
    const T spread = kept.spread(0)[k];
    const T gap = up<2>((d - I::point(spread) * g0).magnitude() * gain_radius +
                        group.execution_error(y.magnitude()));
    const T reach = up<4>(g0 * (d.magnitude() + abs(spread) * gain_radius));
    forward.note_magnitude(reach / g0);
    set_lines(kept.lines(), k,
              2 * gap < y.upper - y.lower ? padded(Lines<T>{{g0, -gap}, {g0, gap}}, reach)
                                          : flat_lines(y));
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
  find_variance(forward.plan().template parameters<NormalizeParameters>(layer).epsilon, known);
  // With v this large, no square's underflow matters and no gain is above 2^30.
  if (variance_.lower >= T(0x1p-60) && variance_.finite()) {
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
  const I mean_swing = intersect(known_swing, I{-swing, swing}) * share_;
  I variance = at_center + I{0, step_square_} + mean_swing * T(2);
  if (const T along = (at_center + mean_swing).lower; along > 0) {
    variance.lower = max(down(down(along * along) / at_center.upper), variance.lower);
  }
  const T nearest =
      down(sqrt_bounds(max(at_center.lower, T(0))).lower - sqrt_bounds(step_square_).upper);
  variance.lower = max(variance.lower, nearest > 0 ? down(nearest * nearest) : 0);
  variance = intersect(termwise * share_, variance);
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
  // 1 / sqrt(1 - e) <= 1 + e, for e up to a half.
  defined_ = in_variance <= T(0.5);
  const T in_gain = up<3>(in_variance + 2 * forward.execution_error(8));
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
