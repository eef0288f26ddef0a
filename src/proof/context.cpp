#include "proof/context.h"

#include <algorithm>

#include "plan/workspace.h"
#include "proof/team.h"
#include "simd/simd_kernels.h"

namespace onnxverify::proof {

Context::Context(const plan::CompiledPlan& compiled, const Options& options)
    : compiled_(compiled), options_(options), threads_(thread_count(options.threads)) {}

template <class T>
const core::Kernels<T>& Context::kernels() const {
  return options_.arithmetic == Arithmetic::Ieee ? core::portable_kernels<T>()
                                                 : simd::simd_kernels<T>();
}
template const core::Kernels<float>& Context::kernels() const;
template const core::Kernels<double>& Context::kernels() const;

std::vector<float> Context::evaluate(std::span<const float> input) const {
  const plan::OwnedForward<float> workspace(plan(), kernels<float>(), semantics());
  std::ranges::copy(input, workspace.bounds(plan().layer(0)).lower);
  core::evaluate(workspace);
  const float* output = workspace.bounds(plan().output()).lower;
  return {output, output + plan().output().size};
}

std::string Context::describe(core::Fault fault, std::uint32_t layer) const {
  const std::string node = layer == 0 ? "the input" : "node `" + compiled_.name(layer) + "`";
  if (fault == core::Fault::EmptyRow) {
    return "a softmax row may be fully masked at " + node;
  }
  if (fault == core::Fault::Overflow) {
    return "may overflow at " + node;
  }
  return plan().layer(layer).primitive == core::Primitive::Normalize
             ? "may give NaN at " + node +
                   ": no floor on the variance rules out a negative one-pass result"
             : "may give NaN or infinity at " + node +
                   ": its input may leave the function's domain";
}

double layer_work(core::Plan plan, const core::Layer& layer) {
  constexpr double kElementwise = 6;
  double terms = 0;
  if (layer.primitive == core::Primitive::Linear ||
      layer.primitive == core::Primitive::LinearInt8) {
    terms = plan.parameters<core::LinearParameters>(layer).geometry.terms();
  } else if (layer.primitive == core::Primitive::Product) {
    terms = 2.0 * plan.parameters<core::ProductParameters>(layer).shape.depth;
  } else if (layer.primitive == core::Primitive::Sum || layer.primitive == core::Primitive::Max) {
    terms = plan.parameters<core::GroupParameters>(layer).width;
  }
  return layer.size * (terms + kElementwise);
}

double network_work(core::Plan plan) {
  double work = 0;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    work += layer_work(plan, plan.layer(index));
  }
  return work;
}

}  // namespace onnxverify::proof
