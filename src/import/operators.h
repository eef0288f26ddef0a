// The ONNX operators. Each function lowers one node and returns its first output.
#pragma once

#include <string_view>

#include "import/call.h"

namespace onnxverify::import {

struct Operator {
  std::string_view name;
  /// The first opset of its domain that has it.
  std::int64_t since;
  Value (*lower)(Call&);
  std::string_view domain = {};
};

/// The node's row of the table. Refuses a node that has none.
const Operator& find_operator(const OnnxNode& node);
bool is_supported(std::string_view domain, std::string_view name);
/// Lowers a node whose inputs are in the scope, and adds its outputs. Returns the first.
Value apply(const Operator& row, const OnnxNode& node, Scope& scope, Builder& builder);

// op_arithmetic.cpp
Value lower_arithmetic(Call& call);
Value lower_mod(Call& call);
Value lower_neg(Call& call);
Value lower_pow(Call& call);
Value lower_sum(Call& call);
Value lower_extremum(Call& call);
Value lower_matmul(Call& call);
Value lower_gemm(Call& call);

// op_activations.cpp
Value lower_function(Call& call, core::Function function);
Value lower_relu(Call& call);
Value lower_clip(Call& call);
Value lower_ceil(Call& call);
Value lower_round(Call& call);
Value lower_leaky_relu(Call& call);
Value lower_prelu(Call& call);
Value lower_elu(Call& call);
Value lower_celu(Call& call);
Value lower_mish(Call& call);
Value lower_softsign(Call& call);
Value lower_selu(Call& call);
Value lower_gelu(Call& call);
Value lower_swish(Call& call);
Value lower_hard_sigmoid(Call& call);
Value lower_hard_swish(Call& call);

// op_logic.cpp
Value lower_comparison(Call& call);
Value lower_connective(Call& call);
Value lower_not(Call& call);
Value lower_where(Call& call);
Value lower_is_nan(Call& call);
Value lower_cast(Call& call);

// op_constants.cpp
Value lower_constant(Call& call);
Value lower_constant_of_shape(Call& call);
Value lower_shape(Call& call);
Value lower_size(Call& call);
Value lower_eye_like(Call& call);
Value lower_non_zero(Call& call);
Value lower_range(Call& call);

// op_shapes.cpp
Value lower_identity(Call& call);
Value lower_dropout(Call& call);
Value lower_reshape(Call& call);
Value lower_flatten(Call& call);
Value lower_squeeze(Call& call);
Value lower_unsqueeze(Call& call);
Value lower_transpose(Call& call);
Value lower_expand(Call& call);
Value lower_depth_to_space(Call& call);
Value lower_space_to_depth(Call& call);

// op_indexing.cpp
Value lower_concat(Call& call);
Value lower_split(Call& call);
Value lower_slice(Call& call);
Value lower_tile(Call& call);
Value lower_pad(Call& call);
Value lower_reverse_sequence(Call& call);
Value lower_trilu(Call& call);

// op_gather.cpp
Value lower_gather(Call& call);
Value lower_feature_extractor(Call& call);
Value lower_gather_each(Call& call);
Value lower_scatter(Call& call);
Value lower_one_hot(Call& call);

// op_reductions.cpp
Value lower_reduce(Call& call);
Value lower_global_pool(Call& call);
Value lower_arg_extremum(Call& call);
Value lower_top_k(Call& call);
Value lower_cumulative_sum(Call& call);

// op_convolution.cpp
Value lower_conv(Call& call);
Value lower_conv_transpose(Call& call);
Value lower_average_pool(Call& call);
Value lower_max_pool(Call& call);

// op_normalization.cpp
Value lower_batch_normalization(Call& call);
Value lower_instance_normalization(Call& call);
Value lower_group_normalization(Call& call);
Value lower_layer_normalization(Call& call);
Value lower_lp_normalization(Call& call);
Value lower_local_response_normalization(Call& call);

// op_softmax.cpp
Value lower_softmax(Call& call);
Value lower_attention(Call& call);

// op_quantization.cpp
Value lower_quantize(Call& call);
Value lower_dequantize(Call& call);

// op_recurrent.cpp
Value lower_recurrent(Call& call);

// op_resize.cpp
Value lower_resize(Call& call);

// op_einsum.cpp
Value lower_einsum(Call& call);

// op_control.cpp
Value lower_if(Call& call);
Value lower_loop(Call& call);

// op_machine_learning.cpp
Value lower_scaler(Call& call);
Value lower_normalizer(Call& call);
Value lower_binarizer(Call& call);
Value lower_imputer(Call& call);
Value lower_linear_regressor(Call& call);
Value lower_linear_classifier(Call& call);
Value lower_zip_map(Call& call);

}  // namespace onnxverify::import
