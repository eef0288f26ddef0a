#include "proof/softmax_outputs.h"

#include <algorithm>

namespace onnxverify::proof {
namespace {

/// For each score, a row for each end of its difference from the score `chosen` places into its
/// group.
template <class T>
std::vector<plan::ClaimRow<T>> differences(std::uint32_t layer, std::uint32_t size,
                                           std::uint32_t width, std::uint32_t chosen) {
  std::vector<plan::ClaimRow<T>> rows;
  for (std::uint32_t j = 0; j < size; ++j) {
    for (const T sign : {T(1), T(-1)}) {
      rows.push_back({{{layer, j, sign, 0}, {layer, j - j % width + chosen, -sign, 0}}});
    }
  }
  return rows;
}

}  // namespace

template <class T>
void tighten_softmax_outputs(Crown<T>& crown) {
  // Past this many outputs, only the likeliest class is chosen.
  constexpr std::uint32_t kFewOutputs = 16;
  const core::Plan plan = crown.forward().plan();
  const core::Layer& output = plan.output();
  if (output.primitive != core::Primitive::Softmax) {
    return;
  }
  const auto& softmax = plan.parameters<core::SoftmaxParameters>(output);
  if (softmax.mask_at != 0 || softmax.spelled_out != 0) {
    return;
  }
  const core::BoundArrays<T> weights = crown.forward().bounds(output);
  // A LogSoftmax computed as x - L also has an error that grows with the scores themselves.
  T unshared = 0;
  for (std::uint32_t j = 0; softmax.logarithm != 0 && j < output.size; ++j) {
    const T score = crown.forward().input_bounds(output)[j].magnitude();
    unshared = std::max(unshared, core::up(crown.forward().execution_error(2) * score));
  }
  const auto likeliest =
      std::max_element(weights.lower, weights.lower + softmax.width) - weights.lower;
  plan::OwnedForward<T> shifted(plan, crown.forward().kernels(), crown.forward().semantics());
  shifted.clear();
  for (std::uint32_t chosen = 0; chosen < softmax.width; ++chosen) {
    if (output.size > kFewOutputs && chosen != likeliest) {
      continue;
    }
    const std::vector<double> ends = crown.bound_rows(
        differences<T>(plan.input_index(output), output.size, softmax.width, chosen));
    for (std::size_t j = 0; j < output.size; ++j) {
      const core::Interval<T> difference = {static_cast<T>(ends[2 * j]),
                                            static_cast<T>(-ends[2 * j + 1])};
      shifted.input_bounds(output).set(
          j, j % softmax.width == chosen ? core::Interval<T>{0, 0} : difference);
    }
    if (std::ranges::all_of(ends, core::is_finite<double>) &&
        shifted.step(plan.output_index()) == core::Fault::None) {
      for (std::uint32_t j = 0; j < output.size; ++j) {
        weights.set(j, intersect(shifted.bounds(output)[j].widened(unshared), weights[j]));
      }
    }
  }
}

template void tighten_softmax_outputs(Crown<float>&);
template void tighten_softmax_outputs(Crown<double>&);

}  // namespace onnxverify::proof
