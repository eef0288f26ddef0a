#include "import/operators.h"

#include <algorithm>
#include <array>

#include "import/capacity.h"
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
    {"Binarizer", 1, lower_binarizer, kMachineLearning},
    {"Cast", 1, lower_cast},
    {"CastLike", 15, lower_cast},
    {"Ceil", 1, lower_ceil},
    {"Celu", 12, lower_celu},
    {"Clip", 1, lower_clip},
    {"Concat", 1, lower_concat},
    {"Constant", 1, lower_constant},
    {"ConstantOfShape", 9, lower_constant_of_shape},
    {"Conv", 1, lower_conv},
    {"ConvTranspose", 1, lower_conv_transpose},
    {"Cos", 7, plain<Function::Cos>},
    {"CumSum", 11, lower_cumulative_sum},
    {"DepthToSpace", 1, lower_depth_to_space},
    {"DequantizeLinear", 10, lower_dequantize},
    {"Div", 1, lower_arithmetic},
    {"Dropout", 1, lower_dropout},
    {"Einsum", 12, lower_einsum},
    {"Elu", 1, lower_elu},
    {"Equal", 1, lower_comparison},
    {"Erf", 9, plain<Function::Erf>},
    {"Exp", 1, plain<Function::Exp>},
    {"Expand", 8, lower_expand},
    {"EyeLike", 9, lower_eye_like},
    {"Flatten", 1, lower_flatten},
    {"Floor", 1, plain<Function::Floor>},
    {"GRU", 1, lower_recurrent},
    {"Gather", 1, lower_gather},
    {"GatherElements", 11, lower_gather_each},
    {"GatherND", 11, lower_gather_each},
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
    {"If", 1, lower_if},
    {"Imputer", 1, lower_imputer, kMachineLearning},
    {"InstanceNormalization", 1, lower_instance_normalization},
    {"IsNaN", 9, lower_is_nan},
    {"LRN", 1, lower_local_response_normalization},
    {"LSTM", 1, lower_recurrent},
    {"LayerNormalization", 17, lower_layer_normalization},
    {"LeakyRelu", 1, lower_leaky_relu},
    {"Less", 1, lower_comparison},
    {"LessOrEqual", 12, lower_comparison},
    {"LinearClassifier", 1, lower_linear_classifier, kMachineLearning},
    {"LinearRegressor", 1, lower_linear_regressor, kMachineLearning},
    {"Log", 1, plain<Function::Log>},
    {"LogSoftmax", 1, lower_softmax},
    {"Loop", 1, lower_loop},
    {"LpNormalization", 1, lower_lp_normalization},
    {"MatMul", 1, lower_matmul},
    {"Max", 1, lower_extremum},
    {"MaxPool", 1, lower_max_pool},
    {"Mean", 1, lower_sum},
    {"Min", 1, lower_extremum},
    {"Mish", 18, lower_mish},
    {"Mod", 10, lower_mod},
    {"Mul", 1, lower_arithmetic},
    {"Neg", 1, lower_neg},
    {"NonZero", 9, lower_non_zero},
    {"Normalizer", 1, lower_normalizer, kMachineLearning},
    {"Not", 1, lower_not},
    {"OneHot", 9, lower_one_hot},
    {"Or", 1, lower_connective},
    {"PRelu", 1, lower_prelu},
    {"Pad", 1, lower_pad},
    {"Pow", 1, lower_pow},
    {"QuantizeLinear", 10, lower_quantize},
    {"RMSNormalization", 23, lower_layer_normalization},
    {"RNN", 1, lower_recurrent},
    {"Range", 11, lower_range},
    {"Reciprocal", 1, plain<Function::Reciprocal>},
    {"ReduceL1", 1, lower_reduce},
    {"ReduceL2", 1, lower_reduce},
    {"ReduceLogSum", 1, lower_reduce},
    {"ReduceLogSumExp", 1, lower_reduce},
    {"ReduceMax", 1, lower_reduce},
    {"ReduceMean", 1, lower_reduce},
    {"ReduceMin", 1, lower_reduce},
    {"ReduceProd", 1, lower_reduce},
    {"ReduceSum", 1, lower_reduce},
    {"ReduceSumSquare", 1, lower_reduce},
    {"Relu", 1, lower_relu},
    {"Reshape", 1, lower_reshape},
    {"Resize", 10, lower_resize},
    {"ReverseSequence", 10, lower_reverse_sequence},
    {"Round", 11, lower_round},
    {"Scaler", 1, lower_scaler, kMachineLearning},
    {"ScatterElements", 11, lower_scatter},
    {"ScatterND", 11, lower_scatter},
    {"Selu", 1, lower_selu},
    {"Shape", 1, lower_shape},
    {"Sigmoid", 1, plain<Function::Sigmoid>},
    {"Sign", 9, plain<Function::Sign>},
    {"Sin", 7, plain<Function::Sin>},
    {"Size", 1, lower_size},
    {"Slice", 1, lower_slice},
    {"Softmax", 1, lower_softmax},
    {"Softplus", 1, plain<Function::Softplus>},
    {"Softsign", 1, lower_softsign},
    {"SpaceToDepth", 1, lower_space_to_depth},
    {"Split", 1, lower_split},
    {"Sqrt", 1, plain<Function::Sqrt>},
    {"Squeeze", 1, lower_squeeze},
    {"Sub", 1, lower_arithmetic},
    {"Sum", 1, lower_sum},
    {"Swish", 24, lower_swish},
    {"Tanh", 1, plain<Function::Tanh>},
    {"Tile", 1, lower_tile},
    {"TopK", 1, lower_top_k},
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

/// The elements of a list or a text. A tensor is counted where it is an input.
std::size_t length_of(const AttributeValue& value) {
  return std::visit(
      [](const auto& held) -> std::size_t {
        if constexpr (requires { held.size(); }) {
          return held.size();
        }
        return 0;
      },
      value);
}

void count_constant_reads(const OnnxNode& node, Scope& scope) {
  for (const Attribute& attribute : node.attributes) {
    scope.constant_reads += attribute.value ? length_of(*attribute.value) : 0;
  }
  for (const std::string& name : node.inputs) {
    if (!name.empty() && scope.values.at(name).is_constant()) {
      scope.constant_reads += scope.values.at(name).size();
    }
  }
  if (scope.constant_reads > kMaxConstantReads) {
    throw LimitError(
        fmt::format("node `{}`: the nodes read constants past the limit of {} elements", node.name,
                    kMaxConstantReads));
  }
}

/// A label's position means something only in its own list, so labels may be picked and reshaped,
/// but never compared, joined or converted.
void check_strings(const Call& call) {
  const bool moves = call.is_one_of({"ArrayFeatureExtractor", "Gather", "Identity", "Reshape",
                                     "Flatten", "Squeeze", "Unsqueeze"});
  for (std::size_t i = moves ? 1 : 0; i < call.input_count(); ++i) {
    const std::string& name = call.node().inputs[i];
    if (call.has_input(i) && call.scope().values.at(name).type == Type::String) {
      refuse("input `{}` holds strings, which are supported only as class labels", name);
    }
  }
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

Value apply(const Operator& row, const OnnxNode& node, Scope& scope, Builder& builder) {
  count_constant_reads(node, scope);
  Call call(node, scope, builder);
  check_strings(call);
  Value first = row.lower(call);
  call.set_output(0, first);
  call.finish();
  call.note_if_idle();
  return first;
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
