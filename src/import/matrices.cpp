#include "import/matrices.h"

#include <algorithm>
#include <cmath>

#include "import/algebra.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

/// The weight of stored input i in output o is element terms[i] + o * output_stride of a constant.
struct Arrangement {
  Integers terms;
  std::size_t outputs = 0;
  std::size_t output_stride = 0;

  [[nodiscard]] std::size_t position(std::size_t term, std::size_t output) const {
    return static_cast<std::size_t>(terms[term]) + output * output_stride;
  }
};

/// The one factor that each output's weights share.
std::optional<graph::Coefficients> output_scale(const Value& constant, const Arrangement& order) {
  // The rounding of weight times factor is the one that folding a Scale into a Linear allows.
  graph::Coefficients scale{std::vector<double>(order.outputs), constant.numbers->roundings - 1};
  for (std::size_t output = 0; output < order.outputs; ++output) {
    scale.values[output] = constant.factor(order.position(0, output));
    for (std::size_t term = 1; term < order.terms.size(); ++term) {
      if (constant.factor(order.position(term, output)) != scale.values[output]) {
        return std::nullopt;
      }
    }
    if (!is_ordinary(scale.values[output])) {
      return std::nullopt;
    }
  }
  keep_one_period(scale.values);
  return scale;
}

std::shared_ptr<const std::vector<float>> arrange(Builder& builder, const Value& constant,
                                                  const Arrangement& order) {
  if (!constant.map && order.output_stride == 1 && std::ranges::is_sorted(order.terms)) {
    return {constant.numbers, &constant.numbers->floats};
  }
  builder.charge(constant.size());
  auto matrix = std::make_shared<std::vector<float>>(constant.size());
  // In bands of outputs, so that a transposition reads and writes whole cache lines.
  constexpr std::size_t kBand = 16;
  for (std::size_t band = 0; band < order.outputs; band += kBand) {
    const std::size_t end = std::min(band + kBand, order.outputs);
    for (std::size_t term = 0; term < order.terms.size(); ++term) {
      for (std::size_t output = band; output < end; ++output) {
        (*matrix)[term * order.outputs + output] = constant.stored(order.position(term, output));
      }
    }
  }
  return matrix;
}

std::optional<Weights> weights_of(Builder& builder, const Value& constant,
                                  const Arrangement& order) {
  Integers key = order.terms;
  key.push_back(static_cast<std::int64_t>(order.output_stride));
  Weights& weights = builder.shared_weights(constant, std::move(key));
  if (weights.matrix) {
    return weights;
  }
  if (!constant.is_exact()) {
    builder.charge(constant.size());
    std::optional<graph::Coefficients> scale = output_scale(constant, order);
    if (!scale) {
      return std::nullopt;
    }
    weights.scale = std::move(*scale);
  }
  auto matrix = arrange(builder, constant, order);
  if (!std::ranges::all_of(*matrix, [](float weight) { return std::isfinite(weight); })) {
    refuse("a weight is infinite or NaN");
  }
  weights.matrix = std::move(matrix);
  return weights;
}

Value emit_linear(Builder& builder, NodeId input, const core::Geometry& geometry,
                  const Weights& weights) {
  const std::size_t size =
      size_of({geometry.images, geometry.y.output, geometry.x.output, geometry.output_channels});
  NodeId node = builder.emit(graph::Linear{geometry, weights.matrix}, {input}, size);
  if (!weights.scale.values.empty()) {
    builder.charge(2 * weights.scale.values.size());
    node = builder.emit(graph::Scale{weights.scale}, {node}, size);
  }
  return make_variable(node, {static_cast<std::int64_t>(size)});
}

/// [..., depth] times a constant [depth, outputs], or [outputs, depth] if `transposed`. Whatever
/// order the columns of x are stored in goes into the weights, and that of its rows is kept.
std::optional<Value> dense(Builder& builder, const Value& x, const Value& matrix, bool transposed) {
  const auto depth = static_cast<std::size_t>(x.shape.back());
  const std::size_t outputs = matrix.size() / depth;
  const Rows rows = as_rows(builder, x, depth);
  Arrangement order{Integers(depth), outputs, transposed ? depth : 1};
  for (std::size_t k = 0; k < depth; ++k) {
    order.terms[static_cast<std::size_t>(rows.columns[k])] =
        static_cast<std::int64_t>(transposed ? k : k * outputs);
  }
  const std::optional<Weights> weights = weights_of(builder, matrix, order);
  if (!weights) {
    return std::nullopt;
  }
  core::Geometry geometry;
  geometry.images = static_cast<std::uint32_t>(rows.rows.size());
  geometry.input_channels = static_cast<std::uint32_t>(depth);
  geometry.output_channels = static_cast<std::uint32_t>(outputs);
  const Value y = reshape(emit_linear(builder, rows.node, geometry, *weights),
                          {geometry.images, geometry.output_channels});
  Shape shape = x.shape;
  shape.back() = geometry.output_channels;
  return reshape(take(builder, y, 0, rows.rows), shape);
}

Shape batch_of(const Value& matrices) {
  return {matrices.shape.begin(), matrices.shape.end() - 2};
}

Shape with_matrix(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

bool is_one_constant_matrix(const Value& value) {
  return value.is_constant() && extent_of(value.shape, 0, value.rank() - 2) == 1;
}

/// Both operands have rank 2 or more.
Value multiply_matrices(Builder& builder, const Value& a, const Value& b, bool transposed,
                        std::uint32_t roundings) {
  const std::int64_t rows = a.shape[a.rank() - 2];
  const std::int64_t depth = a.shape.back();
  const std::int64_t columns = b.shape[b.rank() - (transposed ? 2 : 1)];
  if (depth != b.shape[b.rank() - (transposed ? 1 : 2)] || a.size() == 0 || b.size() == 0) {
    refuse("shapes {} and {} cannot be multiplied", to_text(a.shape), to_text(b.shape));
  }
  const Shape batch = common_shape(batch_of(a), batch_of(b));
  const Shape shape = with_matrix(batch, rows, columns);
  if (is_one_constant_matrix(b) && roundings == 0) {
    if (const auto y = dense(builder, a, b, transposed)) {
      // The zero state of a recurrent layer gives zeros: the weights have been found finite.
      return is_all(a, 0) ? broadcast(builder, make_scalar(0), shape) : reshape(*y, shape);
    }
  }
  const Value second = transposed ? swap_last_axes(builder, b) : b;
  if (is_one_constant_matrix(a) && roundings == 0) {
    if (const auto y = dense(builder, swap_last_axes(builder, second), a, true)) {
      return reshape(swap_last_axes(builder, *y), shape);
    }
  }
  const std::size_t size = size_of(shape);
  const NodeId left = builder.materialize(broadcast(builder, a, with_matrix(batch, rows, depth)));
  const NodeId right =
      builder.materialize(broadcast(builder, second, with_matrix(batch, depth, columns)));
  const core::ProductShape extents{
      static_cast<std::uint32_t>(size_of(batch)), static_cast<std::uint32_t>(rows),
      static_cast<std::uint32_t>(depth), static_cast<std::uint32_t>(columns)};
  return make_variable(builder.emit(graph::Product{extents, roundings}, {left, right}, size),
                       shape);
}

}  // namespace

Value matmul(Builder& builder, const Value& first, const Value& second, bool transposed,
             std::uint32_t roundings) {
  if (first.rank() == 0 || second.rank() == 0) {
    refuse("a scalar is not a matrix");
  }
  const Value a = first.rank() == 1 ? reshape(first, {1, first.shape[0]}) : first;
  const Value b = second.rank() == 1 ? reshape(second, {second.shape[0], 1}) : second;
  const Value y = multiply_matrices(builder, a, b, transposed, roundings);
  Shape shape = y.shape;
  if (first.rank() == 1) {
    shape.erase(shape.end() - 2);
  }
  if (second.rank() == 1) {
    shape.pop_back();
  }
  return reshape(y, shape);
}

std::optional<Value> convolve(Builder& builder, const Value& image, const Value& kernel,
                              const core::Geometry& geometry) {
  if (!kernel.is_constant()) {
    return std::nullopt;
  }
  Arrangement order{{}, geometry.output_channels, geometry.terms()};
  for (std::int64_t tap = 0; tap < geometry.taps(); ++tap) {
    const Integers channels = sequence(geometry.group_inputs(), tap, geometry.taps());
    order.terms.insert(order.terms.end(), channels.begin(), channels.end());
  }
  const std::optional<Weights> weights = weights_of(builder, kernel, order);
  if (!weights) {
    return std::nullopt;
  }
  return emit_linear(builder, builder.materialize(image), geometry, *weights);
}

}  // namespace onnxverify::import
