#include "core/forward.h"

#include "core/primitives/primitives.h"

namespace onnxverify::core {

template <class T>
Forward<T>::Forward(Plan plan, const Kernels<T>& kernels, Semantics semantics, void* memory)
    : plan_(plan),
      kernels_(kOnDevice ? nullptr : &kernels),
      values_(static_cast<T*>(memory)),
      peaks_(values_ + plan.header().values),
      terms_(reinterpret_cast<ApplyTerm<T>*>(peaks_ + plan.layer_count())),
      live_(reinterpret_cast<std::uint32_t*>(terms_ + plan.header().chunk)),
      semantics_(semantics) {}

template <class T>
std::size_t Forward<T>::bytes(Plan plan) {
  const Header& header = plan.header();
  return (std::size_t{header.values} + header.layers) * sizeof(T) +
         header.chunk * sizeof(ApplyTerm<T>) +
         std::size_t{header.bit_words} * sizeof(std::uint32_t);
}

/// Sets the live set if anything reads it, and returns at least the largest magnitude, or NaN.
template <class T>
T Forward<T>::survey(const Layer& layer) {
  const bool keeps_live = relaxes() || !has_tuned_kernels();
  if (layer.primitive == Primitive::Linear || layer.primitive == Primitive::LinearInt8) {
    if (keeps_live) {
      set_live(layer, nullptr);
    }
    return linear_peak_;
  }
  if (!keeps_live && layer.has(Layer::kSelects)) {
    return peaks_[plan_.input_index(layer)];
  }
  const BoundArrays<T> y = bounds(layer);
  return kernels().survey(y.lower, y.upper, layer.size, live_ + layer.bits);
}

template <class T>
Fault Forward<T>::step(std::uint32_t index) {
  const Layer& layer = plan_.layer(index);
  const bool executed = semantics() == Semantics::Float32;
  if (index == 0) {
    largest_ = 1;
  }
  for (std::uint32_t place = 0; executed && place < layer.input_count; ++place) {
    if (!(peaks_[plan_.input_index(layer, place)] <= layer.rounding.input_limit)) {
      return Fault::Overflow;
    }
  }
  Fault fault = Fault::Undefined;
  with_rule(layer.primitive, [&]<class Rule>(Rule) { fault = Rule::bound(*this, layer); });
  if (fault != Fault::None) {
    return fault;
  }
  const T peak = survey(layer);
  peaks_[index] = peak;
  note_magnitude(peak);
  const T limit = executed ? std::numeric_limits<float>::max() : std::numeric_limits<T>::max();
  return peak <= limit ? Fault::None : Fault::Overflow;
}

void evaluate_layer(const Forward<float>& workspace, std::uint32_t index) {
  const Layer& layer = workspace.plan().layer(index);
  with_rule(layer.primitive, [&]<class Rule>(Rule) { Rule::evaluate(workspace, layer); });
}

void evaluate(const Forward<float>& workspace) {
  for (std::uint32_t index = 1; index < workspace.plan().layer_count(); ++index) {
    evaluate_layer(workspace, index);
  }
}

#define ONNXVERIFY_INSTANTIATE(T) template class Forward<T>;
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::core
