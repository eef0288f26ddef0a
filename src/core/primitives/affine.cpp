// Elementwise affine layers: a chain of constant scales and shifts, and the sum of two tensors.
//
// Either may be joined into a sum before it. What it adds then meets each of that sum's roundings;
// the sum's own terms pay for the longer sum in their own layer.
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

struct ScaleShiftRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const Plan plan = workspace.plan();
    const auto& affine = plan.parameters<AffineParameters>(layer);
    const auto* scale = plan.at<float>(affine.scale_at);
    const auto* shift = plan.at<float>(affine.shift_at);
    const float* x = workspace.input_bounds(layer).lower;
    float* y = workspace.bounds(layer).lower;
    for (std::uint32_t j = 0, k = 0; j < layer.size; ++j, k = k + 1 == affine.period ? 0 : k + 1) {
      y[j] = scale[k] * x[j] + shift[k];
    }
  }

  template <class T>
  ONNXVERIFY_FLAT static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Plan plan = forward.plan();
    const auto& affine = plan.parameters<AffineParameters>(layer);
    const auto* scale = plan.at<float>(affine.scale_at);
    const auto* shift = plan.at<float>(affine.shift_at);
    const auto* shift_magnitude = plan.at<float>(affine.shift_magnitude_at);
    const Rounding& rounding = layer.rounding;
    // The extra u is for our own product: scale * x here, and A * scale going back.
    const T on_product =
        up(forward.execution_error(rounding.roundings, rounding.stored) + kUnit<T>);
    const T on_shift =
        forward.execution_error(rounding.terms + rounding.roundings, rounding.stored);
    const T underflow = forward.underflow(layer);
    const BoundArrays<T> x = forward.input_bounds(layer);
    const BoundArrays<T> y = forward.bounds(layer);
    T* const slacks = forward.relaxes() ? forward.relaxation(layer) : nullptr;
    for (std::uint32_t j = 0, k = 0; j < layer.size; ++j, k = k + 1 == affine.period ? 0 : k + 1) {
      const Interval<T> scaled = hull(Interval<T>::point(scale[k] * x.lower[j]),
                                      Interval<T>::point(scale[k] * x.upper[j]));
      const T slack =
          up<4>(on_product * scaled.magnitude() + on_shift * shift_magnitude[k] + underflow);
      y.set(j, (scaled + Interval<T>::point(shift[k])).widened(slack));
      if (slacks != nullptr) {
        slacks[j] = slack;
      }
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    const Plan plan = pass.plan();
    const auto& affine = plan.parameters<AffineParameters>(layer);
    pass.kernels().substitute_affine(
        pass.tile(layer), {plan.at<float>(affine.scale_at), plan.at<float>(affine.shift_at),
                           affine.period, pass.forward().relaxation(layer)});
    pass.send(layer, plan.input(layer));
  }
};

struct AddRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const bool subtract = workspace.plan().parameters<AddParameters>(layer).subtract != 0;
    const float* first = workspace.input_bounds(layer, 0).lower;
    const float* second = workspace.input_bounds(layer, 1).lower;
    float* y = workspace.bounds(layer).lower;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      y[j] = subtract ? first[j] - second[j] : first[j] + second[j];
    }
  }

  template <class T>
  ONNXVERIFY_FLAT static Fault bound(Forward<T>& forward, const Layer& layer) {
    const auto& add = forward.plan().template parameters<AddParameters>(layer);
    const T on_first = forward.execution_error(add.second_terms + layer.rounding.roundings);
    const T on_second = forward.execution_error(layer.rounding.terms + layer.rounding.roundings);
    const T underflow = forward.underflow(layer);
    const BoundArrays<T> first = forward.input_bounds(layer, 0);
    const BoundArrays<T> second = forward.input_bounds(layer, 1);
    const BoundArrays<T> y = forward.bounds(layer);
    T* const slacks = forward.relaxes() ? forward.relaxation(layer) : nullptr;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      const Interval<T> a = first[j];
      const Interval<T> b = add.subtract != 0 ? -second[j] : second[j];
      const T slack = up<3>(on_first * a.magnitude() + on_second * b.magnitude() + underflow);
      y.set(j, (a + b).widened(slack));
      if (slacks != nullptr) {
        slacks[j] = slack;
      }
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    const Plan plan = pass.plan();
    pass.kernels().substitute_affine(
        pass.tile(layer), {nullptr, nullptr, layer.size, pass.forward().relaxation(layer)});
    pass.send(layer, plan.input(layer, 1),
              plan.parameters<AddParameters>(layer).subtract != 0 ? T(-1) : T(1));
    pass.send(layer, plan.input(layer, 0));
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(ScaleShift, ScaleShiftRules)
ONNXVERIFY_DEFINE_RULES(Add, AddRules)

}  // namespace onnxverify::core
