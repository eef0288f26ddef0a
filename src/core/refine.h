// CROWN's bounds for the neurons between the layers, and for the rows of a property.
#pragma once

#include <cstdint>

#include "core/backward.h"

namespace onnxverify::core {

/// One end of one neuron's bounds.
struct End {
  std::uint32_t neuron : 31;
  std::uint32_t upper : 1;
};

/// Whether tighter bounds on this neuron of a Layer::kRefined would give a tighter relaxation.
/// Bounding the upper end first spares the lower end of each ReLU that it shows to be dead.
template <class T>
bool is_unstable(const Forward<T>& forward, const Layer& layer, std::uint32_t neuron) {
  const Interval<T> x = forward.bounds(layer)[neuron];
  if (layer.activation == 0) {
    return x.lower < x.upper;
  }
  const Plan plan = forward.plan();
  const auto& activation = plan.parameters<Activation>(plan.layer(layer.activation));
  return activation.function == Function::Relu ? min(-x.lower, x.upper) > 0
                                               : !is_linear_on(activation, x);
}

/// The widest tile of a device. Rows in one tile share their sums' order, and so their last places.
inline constexpr std::uint32_t kDeviceLanes = 4;

/// The next tile in a device's order: the unstable neurons' upper ends, and then their lower ends.
/// `cursor` starts at 0. Returns how many of the `lanes` places in `ends` it has filled.
template <class T>
std::uint32_t take_ends(const Forward<T>& forward, const Layer& layer, std::uint32_t& cursor,
                        End* ends, std::uint32_t lanes) {
  std::uint32_t count = 0;
  for (; count < lanes && cursor < 2 * layer.size; ++cursor) {
    const bool upper = cursor < layer.size;
    const std::uint32_t neuron = upper ? cursor : cursor - layer.size;
    if (is_unstable(forward, layer, neuron)) {
      ends[count++] = {neuron, upper ? 1U : 0U};
    }
  }
  return count;
}

/// Starts a pass with one row for each end.
template <class T>
void seed_ends(Backward<T>& pass, const Layer& layer, const End* ends, std::uint32_t count);

/// Tightens one end by the lower bound of its row.
template <class T>
void tighten_end(const BoundArrays<T>& bounds, End end, T row_bound) {
  if (end.upper != 0) {
    bounds.upper[end.neuron] = min(-row_bound, bounds.upper[end.neuron]);
  } else {
    bounds.lower[end.neuron] = max(row_bound, bounds.lower[end.neuron]);
  }
}

/// One backward pass for as many ends of the latest layer as the pass has lanes.
template <class T>
void refine(Backward<T>& pass, std::uint32_t index, const End* ends, std::uint32_t count);

/// A term of a row, whose exact coefficient is within `uncertainty` of `coefficient`. In a Plan
/// that is not for the host, the layer must be the input, the output or the input of a Softmax.
template <class T>
struct RowTerm {
  std::uint32_t layer;
  std::uint32_t neuron;
  T coefficient;
  T uncertainty;
};

/// Adds the row's terms that lie on layer `index`, just before that layer is substituted.
template <class T>
void seed_terms(Backward<T>& pass, std::uint32_t index, const RowTerm<T>* terms,
                std::uint32_t count, std::uint32_t lane);

/// A lower bound of the row from its neurons' bounds alone; exact for one neuron or its negative.
template <class T>
T interval_bound(const Forward<T>& forward, const RowTerm<T>* terms, std::uint32_t count);

}  // namespace onnxverify::core
