#include "import/reduce.h"

#include <algorithm>

#include "import/algebra.h"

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

}  // namespace onnxverify::import
