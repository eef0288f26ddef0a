// What ONNX Runtime, with default options, does to a quantized graph beyond float32 rounding.
//
// A difference of at most one level is covered by LooseRound. A graph that it rewrites into another
// function is refused, since a proof about the file would not hold of what runs.
#pragma once

#include "import/call.h"

namespace onnxverify::import {

/// Whether the result of this QuantizeLinear may be a level off. Refuses it if it may be more.
bool may_be_a_level_off(Call& quantize);

/// Integer kernels add the int32 bias of a Conv or Gemm straight to their sum, whatever its own
/// scale. Refuses a layer where that scale is not the input's times the weights'.
void check_bias_scale(Call& layer);

/// Roundings that cover a dequantized bias whose scale has passed that check.
inline constexpr std::uint32_t kBiasRoundings = 7;

}  // namespace onnxverify::import
