#include "import/integer_kernels.h"

#include <algorithm>
#include <cmath>

namespace onnxverify::import {
namespace {

using Kinds = std::initializer_list<std::string_view>;

/// Runtimes look back through any number of nodes, so these walks must too. Charging each step as
/// this many words is what bounds their time.
constexpr std::size_t kWordsForStep = 64;

using Step = std::optional<Call> (Call::*)(std::size_t) const;

/// The producer of an input, before any nodes of those kinds.
std::optional<Call> look_through(const Call& node, std::size_t i, Kinds kinds,
                                 Step step = &Call::producer) {
  std::optional<Call> source = (node.*step)(i);
  while (source && source->is_one_of(kinds)) {
    node.builder().charge(kWordsForStep);
    source = (*source.*step)(0);
  }
  node.builder().charge(kWordsForStep);
  return source;
}

/// The producer of an input, before any nodes that quantization is moved across or that it absorbs.
std::optional<Call> source_of(const Call& node, std::size_t i, Step step = &Call::producer) {
  return look_through(node, i,
                      {"Identity", "Dropout", "Reshape", "Flatten", "Transpose", "Squeeze",
                       "Unsqueeze", "Slice", "MaxPool", "Relu", "Clip"},
                      step);
}

/// The scales of an input, if it is dequantized.
std::optional<Value> scales_of(const Call& node, std::size_t i) {
  std::optional<Call> source = source_of(node, i);
  // A Pad is merged into the Conv or pool that reads it.
  while (source && source->is("Pad")) {
    source = source_of(*source, 0);
  }
  if (source && source->is("DequantizeLinear")) {
    return source->input(1);
  }
  return std::nullopt;
}

double greatest(const Value& scales) {
  double result = 0;
  for (std::size_t j = 0, size = scales.size(); j < size; ++j) {
    result = std::max(result, scales.real(j));
  }
  return result;
}

double least(const Value& scales) {
  double result = scales.real(0);
  for (std::size_t j = 0, size = scales.size(); j < size; ++j) {
    result = std::min(result, scales.real(j));
  }
  return result;
}

bool same_parameters(Call& first, Call& second) {
  const auto zero = [](Call& node) { return node.has_input(2) ? node.input(2).real(0) : 0; };
  return is_all(first.input(1), second.input(1).real(0)) && zero(first) == zero(second);
}

/// Two pairs in a row are merged into one, with a new scale. Before that a Transpose between them
/// may be moved away, and reshapes that undo each other removed.
void check_not_requantized(Call& quantize) {
  std::optional<Call> earlier =
      look_through(quantize, 0, {"Transpose", "Reshape", "Squeeze", "Unsqueeze"});
  if (!earlier || !earlier->is("DequantizeLinear") || !earlier->producer(0, "QuantizeLinear") ||
      earlier->input(0).is_constant() || earlier->input(1).size() != 1) {
    return;
  }
  const std::optional<Call> reshaped =
      look_through(quantize, 0, {"Reshape", "Squeeze", "Unsqueeze"});
  const bool transposed = reshaped && reshaped->is("Transpose");
  if ((transposed || earlier->result().shape == quantize.input(0).shape) &&
      !same_parameters(quantize, *earlier)) {
    refuse(
        "it directly follows a quantization with another scale or zero point, and ONNX Runtime "
        "merges the two into a different function; remove one");
  }
}

/// QLinearSoftmax multiplies its table, whose top is the greatest float32 over width * e^5, by
/// 1 / scale. When that overflows, the greatest weight comes out as 0.
void check_softmax_scale(Call& softmax, double scale) {
  const Value& weights = softmax.result();
  const auto* primitive = softmax.builder().operation<graph::Softmax>(weights.node);
  if (primitive != nullptr && 1 / scale > 148.0 * primitive->width) {
    refuse("scale {} after a Softmax of width {} overflows ONNX Runtime's integer kernel", scale,
           primitive->width);
  }
}

/// A Conv or Gemm, with the steps after it that are folded into it.
struct Layer {
  Call node;
  bool has_folded_steps;
};

std::optional<Layer> layer_before(const Call& quantize) {
  // A MatMul becomes a Gemm only with an Add after it, though one of zeros will do.
  if (const std::optional<Call> written = source_of(quantize, 0, &Call::written_producer);
      written && written->is("MatMul")) {
    return std::nullopt;
  }
  std::optional<Call> node = source_of(quantize, 0);
  for (bool folded = false; node; folded = true) {
    if (node->is_one_of({"Conv", "ConvTranspose", "Gemm", "MatMul"})) {
      return Layer{*node, folded};
    }
    if (!node->is_one_of({"Add", "Mul", "BatchNormalization"})) {
      break;
    }
    const bool constant_first = node->input(0).is_constant();
    if (!constant_first && !node->input(1).is_constant()) {
      break;
    }
    node = source_of(*node, constant_first ? 1 : 0);
  }
  return std::nullopt;
}

/// Between quantized tensors, float weights and biases are quantized too. Returns whether that
/// happens to the bias, which moves by up to half of the input's scale times the weights'.
bool bias_gets_quantized(Layer& layer, double output_scale) {
  const std::optional<Value> input_scales = scales_of(layer.node, 0);
  if (!input_scales || !layer.node.input(1).is_constant()) {
    return false;
  }
  const std::optional<Value> weight_scales = scales_of(layer.node, 1);
  if (!weight_scales) {
    refuse(
        "the layer before it has float weights between quantized tensors, which ONNX Runtime "
        "quantizes by itself; quantize them in the model");
  }
  if (!layer.has_folded_steps && (!layer.node.has_input(2) || scales_of(layer.node, 2))) {
    return false;
  }
  if (greatest(*input_scales) * greatest(*weight_scales) > output_scale) {
    refuse(
        "the layer before it has a float bias, which ONNX Runtime may round by more than half a "
        "level; quantize it in the model");
  }
  return true;
}

}  // namespace

bool reads_quantized(const Call& node) {
  return scales_of(node, 0).has_value();
}

bool may_be_a_level_off(Call& quantize) {
  check_not_requantized(quantize);
  const double scale = least(quantize.input(1));
  std::optional<Call> source = source_of(quantize, 0);
  // These kernels round a rearranged sum, or after adding the zero point, or use a table.
  if (source && source->is_one_of({"Add", "Mul", "AveragePool", "Softmax"}) &&
      scales_of(*source, 0)) {
    if (source->is("Softmax")) {
      check_softmax_scale(*source, scale);
    }
    return true;
  }
  // A linear Resize runs on the levels and truncates. Its weights may have only 10 bits, which
  // moves the result by under half a level more.
  if (source && source->is("Resize") && scales_of(*source, 0)) {
    return source->choice("mode", {"nearest", "linear", "cubic"}) != "nearest";
  }
  std::optional<Layer> layer = layer_before(quantize);
  return layer && bias_gets_quantized(*layer, scale);
}

void check_not_weight_only(Call& layer, bool transposed) {
  if (!layer.input(1).is_constant() || layer.input(0).is_constant() || !scales_of(layer, 1) ||
      (transposed && layer.producer(1, "DequantizeLinear"))) {
    return;
  }
  // Here it is a quantized input that excuses the node, so only what ONNX Runtime is sure to see
  // counts. It keeps a Mul by a list of ones, say, and does not look out of a subgraph.
  const std::optional<Call> source = look_through(
      layer, 0,
      {"Identity", "Dropout", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice", "MaxPool"},
      &Call::written_producer);
  if (!source || !source->is("DequantizeLinear")) {
    refuse(
        "its weights are quantized and its input is not, and ONNX Runtime then rounds the input to "
        "8 bits by itself; quantize the input in the model, or store the weights as float32");
  }
}

void check_bias_scale(Call& layer) {
  const std::optional<Value> input = scales_of(layer, 0);
  const std::optional<Value> weights = scales_of(layer, 1);
  std::optional<Call> bias = layer.producer(2, "DequantizeLinear");
  if (!input || !weights || !bias || bias->input(0).type != Type::Int32) {
    return;
  }
  if (is_all(bias->input(0), 0) && (!bias->has_input(2) || is_all(bias->input(2), 0))) {
    // An exporter stores equal biases once, so one of zeros may have another layer's scale.
    return;
  }
  const Value& own = bias->input(1);
  for (std::size_t j = 0; j < std::max(own.size(), weights->size()); ++j) {
    const double assumed = input->real(0) * weights->real(j % weights->size());
    if (std::abs(own.real(j % own.size()) - assumed) > 0x1p-22 * assumed) {
      refuse(
          "its bias has scale {}, but integer kernels take it to be {}, the input's times the "
          "weights'",
          own.real(j % own.size()), assumed);
    }
  }
}

}  // namespace onnxverify::import
