// The statistics of one group of a Normalize layer over its box, and what an execution does to
// them.
#pragma once

#include "core/elementary.h"
#include "core/primitives/coupling.h"

namespace onnxverify::core {

/// 1 / sqrt(v), for v above 0.
template <class T>
Interval<T> inverse_root(Interval<T> v) {
  return reciprocal(Interval<T>{sqrt_bounds(v.lower).lower, sqrt_bounds(v.upper).upper});
}

/// Bounds on sums over a group, for which the host can do far better than the box: of x, of x times
/// the middle of NormalizedGroup::deviation_at_center, and the variance without epsilon.
template <class T>
struct Statistics {
  Interval<T> plain;
  Interval<T> weighted;
  Interval<T> variance;
};

/// Where a Host Plan keeps them, for the group that begins at `first`.
template <class T>
Statistics<T>& statistics_of(const Forward<T>& forward, const Layer& layer, std::uint32_t first) {
  const std::uint32_t width = forward.plan().template parameters<NormalizeParameters>(layer).width;
  T* const all = forward.relaxation(layer) + coupled_size(layer, width);
  return reinterpret_cast<Statistics<T>*>(all)[first / width];
}

/// With c the centre of the box, d = x - mean(x) and v = mean(d^2) + epsilon, the output is
/// d / sqrt(v). Without centring, d is x.
template <class T>
class NormalizedGroup {
 public:
  NormalizedGroup(const Forward<T>& forward, const Layer& layer, std::uint32_t first);

  /// False if epsilon is negative, or v may be 0 or, computed in one pass, near or below it.
  /// Nothing else then holds.
  [[nodiscard]] bool is_defined() const { return defined_; }
  /// d at the centre, and the most that d moves from it.
  [[nodiscard]] Interval<T> deviation_at_center(std::uint32_t k) const;
  [[nodiscard]] T deviation_radius(std::uint32_t k) const;
  [[nodiscard]] Interval<T> deviation(std::uint32_t k) const {
    return deviation_at_center(k).widened(deviation_radius(k));
  }
  /// v at the centre.
  [[nodiscard]] Interval<T> variance_at_center() const { return center_variance_; }
  /// With d0 the deviation at the centre, the mean of d0 * (d - d0).
  [[nodiscard]] Interval<T> swing() const { return swing_; }
  /// At least the mean square of a step from the centre.
  [[nodiscard]] T step_square() const { return step_square_; }
  /// 1 / sqrt(v).
  [[nodiscard]] Interval<T> gain() const { return gain_; }
  /// The real output.
  [[nodiscard]] Interval<T> output(std::uint32_t k) const;
  /// How far an executed output can be from a real one of this magnitude, for the same input.
  [[nodiscard]] T execution_error(T magnitude) const {
    return up<2>(absolute_error_ + relative_error_ * magnitude);
  }

 private:
  void find_variance(T epsilon, const Statistics<T>* known);
  void find_errors(const Forward<T>& forward, const Layer& layer);

  BoundArrays<T> x_;
  std::uint32_t width_;
  bool centers_;
  bool defined_ = false;
  Interval<T> share_;
  Interval<T> center_mean_ = {0, 0};
  /// The most that the mean moves over the box, and the same with what else is known.
  T mean_radius_ = 0;
  T known_mean_radius_ = 0;
  T step_square_ = 0;
  T ceiling_ = 0;
  Interval<T> center_variance_ = {0, 0};
  Interval<T> swing_ = {0, 0};
  Interval<T> variance_ = {0, 0};
  Interval<T> gain_ = {0, 0};
  T absolute_error_ = 0;
  T relative_error_ = 0;
};

}  // namespace onnxverify::core
