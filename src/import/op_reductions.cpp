// Reduce operators, global pools, ArgMax, ArgMin, TopK and CumSum.
#include "import/algebra.h"
#include "import/fold.h"
#include "import/matrices.h"
#include "import/normalize.h"
#include "import/operators.h"
#include "import/reduce.h"
#include "import/softmax.h"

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
    if (x.size() == 0) {
      const Value neutral = make_integers({call.is("ReduceSum") ? 0 : 1}, {}, x.type);
      return broadcast(builder, neutral, reduced_shape(x.shape, axes));
    }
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

/// LogSoftmax is x - logsumexp(x), and its error covers an execution that computes it so. At the
/// greatest x the difference cancels nothing.
Value log_sum_exp(Builder& builder, const Value& x, const Axes& axes) {
  graph::Softmax kind;
  kind.logarithm = true;
  const Value logarithms = softmax(builder, {x, {}}, axes, kind);
  const Value greatest = max_over(builder, x, axes);
  return subtract(builder, greatest, max_over(builder, logarithms, axes));
}

/// The product of each row of a matrix, by halves.
Value multiply_columns(Builder& builder, Value rows) {
  std::vector<Value> odd_ones;
  while (rows.shape[1] > 1) {
    const std::int64_t half = rows.shape[1] / 2;
    if (rows.shape[1] % 2 == 1) {
      odd_ones.push_back(take(builder, rows, 1, {2 * half}));
    }
    const Value first = take(builder, rows, 1, sequence(half));
    rows = multiply(builder, first, take(builder, rows, 1, sequence(half, half)));
  }
  for (const Value& column : odd_ones) {
    rows = multiply(builder, rows, column);
  }
  return rows;
}

/// Every order makes the same number of relative errors, but past two factors the order decides
/// what overflows and underflows. No partial product exceeds the product of max(|x|, 1). That has a
/// bound only if none overflows, and it is the most that an underflow is multiplied by.
Value product_over(Builder& builder, const Value& x, const Axes& axes) {
  const auto width = static_cast<std::int64_t>(width_over(x, axes));
  const Shape shape = reduced_shape(x.shape, axes);
  // Constants stay in the graph too, where their overflow is found.
  const Value factors = width > 2 ? own_storage(builder, x) : x;
  const Value rows = reshape(transpose(builder, factors, order_with_last(axes, x.rank())),
                             {static_cast<std::int64_t>(size_of(shape)), width});
  const Value product = multiply_columns(builder, rows);
  if (width <= 2) {
    return reshape(product, shape);
  }
  const Value sizes = clip(builder, activate(builder, rows, core::Function::Abs), 1, kInfinity);
  const Value most = multiply_columns(builder, sizes);
  const Value loss = noise(builder, most.shape, static_cast<float>(width) * 0x1p-120F);
  return reshape(add(builder, product, multiply(builder, most, loss)), shape);
}

/// Along the last axis.
Value cumulate_integers(Builder& builder, const Value& x, bool exclusive) {
  if (!x.is_constant()) {
    refuse("this is supported on {} only for integer constants", traits(x.type).name);
  }
  builder.charge(2 * x.size());
  Integers totals(x.size());
  for (std::size_t j = 0; j < totals.size(); ++j) {
    if (j % static_cast<std::size_t>(x.shape.back()) == 0) {
      totals[j] = exclusive ? 0 : x.integer(j);
    } else if (__builtin_add_overflow(totals[j - 1], x.integer(exclusive ? j - 1 : j),
                                      &totals[j])) {
      refuse("its result overflows {}", traits(x.type).name);
    }
  }
  return cast_constant(builder, make_integers(std::move(totals), x.shape), x.type);
}

/// A product with a triangle of ones, so that each total may be summed in any order.
Value cumulate_floats(Builder& builder, const Value& x, bool exclusive) {
  const std::int64_t length = x.shape.back();
  builder.charge(size_of({length, length}));
  std::vector<float> triangle(size_of({length, length}));
  for (std::int64_t j = 0; j < std::ssize(triangle); ++j) {
    triangle[static_cast<std::size_t>(j)] = j / length + (exclusive ? 1 : 0) <= j % length ? 1 : 0;
  }
  return matmul(builder, x, make_floats(std::move(triangle), {length, length}));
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
  if (call.is("ReduceMax") || call.is("ReduceMin")) {
    return (call.is("ReduceMax") ? max_over : min_over)(builder, x, axes);
  }
  if (call.is("ReduceL1") || call.is("ReduceL2")) {
    return norm_over(builder, x, axes, call.is("ReduceL1") ? 1 : 2);
  }
  if (call.is("ReduceProd") || call.is("ReduceLogSumExp")) {
    return (call.is("ReduceProd") ? product_over : log_sum_exp)(builder, x, axes);
  }
  const Value sum =
      sum_over(builder, call.is("ReduceSumSquare") ? multiply(builder, x, x) : x, axes);
  return call.is("ReduceLogSum") ? activate(builder, sum, core::Function::Log) : sum;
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
  const Value x = call.is("ArgMax") ? call.floats(0) : negate(builder, call.floats(0));
  const std::size_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const bool last = call.opset() >= 12 && call.flag("select_last_index", false);
  return drop_axes_unless_kept(call, arg_max_over(builder, x, axis, last), {axis});
}

Value lower_top_k(Call& call) {
  Builder& builder = call.builder();
  const double count = call.opset() < 10 ? static_cast<double>(call.required<std::int64_t>("k"))
                                         : call.exact_scalar(1, "k").real(0);
  if (count != 1) {
    refuse("k={} is not supported; 1 is", count);
  }
  call.irrelevant("sorted");
  const bool largest = call.flag("largest", true);
  const Value x = call.floats(0);
  const std::size_t axis = resolve_axis(call.integer("axis", -1), x.rank());
  call.set_output(1, arg_max_over(builder, largest ? x : negate(builder, x), axis));
  return (largest ? max_over : min_over)(builder, x, {axis});
}

Value lower_cumulative_sum(Call& call) {
  Builder& builder = call.builder();
  const Value x = is_float(call.input(0).type) ? call.floats(0) : call.input(0);
  call.exact_scalar(1, "the axis");
  const std::size_t axis = resolve_axis(call.integer_input(1, "the axis")[0], x.rank());
  const std::int64_t length = x.shape[axis];
  const Integers steps =
      call.flag("reverse", false) ? sequence(length, length - 1, -1) : sequence(length);
  const Axes order = order_with_last({axis}, x.rank());
  const Value runs = transpose(builder, take(builder, x, axis, steps), order);
  const Value totals = (is_float(x.type) ? cumulate_floats : cumulate_integers)(
      builder, runs, call.flag("exclusive", false));
  return take(builder, transpose(builder, totals, inverse(order)), axis, steps);
}

}  // namespace onnxverify::import
