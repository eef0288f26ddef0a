// A function of one variable on each neuron. A Host Plan keeps the lines; any other makes them
// again from the input's bounds, a word of neurons at a time, which saves four scalars a neuron.
#include "core/bits.h"
#include "core/padding.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

/// Whether it is a ReLU, which is constant in a build that has no other function.
bool needs_no_rule(const Activation& activation) {
  return (ONNXVERIFY_FUNCTIONS >> 1U) == 0 || activation.function == Function::Relu;
}

/// A ReLU is padded as Kernels::relu pads it, so that lines made again are the ones a host keeps.
template <class T>
Lines<T> padded_lines(const Activation& activation, Interval<T> x, Semantics semantics) {
  const Lines<T> lines = relax(activation, x, semantics);
  return needs_no_rule(activation) ? padded(lines, x.magnitude()) : padded(lines, x);
}

bool has_domain(Function function) {
  return function == Function::Log || function == Function::Sqrt ||
         function == Function::Reciprocal || function == Function::Pow;
}

struct ActivationRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const auto& activation = workspace.plan().parameters<Activation>(layer);
    const float* x = workspace.input_bounds(layer).lower;
    float* y = workspace.bounds(layer).lower;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      y[j] = needs_no_rule(activation) ? (x[j] <= 0 ? 0 : x[j]) : core::evaluate(activation, x[j]);
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const auto& activation = forward.plan().template parameters<Activation>(layer);
    const BoundArrays<T> x = forward.input_bounds(layer);
    const BoundArrays<T> y = forward.bounds(layer);
    const bool keeps_lines = forward.relaxes() && forward.plan().is_for_host();
    const LineArrays<T> lines =
        keeps_lines ? line_arrays(forward.relaxation(layer), layer.size) : LineArrays<T>{};
    if (needs_no_rule(activation)) {
      forward.kernels().relu(x.lower, x.upper, layer.size, y.lower, y.upper, lines);
      return Fault::None;
    }
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      const Interval<T> reached = range(activation, x[j], forward.semantics());
      if (!reached.finite()) {
        return has_domain(activation.function) && x.lower[j] <= kDust<T> ? Fault::Undefined
                                                                         : Fault::Overflow;
      }
      y.set(j, reached);
      if (keeps_lines) {
        set_lines(lines, j, padded_lines(activation, x[j], forward.semantics()));
      }
    }
    return Fault::None;
  }

  /// The lines of the active neurons in the word that begins at neuron `first`.
  template <class T>
  static LineArrays<T> lines_of_word(Backward<T>& pass, const Layer& layer, const Tile<T>& word,
                                     std::uint32_t first) {
    if (pass.plan().is_for_host()) {
      return line_arrays(pass.forward().relaxation(layer) + first, layer.size);
    }
    const auto& activation = pass.plan().template parameters<Activation>(layer);
    const BoundArrays<T> x = pass.forward().input_bounds(layer);
    const LineArrays<T> lines = line_arrays(static_cast<T*>(pass.scratch()), kWordBits);
    for_each_bit(word.active, 0, word.size, [&](std::uint32_t j) {
      set_lines(lines, j, padded_lines(activation, x[first + j], pass.forward().semantics()));
    });
    return lines;
  }

  /// The portable kernels take a word at a time from any Plan, so that its layout changes no bit.
  template <class T>
  static void substitute_lines(Backward<T>& pass, const Layer& layer) {
    const bool at_once = pass.plan().is_for_host() && pass.kernels().lane_multiple > 1;
    const std::uint32_t step = at_once ? layer.size : kWordBits;
    Tile<T> word = pass.tile(layer);
    for (std::uint32_t first = 0; first < layer.size; first += step) {
      word.size = min(layer.size - first, step);
      pass.kernels().substitute_lines(word, lines_of_word(pass, layer, word, first));
      word.coefficients += std::size_t{word.size} * word.lanes;
      ++word.active;
    }
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    if (pass.forward().has_tuned_kernels() &&
        needs_no_rule(pass.plan().template parameters<Activation>(layer))) {
      const BoundArrays<T> x = pass.forward().input_bounds(layer);
      pass.kernels().substitute_relu(pass.tile(layer), x.lower, x.upper);
    } else {
      substitute_lines(pass, layer);
    }
    pass.send(layer, pass.plan().input(layer));
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Activation, ActivationRules)

}  // namespace onnxverify::core
