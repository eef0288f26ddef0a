// Layers without weights: Concat, and Sum, which with groups of one is an exact Gather.
#include "core/primitives/groups.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

struct ConcatRules {
  template <class T>
  static void join(const Forward<T>& forward, const Layer& layer, T* BoundArrays<T>::*end) {
    T* target = forward.bounds(layer).*end;
    for (std::uint32_t place = 0; place < layer.input_count; ++place) {
      const Layer& input = forward.plan().input(layer, place);
      __builtin_memcpy(target, forward.bounds(input).*end, input.size * sizeof(T));
      target += input.size;
    }
  }

  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    join(workspace, layer, &BoundArrays<float>::lower);
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    join(forward, layer, &BoundArrays<T>::lower);
    join(forward, layer, &BoundArrays<T>::upper);
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    Scatter<T> job{};
    job.width = 1;
    job.sign = 1;
    for (std::uint32_t place = 0; place < layer.input_count; ++place) {
      const Layer& input = pass.plan().input(layer, place);
      job.first = job.last;
      job.last += input.size;
      pass.scatter(layer, input, job);
    }
  }
};

struct SumRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const Groups groups(workspace.plan(), layer);
    const float* x = workspace.input_bounds(layer).lower;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      float sum = 0;
      groups.for_each(j, [&](std::uint32_t i) { sum = groups.width == 1 ? x[i] : sum + x[i]; });
      workspace.bounds(layer).lower[j] = sum;
    }
  }

  template <class T>
  ONNXVERIFY_FLAT static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Groups groups(forward.plan(), layer);
    const BoundArrays<T> x = forward.input_bounds(layer);
    const BoundArrays<T> y = forward.bounds(layer);
    if (groups.width == 1) {
      for (std::uint32_t j = 0; j < layer.size; ++j) {
        y.set(j, groups.index[j] == kNoElement ? Interval<T>{0, 0} : x[groups.index[j]]);
      }
      return Fault::None;
    }
    // Slack and margin are sums of products of non-negative numbers, so their factors are rounded
    // up for all, once. Our own sum has width - 1 roundings, which leaves one for adding the
    // margin.
    constexpr T kOutward = 1 + 10 * kUnit<T>;
    const T own_error = growth<T>(groups.width);
    const T error = forward.execution_error(layer.rounding.terms + layer.rounding.roundings);
    const T hidden =
        T(groups.width) * forward.plan().template parameters<GroupParameters>(layer).hidden_shift;
    const T floor = up<8>(error * hidden + forward.underflow(layer));
    const T on_mass = error * (1 + own_error) * kOutward;
    const T own_on_mass = own_error * (1 + own_error) * kOutward;
    T* const slacks = forward.relaxes() ? forward.relaxation(layer) : nullptr;
    for (std::uint32_t j = 0, size = layer.size; j < size; ++j) {
      Interval<T> sum = {0, 0};
      T mass = 0;
      groups.for_each(j, [&](std::uint32_t i) {
        sum = {sum.lower + x.lower[i], sum.upper + x.upper[i]};
        mass += max(-x.lower[i], x.upper[i]);
      });
      const T slack = floor + on_mass * mass;
      const T margin = slack + own_on_mass * mass;
      y.set(j, {sum.lower - margin, sum.upper + margin});
      if (slacks != nullptr) {
        slacks[j] = slack;
      }
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    const Groups groups(pass.plan(), layer);
    if (groups.width > 1) {
      pass.kernels().substitute_affine(
          pass.tile(layer), {nullptr, nullptr, layer.size, pass.forward().relaxation(layer)});
    }
    groups.scatter(pass, layer);
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Concat, ConcatRules)
ONNXVERIFY_DEFINE_RULES(Sum, SumRules)

}  // namespace onnxverify::core
