#include "import/reduce.h"

#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/fold.h"

namespace onnxverify::import {

Axes reduced_axes(Call& call) {
  const std::int64_t axes_are_input = call.is("ReduceSum") ? 13 : 18;
  const std::size_t rank = call.input(0).rank();
  Axes axes = resolve_axes(call.moved_list("axes", 1, axes_are_input).value_or(Integers()), rank);
  const bool noop = call.opset() >= axes_are_input && call.flag("noop_with_empty_axes", false);
  std::ranges::sort(axes);
  return axes.empty() && !noop ? axis_range(0, rank) : axes;
}

Shape reduced_shape(Shape shape, const Axes& axes) {
  for (const std::size_t axis : axes) {
    shape[axis] = 1;
  }
  return shape;
}

std::size_t width_over(const Value& value, const Axes& axes) {
  if (value.size() == 0) {
    refuse("computing with an empty tensor is not supported");
  }
  return value.size() / size_of(reduced_shape(value.shape, axes));
}

Value sum_over(Builder& builder, const Value& value, const Axes& axes) {
  const Value runs = transpose(builder, value, order_with_last(axes, value.rank()));
  return reshape(sum_runs(builder, runs, width_over(value, axes)),
                 reduced_shape(value.shape, axes));
}

Value mean_over(Builder& builder, const Value& value, const Axes& axes) {
  return divide_by_count(builder, sum_over(builder, value, axes),
                         static_cast<std::int64_t>(width_over(value, axes)));
}

Value max_over(Builder& builder, const Value& value, const Axes& axes) {
  const Value runs =
      transpose(builder, without_padding(builder, value), order_with_last(axes, value.rank()));
  return reshape(max_runs(builder, runs, width_over(value, axes)),
                 reduced_shape(value.shape, axes));
}

Value min_over(Builder& builder, const Value& value, const Axes& axes) {
  return negate(builder, max_over(builder, negate(builder, value), axes));
}

Value norm_over(Builder& builder, const Value& value, const Axes& axes, int order) {
  if (order == 1) {
    return sum_over(builder, activate(builder, value, core::Function::Abs), axes);
  }
  if (value.is_exact()) {
    const Value runs = transpose(builder, value, order_with_last(axes, value.rank()));
    if (const std::optional<Value> norms = fold_norms(builder, runs, width_over(value, axes))) {
      return reshape(*norms, reduced_shape(value.shape, axes));
    }
  }
  // No execution makes a sum of squares negative, but its slack might. A Relu that never acts says
  // so.
  const Value squares = sum_over(builder, multiply(builder, value, value), axes);
  return activate(builder, clip(builder, squares, 0, kInfinity), core::Function::Sqrt);
}

Value arg_max_over(Builder& builder, const Value& value, std::size_t axis, bool last) {
  const auto width = static_cast<std::int64_t>(width_over(value, {axis}));
  if (width > (1 << 24)) {
    refuse("an axis of {} elements has indices that float32 cannot hold", width);
  }
  const Integers order = last ? sequence(width, width - 1, -1) : sequence(width);
  const Value runs =
      transpose(builder, take(builder, value, axis, order), order_with_last({axis}, value.rank()));
  const Shape shape = reduced_shape(value.shape, {axis});
  const NodeId node = builder.emit(graph::ArgMax{{order.begin(), order.end()}},
                                   {builder.materialize(runs)}, size_of(shape));
  return make_variable(node, shape, Type::Int64);
}

Value relabel(Builder& builder, const Value& labels, const Value& classes) {
  const auto* arg_max = builder.operation<graph::ArgMax>(classes.node);
  if (arg_max == nullptr || is_float(classes.type) || classes.is_padded() || labels.rank() != 1 ||
      !labels.is_exact()) {
    refuse("indices must be constants, or an ArgMax that picks from a constant list");
  }
  graph::ArgMax relabelled;
  builder.charge(arg_max->labels.size());
  for (const float earlier : arg_max->labels) {
    const std::int64_t index = resolve_index(static_cast<std::int64_t>(earlier), labels.shape[0]);
    const double label = labels.real(static_cast<std::size_t>(index));
    if (!std::isfinite(label) || (!is_float(labels.type) && std::abs(label) > 0x1p24)) {
      refuse("label {} is too large", label);
    }
    relabelled.labels.push_back(static_cast<float>(label));
  }
  Value result = classes;
  result.type = labels.type;
  result.node = builder.emit(std::move(relabelled), builder.node(classes.node).inputs,
                             builder.node(classes.node).size);
  return result;
}

}  // namespace onnxverify::import
