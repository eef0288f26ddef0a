// A function of one variable on each neuron. A Host Plan keeps the lines; any other makes them
// again from the input's bounds, a word of neurons at a time, which saves four scalars a neuron.
#include "core/bits.h"
#include "core/padding.h"
#include "core/primitives/primitives.h"

namespace onnxverify::core {
namespace {

template <class T>
Lines<T> padded_lines(const Activation& activation, Interval<T> x, Semantics semantics) {
  return padded(relax(activation, x, semantics), x);
}

/// Constant in a build that has no other function.
bool is_relu(const Activation& activation) {
  return (ONNXVERIFY_FUNCTIONS >> 1U) == 0 || activation.function == Function::Relu;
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
      y[j] = is_relu(activation) ? (x[j] <= 0 ? 0 : x[j]) : core::evaluate(activation, x[j]);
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
    if (is_relu(activation)) {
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

  template <class T>
  static void substitute_without_kept_lines(Backward<T>& pass, const Layer& layer) {
    const auto& activation = pass.plan().template parameters<Activation>(layer);
    const BoundArrays<T> x = pass.forward().input_bounds(layer);
    const LineArrays<T> lines = line_arrays(static_cast<T*>(pass.scratch()), kWordBits);
    Tile<T> word = pass.tile(layer);
    for (std::uint32_t first = 0; first < layer.size; first += kWordBits) {
      word.size = min(layer.size - first, kWordBits);
      for_each_bit(word.active, 0, word.size, [&](std::uint32_t j) {
        set_lines(lines, j, padded_lines(activation, x[first + j], pass.forward().semantics()));
      });
      pass.kernels().substitute_lines(word, lines);
      word.coefficients += std::size_t{word.size} * word.lanes;
      ++word.active;
    }
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    if (pass.plan().is_for_host()) {
      pass.kernels().substitute_lines(pass.tile(layer),
                                      line_arrays(pass.forward().relaxation(layer), layer.size));
    } else {
      substitute_without_kept_lines(pass, layer);
    }
    pass.send(layer, pass.plan().input(layer));
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Activation, ActivationRules)

}  // namespace onnxverify::core
