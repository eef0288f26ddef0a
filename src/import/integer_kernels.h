// What ONNX Runtime, with default options, does to a quantized graph beyond float32 rounding.
//
// A difference of at most one level is covered by LooseRound. A graph that it rewrites into another
// function is refused, since a proof about the file would not hold of what runs.
#pragma once

#include "import/call.h"

namespace onnxverify::import {

/// Whether input 0 is dequantized, so that the node may become an integer kernel.
bool reads_quantized(const Call& node);

/// Whether the result of this QuantizeLinear may be a level off. Refuses it if it may be more.
bool may_be_a_level_off(Call& quantize);

/// Integer kernels add the int32 bias of a Conv or Gemm straight to their sum, whatever its own
/// scale. Refuses a layer where that scale is not the input's times the weights'.
void check_bias_scale(Call& layer);

/// A MatMul or Gemm of a float input and quantized weights becomes MatMulNBits, which rounds that
/// input to 8 bits. Refuses such a layer. `transposed` is Gemm's transB, which prevents the change.
void check_not_weight_only(Call& layer, bool transposed);

/// Roundings that cover a dequantized bias whose scale has passed that check.
inline constexpr std::uint32_t kBiasRoundings = 7;

}  // namespace onnxverify::import
