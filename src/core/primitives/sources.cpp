// Layers that a backward pass ends at: the input and constants.
#include "core/functions/floats.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

/// Looks at the bits, since with flush-to-zero a comparison takes a subnormal for 0.
template <class T>
ONNXVERIFY_INLINE bool is_float_subnormal(T x) {
  constexpr Bits<T> kNormal = __builtin_bit_cast(Bits<T>, T(kLeastNormal<float>));
  return (to_bits(x) << 1U) - 1 < (kNormal << 1U) - 1;
}

/// An execution may read a subnormal as 0, so such an end is moved out past all of them.
template <class T>
Interval<T> past_subnormals(Interval<T> x) {
  constexpr T kNormal = std::numeric_limits<float>::min();
  if (is_float_subnormal(x.lower)) {
    x.lower = __builtin_signbit(x.lower) != 0 ? -kNormal : 0;
  }
  if (is_float_subnormal(x.upper)) {
    x.upper = __builtin_signbit(x.upper) != 0 ? 0 : kNormal;
  }
  return x;
}

struct InputRules {
  static void evaluate(const Forward<float>& /*workspace*/, const Layer& /*layer*/) {}

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const BoundArrays<T> x = forward.bounds(layer);
    for (std::uint32_t j = 0, size = layer.size; j < size; ++j) {
      x.set(j, past_subnormals(x[j]));
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    pass.concretize(layer);
  }
};

struct ConstantRules : InputRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const Plan plan = workspace.plan();
    const auto* values = plan.at<float>(plan.parameters<ConstantParameters>(layer).values_at);
    __builtin_memcpy(workspace.bounds(layer).lower, values, layer.size * sizeof(float));
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Plan plan = forward.plan();
    const auto& parameters = plan.parameters<ConstantParameters>(layer);
    const auto* values = plan.at<float>(parameters.values_at);
    const auto* radius = plan.optional_at<float>(parameters.radius_at);
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      const auto value = Interval<float>::point(values[j]);
      const bool exact = radius == nullptr || (radius[j] == 0 && !is_float_subnormal(radius[j]));
      const Interval<float> held = past_subnormals(exact ? value : value.widened(radius[j]));
      forward.bounds(layer).set(j, {held.lower, held.upper});
    }
    return Fault::None;
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Input, InputRules)
ONNXVERIFY_DEFINE_RULES(Constant, ConstantRules)

}  // namespace onnxverify::core
