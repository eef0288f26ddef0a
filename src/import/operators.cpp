#include "import/operators.h"

#include <algorithm>
#include <array>

#include "import/import.h"

namespace onnxverify::import {
namespace {

using core::Function;

constexpr std::string_view kMachineLearning = "ai.onnx.ml";

template <Function kFunction>
Value plain(Call& call) {
  return lower_function(call, kFunction);
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Abs", 1, plain<Function::Abs>},
    {"Add", 1, lower_arithmetic},
    {"And", 1, lower_connective},
    {"ArgMax", 1, lower_arg_extremum},
    {"ArgMin", 1, lower_arg_extremum},
    {"ArrayFeatureExtractor", 1, lower_feature_extractor, kMachineLearning},
    {"Attention", 23, lower_attention},
    {"AveragePool", 1, lower_average_pool},
    {"BatchNormalization", 1, lower_batch_normalization},
    {"Cast", 1, lower_cast},
    {"CastLike", 15, lower_cast},
    {"Ceil", 1, lower_ceil},
    {"Clip", 1, lower_clip},
    {"Concat", 1, lower_concat},
    {"Constant", 1, lower_constant},
    {"ConstantOfShape", 9, lower_constant_of_shape},
    {"Conv", 1, lower_conv},
    {"ConvTranspose", 1, lower_conv_transpose},
    {"Cos", 7, plain<Function::Cos>},
    {"DepthToSpace", 1, lower_depth_to_space},
    {"DequantizeLinear", 10, lower_dequantize},
    {"Div", 1, lower_arithmetic},
    {"Dropout", 1, lower_dropout},
    {"Elu", 1, lower_elu},
    {"Equal", 1, lower_comparison},
    {"Erf", 9, plain<Function::Erf>},
    {"Exp", 1, plain<Function::Exp>},
    {"Expand", 8, lower_expand},
    {"Flatten", 1, lower_flatten},
    {"Floor", 1, plain<Function::Floor>},
    {"GRU", 1, lower_recurrent},
    {"Gather", 1, lower_gather},
    {"Gelu", 20, lower_gelu},
    {"Gemm", 1, lower_gemm},
    {"GlobalAveragePool", 1, lower_global_pool},
    {"GlobalMaxPool", 1, lower_global_pool},
    {"Greater", 1, lower_comparison},
    {"GreaterOrEqual", 12, lower_comparison},
    {"GroupNormalization", 18, lower_group_normalization},
    {"HardSigmoid", 1, lower_hard_sigmoid},
    {"HardSwish", 14, lower_hard_swish},
    {"Identity", 1, lower_identity},
    {"InstanceNormalization", 1, lower_instance_normalization},
    {"IsNaN", 9, lower_is_nan},
    {"LSTM", 1, lower_recurrent},
    {"LayerNormalization", 17, lower_layer_normalization},
    {"LeakyRelu", 1, lower_leaky_relu},
    {"Less", 1, lower_comparison},
    {"LessOrEqual", 12, lower_comparison},
    {"Log", 1, plain<Function::Log>},
    {"LogSoftmax", 1, lower_softmax},
    {"MatMul", 1, lower_matmul},
    {"Max", 1, lower_extremum},
    {"MaxPool", 1, lower_max_pool},
    {"Mean", 1, lower_sum},
    {"Min", 1, lower_extremum},
    {"Mod", 10, lower_mod},
    {"Mul", 1, lower_arithmetic},
    {"Neg", 1, lower_neg},
    {"Not", 1, lower_not},
    {"Or", 1, lower_connective},
    {"PRelu", 1, lower_prelu},
    {"Pad", 1, lower_pad},
    {"Pow", 1, lower_pow},
    {"QuantizeLinear", 10, lower_quantize},
    {"RMSNormalization", 23, lower_layer_normalization},
    {"RNN", 1, lower_recurrent},
    {"Range", 11, lower_range},
    {"Reciprocal", 1, plain<Function::Reciprocal>},
    {"ReduceMax", 1, lower_reduce},
    {"ReduceMean", 1, lower_reduce},
    {"ReduceMin", 1, lower_reduce},
    {"ReduceProd", 1, lower_reduce},
    {"ReduceSum", 1, lower_reduce},
    {"ReduceSumSquare", 1, lower_reduce},
    {"Relu", 1, lower_relu},
    {"Reshape", 1, lower_reshape},
    {"Resize", 10, lower_resize},
    {"Round", 11, lower_round},
    {"Scaler", 1, lower_scaler, kMachineLearning},
    {"Selu", 1, lower_selu},
    {"Shape", 1, lower_shape},
    {"Sigmoid", 1, plain<Function::Sigmoid>},
    {"Sign", 9, plain<Function::Sign>},
    {"Sin", 7, plain<Function::Sin>},
    {"Size", 1, lower_size},
    {"Slice", 1, lower_slice},
    {"Softmax", 1, lower_softmax},
    {"Softplus", 1, plain<Function::Softplus>},
    {"SpaceToDepth", 1, lower_space_to_depth},
    {"Split", 1, lower_split},
    {"Sqrt", 1, plain<Function::Sqrt>},
    {"Squeeze", 1, lower_squeeze},
    {"Sub", 1, lower_arithmetic},
    {"Sum", 1, lower_sum},
    {"Swish", 24, lower_swish},
    {"Tanh", 1, plain<Function::Tanh>},
    {"Tile", 1, lower_tile},
    {"Transpose", 1, lower_transpose},
    {"Trilu", 14, lower_trilu},
    {"Unsqueeze", 1, lower_unsqueeze},
    {"Upsample", 7, lower_resize},
    {"Where", 9, lower_where},
    {"Xor", 1, lower_connective},
    {"ZipMap", 1, lower_zip_map, kMachineLearning},
});
static_assert(std::ranges::is_sorted(kOperators, {}, &Operator::name));

const Operator* find_row(std::string_view domain, std::string_view name) {
  const auto* row = std::ranges::lower_bound(kOperators, name, {}, &Operator::name);
  return row != kOperators.end() && row->name == name && row->domain == domain ? row : nullptr;
}

}  // namespace

bool is_supported(std::string_view domain, std::string_view name) {
  return find_row(domain, name) != nullptr;
}

const Operator& find_operator(const OnnxNode& node) {
  const Operator* row = find_row(node.domain, node.op_type);
  if (row == nullptr) {
    refuse("the operator{}{} is not supported", node.domain.empty() ? "" : " of domain ",
           node.domain);
  }
  if (node.opset < row->since) {
    refuse("the operator needs opset {}, and the model imports {}", row->since, node.opset);
  }
  return *row;
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  names.reserve(kOperators.size());
  for (const Operator& row : kOperators) {
    names.emplace_back(row.name);
  }
  return names;
}

}  // namespace onnxverify::import
