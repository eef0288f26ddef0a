// What an execution does to a softmax's scores and weights.
#include "core/primitives/softmax.h"

namespace onnxverify::core {

MaskEntry mask_of(Plan plan, const SoftmaxParameters& softmax, std::uint32_t j) {
  return softmax.mask_at == 0 ? MaskEntry{MaskEntry::Kind::Adds, 0}
                              : plan.at<MaskEntry>(softmax.mask_at)[j % softmax.mask_period];
}

template <class T>
Interval<T> mask_offset(const Forward<T>& forward, const Layer& layer, std::uint32_t j) {
  const MaskEntry mask =
      mask_of(forward.plan(), forward.plan().template parameters<SoftmaxParameters>(layer), j);
  if (mask.offset == 0) {
    return {0, 0};
  }
  if (mask.offset < -4 * kHugeScore) {
    return {-kInfinity<T>, -3 * kHugeScore};
  }
  // The penalty may be joined into the sum that makes the score.
  const T error = forward.execution_error(layer.rounding.terms + layer.rounding.roundings, 1);
  const T magnitude = forward.input_bounds(layer)[j].magnitude();
  return Interval<T>::point(mask.offset)
      .widened(up<3>(error * abs(T(mask.offset)) + error * magnitude));
}

template <class T>
Interval<T> masked_score(const Forward<T>& forward, const Layer& layer, std::uint32_t j) {
  const auto& softmax = forward.plan().template parameters<SoftmaxParameters>(layer);
  const MaskEntry mask = mask_of(forward.plan(), softmax, j);
  const Interval<T> x = forward.input_bounds(layer)[j];
  if (mask.kind == MaskEntry::Kind::Adds && mask.offset == 0) {
    return x;
  }
  const Interval<T> offset = mask_offset(forward, layer, j);
  return mask.kind == MaskEntry::Kind::Adds ? x + offset : offset;
}

template <class T>
T softmax_log_error(Plan plan, Semantics semantics, const Layer& layer, T gap) {
  const auto& softmax = plan.parameters<SoftmaxParameters>(layer);
  if (semantics == Semantics::Real) {
    return 0;
  }
  // Subtracting the maximum rounds, and exp turns that into a relative error: 4 ulps are allowed
  // for each unit of the gap, and 16 besides. The denominator is a sum of `width` such terms, and
  // its logarithm, at most log(width), is within 16 ulps. A weight past the vanishing gap is dust.
  const T ulps = 16 + 4 * (softmax.logarithm != 0 ? gap : min(gap, T(kVanishingGap)));
  const std::uint32_t sum_roundings = softmax.width * (softmax.logarithm != 0 ? 16 : 2) + 8;
  return up<4>(ulps * 2 * kUnit<float> +
               growth<T, float>(sum_roundings + layer.rounding.roundings));
}

template <class T>
T softmax_total_error(const Forward<T>& forward, const Layer& layer) {
  const auto& softmax = forward.plan().template parameters<SoftmaxParameters>(layer);
  const T error = softmax_log_error(forward.plan(), forward.semantics(), layer, T(kVanishingGap));
  // exp(e) - 1 <= e + e^2, for e up to 1.
  return error <= 1 ? up<4>(error + error * error + T(softmax.width) * kSpelledOutUnderflow)
                    : kInfinity<T>;
}

#define ONNXVERIFY_INSTANTIATE(T)                                                    \
  template Interval<T> mask_offset(const Forward<T>&, const Layer&, std::uint32_t);  \
  template Interval<T> masked_score(const Forward<T>&, const Layer&, std::uint32_t); \
  template T softmax_log_error(Plan, Semantics, const Layer&, T);                    \
  template T softmax_total_error(const Forward<T>&, const Layer&);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::core
