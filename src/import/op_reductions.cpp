// Reduce operators, global pools, ArgMax and ArgMin.
#include "import/algebra.h"
#include "import/fold.h"
#include "import/normalize.h"
#include "import/operators.h"
#include "import/reduce.h"

namespace onnxverify::import {
namespace {

Value drop_axes_unless_kept(Call& call, const Value& value, const Axes& axes) {
  if (call.flag("keepdims", true)) {
    return value;
  }
  Shape shape = value.shape;
  for (const std::size_t axis : axes) {
    shape[axis] = -1;
  }
  std::erase(shape, -1);
  return reshape(value, shape);
}

/// Shape arithmetic reduces integer constants.
Value reduce_integers(Call& call, const Axes& axes) {
  Builder& builder = call.builder();
  const Value& x = call.input(0);
  IntegerFunction function = integer_extremum(call.is("ReduceMax"));
  if (call.is("ReduceSum") || call.is("ReduceProd")) {
    function = integer_function(call.is("ReduceSum") ? Arithmetic::Add : Arithmetic::Multiply);
  } else if (!call.is("ReduceMax") && !call.is("ReduceMin")) {
    refuse("it is not supported on {}", traits(x.type).name);
  }
  const auto width = static_cast<std::int64_t>(width_over(x, axes));
  const Value runs = reshape(transpose(builder, x, order_with_last(axes, x.rank())),
                             {static_cast<std::int64_t>(x.size()) / width, width});
  Value result = runs;
  for (std::int64_t left = width; left > 1; left -= left / 2) {
    const std::int64_t half = left / 2;
    const Value pairs = fold_integers(builder, function, take(builder, result, 1, sequence(half)),
                                      take(builder, result, 1, sequence(half, half)));
    result =
        concatenate(builder, {pairs, take(builder, result, 1, sequence(left % 2, left - 1))}, 1);
  }
  return reshape(result, reduced_shape(x.shape, axes));
}

Value reduce_floats(Call& call, const Axes& axes) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  if (call.is("ReduceMean")) {
    // A normalization that is spelled in a way we do not recognise may still be fused.
    const Value mean = mean_over(builder, x, axes);
    const std::optional<Value> varied = match_variance(call, axes);
    return varied ? allow_one_pass(builder, mean, *varied, axes) : mean;
  }
  if (call.is("ReduceMax")) {
    return max_over(builder, x, axes);
  }
  if (call.is("ReduceMin")) {
    return negate(builder, max_over(builder, negate(builder, x), axes));
  }
  if (call.is("ReduceProd")) {
    refuse("it is supported only for integer constants");
  }
  return sum_over(builder, call.is("ReduceSum") ? x : multiply(builder, x, x), axes);
}

}  // namespace

Value lower_reduce(Call& call) {
  const Axes axes = reduced_axes(call);
  const Value reduced =
      (is_float(call.input(0).type) ? reduce_floats : reduce_integers)(call, axes);
  return drop_axes_unless_kept(call, reduced, axes);
}

Value lower_global_pool(Call& call) {
  const Value x = call.floats(0);
  if (x.rank() < 3) {
    refuse("shape {} has no spatial axis", to_text(x.shape));
  }
  return (call.is("GlobalMaxPool") ? max_over : mean_over)(call.builder(), x,
                                                           axis_range(2, x.rank()));
}

Value lower_arg_extremum(Call& call) {
  Builder& builder = call.builder();
  Value x = call.is("ArgMax") ? call.floats(0) : negate(builder, call.floats(0));
  const Axes axes{resolve_axis(call.integer("axis", 0), x.rank())};
  const auto width = static_cast<std::int64_t>(width_over(x, axes));
  if (width > (1 << 24)) {
    refuse("an axis of {} elements has indices that float32 cannot hold", width);
  }
  const bool last = call.opset() >= 12 && call.flag("select_last_index", false);
  const Integers order = last ? sequence(width, width - 1, -1) : sequence(width);
  x = transpose(builder, take(builder, x, axes[0], order), order_with_last(axes, x.rank()));
  const Shape shape = reduced_shape(call.input(0).shape, axes);
  const NodeId node = builder.emit(graph::ArgMax{{order.begin(), order.end()}},
                                   {builder.materialize(x)}, size_of(shape));
  return drop_axes_unless_kept(call, make_variable(node, shape, Type::Int64), axes);
}

}  // namespace onnxverify::import
