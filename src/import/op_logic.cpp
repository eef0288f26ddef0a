// Comparisons, boolean operators, Where and Cast. A variable boolean is a float that is 0 or 1.
#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/fold.h"
#include "import/operators.h"
#include "import/softmax.h"

namespace onnxverify::import {
namespace {

using core::Function;

Value with_type(Builder& builder, Value value, Type type) {
  if (value.is_constant()) {
    return cast_constant(builder, value, type);
  }
  value.type = type;
  return value;
}

Value truth(Call& call, std::size_t i) {
  if (call.input(i).type != Type::Bool) {
    refuse("input {} is {}, not bool", i, traits(call.input(i).type).name);
  }
  return with_type(call.builder(), call.input(i), Type::Float);
}

Value is_positive(Builder& builder, const Value& value) {
  return activate(builder, value, Function::Step);
}

Value select_by_constant(Builder& builder, const Value& condition, const Value& yes,
                         const Value& no) {
  if (is_uniform(condition)) {
    return condition.integer(0) != 0 ? yes : no;
  }
  Index sources(condition.size());
  for (std::uint32_t j = 0; j < sources.size(); ++j) {
    sources[j] = condition.integer(j) != 0 ? j : kNoElement;
  }
  return overwrite(builder, no, yes, std::move(sources));
}

/// Whether a variable holds the labels of an ArgMax, and each is a number of the integer type.
bool holds_labels_of(const Builder& builder, const Value& x, Type type) {
  const auto* arg_max = builder.operation<graph::ArgMax>(x.node);
  return arg_max != nullptr && !is_float(type) &&
         std::ranges::all_of(arg_max->labels,
                             [&](float label) { return is_number_of(type, label); });
}

/// Whether each number of the type is one of `wider` too. Variable integers are class labels,
/// indices and quantized levels, none past 2^24.
bool fits_in(Type type, Type wider) {
  return traits(wider).lowest <= std::max<std::int64_t>(traits(type).lowest, -(1 << 24)) &&
         traits(wider).highest >= std::min<std::int64_t>(traits(type).highest, 1 << 24);
}

/// A branch of a Where with a variable condition. Its integers become a variable's.
Value branch_as_floats(Builder& builder, const Value& branch) {
  const bool is_integer_constant = branch.is_constant() && !is_float(branch.type);
  for (std::size_t j = 0, size = is_integer_constant ? branch.size() : 0; j < size; ++j) {
    if (std::abs(branch.real(j)) > 0x1p24) {
      refuse("the integer {} is too large to compute with in float32", branch.integer(j));
    }
  }
  return with_type(builder, branch, Type::Float);
}

}  // namespace

Value lower_comparison(Call& call) {
  Builder& builder = call.builder();
  // Each is a > b or a != b, perhaps with its sides swapped and its answer negated.
  const bool swapped = call.is("Less") || call.is("GreaterOrEqual");
  const bool negated = !call.is("Less") && !call.is("Greater");
  const Value& a = call.input(swapped ? 1 : 0);
  const Value& b = call.input(swapped ? 0 : 1);
  if (a.type != b.type && !(is_float(a.type) && is_float(b.type))) {
    refuse("its inputs are both {} and {}", traits(a.type).name, traits(b.type).name);
  }
  const std::optional<Value> order = fold_order(builder, a, b);
  const Value difference = order ? with_type(builder, *order, Type::Float)
                                 : subtract(builder, with_type(builder, a, Type::Float),
                                            with_type(builder, b, Type::Float));
  const Value holds = (call.is("Equal") ? is_nonzero : is_positive)(builder, difference);
  return with_type(builder, negated ? complement(builder, holds) : holds, Type::Bool);
}

Value lower_connective(Call& call) {
  Builder& builder = call.builder();
  const Value a = truth(call, 0);
  const Value b = truth(call, 1);
  Value result;
  if (call.is("And")) {
    result = multiply(builder, a, b);
  } else if (call.is("Or")) {
    result = clip(builder, add(builder, a, b), 0, 1);
  } else {
    result = activate(builder, subtract(builder, a, b), Function::Abs);
  }
  return with_type(builder, result, Type::Bool);
}

Value lower_not(Call& call) {
  return with_type(call.builder(), logical_not(call.builder(), truth(call, 0)), Type::Bool);
}

Value lower_where(Call& call) {
  Builder& builder = call.builder();
  const Value chooses = truth(call, 0);
  const Type type = is_float(call.input(1).type) ? Type::Float : call.input(1).type;
  if (element_type(call.input(2).type) != element_type(type)) {
    refuse("its branches are {} and {}", traits(type).name, traits(call.input(2).type).name);
  }
  if (auto guarded = match_guarded_softmax(call)) {
    return *guarded;
  }
  const Value yes = with_type(builder, call.input(1), type);
  const Value no = with_type(builder, call.input(2), type);
  if (chooses.is_constant()) {
    const Shape shape = common_shape(chooses.shape, common_shape(yes.shape, no.shape));
    return select_by_constant(builder, broadcast(builder, call.input(0), shape),
                              broadcast(builder, yes, shape), broadcast(builder, no, shape));
  }
  // Each product is by 0 or 1, and one of the two terms is zero, so nothing is rounded.
  const Value first = multiply(builder, chooses, branch_as_floats(builder, yes));
  const Value second =
      multiply(builder, complement(builder, chooses), branch_as_floats(builder, no));
  return with_type(builder, add(builder, first, second), type);
}

Value lower_is_nan(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  if (x.is_constant()) {
    builder.charge(2 * x.size());
    Integers answers(x.size());
    for (std::size_t j = 0; j < answers.size(); ++j) {
      answers[j] = std::isnan(x.real(j)) ? 1 : 0;
    }
    return make_integers(std::move(answers), x.shape, Type::Bool);
  }
  const NodeId node = builder.materialize(broadcast(builder, make_scalar(0), x.shape));
  builder.refuse_if_used(node, "it is supported only as Where(IsNaN(p), 0, p) after a Softmax p");
  return make_variable(node, x.shape, Type::Bool);
}

Value lower_cast(Call& call) {
  Builder& builder = call.builder();
  // Both concern 8-bit float types only.
  call.irrelevant("saturate");
  call.irrelevant("round_mode");
  const Value& x = call.input(0);
  const Type type =
      call.is("Cast") ? type_from_onnx(call.required<std::int64_t>("to")) : call.input(1).type;
  if (x.is_constant() || type == x.type || type == Type::Float) {
    return with_type(builder, x, type);
  }
  if (type == Type::Bool) {
    return with_type(builder, is_nonzero(builder, with_type(builder, x, Type::Float)), type);
  }
  const bool widens = !is_float(x.type) && !is_float(type) && fits_in(x.type, type);
  if (!widens && !holds_labels_of(builder, x, type)) {
    refuse("casting a variable from {} to {} is not supported", traits(x.type).name,
           traits(type).name);
  }
  return with_type(builder, x, type);
}

}  // namespace onnxverify::import
