// The operators of ai.onnx.ml that scikit-learn's linear models and preprocessing become.
#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/matrices.h"
#include "import/normalize.h"
#include "import/operators.h"
#include "import/reduce.h"
#include "import/softmax.h"

namespace onnxverify::import {
namespace {

using Floats = std::vector<float>;

/// Input 0 as [examples, features].
Value examples(Call& call) {
  const Value x = call.floats(0);
  if (x.rank() == 0 || x.rank() > 2) {
    refuse("shape {} is not a list of examples", to_text(x.shape));
  }
  return x.rank() == 1 ? reshape(x, {1, x.shape[0]}) : x;
}

Value list_of_shape(Call& call, std::string_view name, const Shape& shape) {
  const auto& list = call.required<Floats>(name);
  if (list.size() != size_of(shape)) {
    refuse("`{}` has {} numbers, not {}", name, list.size(), size_of(shape));
  }
  call.builder().charge(list.size());
  return make_floats(list, shape);
}

Value linear_scores(Call& call, std::int64_t count) {
  const Value x = examples(call);
  const Value y =
      matmul(call.builder(), x, list_of_shape(call, "coefficients", {count, x.shape[1]}), true);
  const bool shifted = call.find<Floats>("intercepts") != nullptr;
  return shifted ? add(call.builder(), y, list_of_shape(call, "intercepts", {count})) : y;
}

/// The number of class labels, which are the strings `classlabels_strings` or else those integers.
std::int64_t count_labels(Call& call, std::string_view integers) {
  const auto* strings = call.find<std::vector<std::string>>("classlabels_strings");
  const Integers numbers = call.integers(integers, {});
  const std::int64_t named = strings != nullptr ? std::ssize(*strings) : 0;
  if ((named > 0) == !numbers.empty()) {
    refuse("it needs either `classlabels_strings` or `{}`", integers);
  }
  return named + std::ssize(numbers);
}

Value transform_scores(Call& call, const Value& scores) {
  const std::string_view transform = call.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC"});
  if (transform == "SOFTMAX") {
    return softmax(call.builder(), {scores, {}}, {1}, {});
  }
  return transform == "NONE" ? scores : activate(call.builder(), scores, core::Function::Sigmoid);
}

/// ONNX Runtime takes the root of x^2 / sum. Where the square or the quotient underflows, that
/// moves x or the result by up to the root of the least normal float32.
Value divide_by_length(Builder& builder, const Value& x) {
  const auto blur = [&](const Value& value) {
    return add(builder, value, noise(builder, value.shape, 0x1p-62F));
  };
  const Value length = norm_over(builder, x, {1}, 2);
  return blur(divide_unless_zero(builder, blur(x), length));
}

}  // namespace

Value lower_scaler(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const auto features = [&](std::string_view name) {
    const auto& list = call.required<std::vector<float>>(name);
    if (x.rank() == 0 || x.rank() > 2 || (list.size() != 1 && std::ssize(list) != x.shape.back())) {
      refuse("`{}` has {} numbers for an input of shape {}", name, list.size(), to_text(x.shape));
    }
    return make_floats(list, {std::ssize(list)});
  };
  return multiply(builder, subtract(builder, x, features("offset")), features("scale"));
}

Value lower_normalizer(Call& call) {
  Builder& builder = call.builder();
  const Value x = examples(call);
  const std::string_view norm = call.choice("norm", {"MAX", "L1", "L2"});
  if (norm == "L2") {
    return reshape(divide_by_length(builder, x), call.input(0).shape);
  }
  const Value divisor = norm == "L1" ? norm_over(builder, x, {1}, 1) : max_over(builder, x, {1});
  return reshape(divide_unless_zero(builder, x, divisor), call.input(0).shape);
}

Value lower_binarizer(Call& call) {
  const Value excess =
      subtract(call.builder(), call.floats(0), make_scalar(call.number("threshold", 0)));
  return activate(call.builder(), excess, core::Function::Step);
}

Value lower_imputer(Call& call) {
  const auto* replaced = call.find<float>("replaced_value_float");
  if (replaced == nullptr || !std::isnan(*replaced) || call.input(0).is_constant()) {
    refuse("it is supported only where it replaces NaN in a variable");
  }
  // A region holds no NaN, and a tensor that may hold one has no bounds.
  call.irrelevant("imputed_value_floats");
  call.irrelevant("replaced_value_int64");
  return call.floats(0);
}

Value lower_linear_regressor(Call& call) {
  call.choice("post_transform", {"NONE"});
  return linear_scores(call, call.integer("targets", 1));
}

Value lower_linear_classifier(Call& call) {
  Builder& builder = call.builder();
  call.irrelevant("multi_class");  // How it was trained. post_transform says what is computed.
  const std::int64_t classes = count_labels(call, "classlabels_ints");
  if (classes < 2 || std::ssize(call.required<Floats>("intercepts")) != classes) {
    refuse("it needs two classes or more, and an intercept for each: runtimes disagree otherwise");
  }
  const Value scores = linear_scores(call, classes);
  call.set_output(1, transform_scores(call, scores));
  const Value best = reshape(arg_max_over(builder, scores, 1), {scores.shape[0]});
  if (const Integers labels = call.integers("classlabels_ints", {}); !labels.empty()) {
    return relabel(builder, make_integers(labels, {classes}), best);
  }
  const auto& names = call.required<std::vector<std::string>>("classlabels_strings");
  for (const std::string& name : names) {
    builder.charge(name.size() / 4);
  }
  return relabel(builder, make_labels(names, {classes}), best);
}

Value lower_zip_map(Call& call) {
  // The result stays a tensor, with its columns in the order of the labels.
  if (const std::int64_t count = count_labels(call, "classlabels_int64s");
      count != examples(call).shape[1]) {
    refuse("{} labels do not fit shape {}", count, to_text(call.input(0).shape));
  }
  return call.floats(0);
}

}  // namespace onnxverify::import
