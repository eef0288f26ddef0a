// Operators whose result is always a constant.
#include <algorithm>
#include <cmath>

#include "import/fold.h"
#include "import/operators.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

const Value& readable(const Tensor& tensor) {
  if (!tensor.problem.empty()) {
    refuse("{}", tensor.problem);
  }
  return tensor.value;
}

}  // namespace

Value lower_constant(Call& call) {
  if (const auto* number = call.find<float>("value_float")) {
    return make_scalar(*number);
  }
  if (const auto* number = call.find<std::int64_t>("value_int")) {
    return make_integers({*number}, {});
  }
  if (const auto* list = call.find<std::vector<float>>("value_floats")) {
    call.builder().charge(list->size());
    return make_floats(*list, {std::ssize(*list)});
  }
  if (const auto* list = call.find<Integers>("value_ints")) {
    call.builder().charge(2 * list->size());
    return make_integers(*list, {std::ssize(*list)});
  }
  if (const auto* tensor = call.find<Tensor>("value")) {
    return readable(*tensor);
  }
  refuse("only a dense value of numbers is supported");
}

Value lower_constant_of_shape(Call& call) {
  const auto* tensor = call.find<Tensor>("value");
  const Value fill = tensor != nullptr ? reshape(readable(*tensor), {}) : make_scalar(0);
  const Shape shape = call.integer_input(0, "the shape");
  size_of(shape);
  return broadcast(call.builder(), fill, shape);
}

Value lower_shape(Call& call) {
  const Shape& shape = call.input(0).shape;
  const std::int64_t rank = std::ssize(shape);
  const auto position = [&](std::string_view name, std::int64_t absent) {
    const std::int64_t axis = call.opset() >= 15 ? call.integer(name, absent) : absent;
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = position("start", 0);
  const std::int64_t end = std::max(start, position("end", rank));
  return make_integers({shape.begin() + start, shape.begin() + end}, {end - start});
}

Value lower_size(Call& call) {
  return make_integers({static_cast<std::int64_t>(call.input(0).size())}, {});
}

Value lower_eye_like(Call& call) {
  const Value& x = call.input(0);
  if (x.rank() != 2) {
    refuse("shape {} is not a matrix", to_text(x.shape));
  }
  const Type type = type_from_onnx(call.integer("dtype", static_cast<std::int64_t>(x.type)));
  const std::int64_t diagonal = call.integer("k", 0);
  Index positions(x.size());
  for (std::uint32_t j = 0; j < positions.size(); ++j) {
    positions[j] = j % x.shape[1] - j / x.shape[1] == diagonal ? 0 : kNoElement;
  }
  const Value one = cast_constant(call.builder(), make_integers({1}, {}), type);
  return select(call.builder(), one, std::move(positions), x.shape);
}

Value lower_non_zero(Call& call) {
  const Value x = cast_constant(call.builder(), call.constant(0, "the tensor"), Type::Bool);
  if (x.rank() == 0) {
    refuse("a scalar is not supported");
  }
  Integers positions = sequence(static_cast<std::int64_t>(x.size()));
  std::erase_if(positions,
                [&](std::int64_t j) { return x.integer(static_cast<std::size_t>(j)) == 0; });
  const Shape shape{std::ssize(x.shape), std::ssize(positions)};
  call.builder().charge(2 * (x.size() + size_of(shape)));
  Integers coordinates;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t stride = extent_of(x.shape, axis + 1, x.rank());
    for (const std::int64_t position : positions) {
      coordinates.push_back(position / stride % x.shape[axis]);
    }
  }
  return make_integers(std::move(coordinates), shape);
}

Value lower_range(Call& call) {
  const double start = call.exact_scalar(0, "start").real(0);
  const double limit = call.exact_scalar(1, "limit").real(0);
  const double delta = call.exact_scalar(2, "delta").real(0);
  const Type type = call.input(0).type;
  // Whole numbers of this size come out the same however the terms are computed.
  const double largest = is_float(type) ? 0x1p23 : 0x1p51;
  for (const double number : {start, limit, delta}) {
    if (number != std::trunc(number) || std::abs(number) > largest || delta == 0) {
      refuse("start {}, limit {} and delta {} are not supported; whole numbers are", start, limit,
             delta);
    }
  }
  const auto count = static_cast<std::int64_t>(std::max(std::ceil((limit - start) / delta), 0.0));
  call.builder().charge(2 * size_of({count}));
  const Integers terms =
      sequence(count, static_cast<std::int64_t>(start), static_cast<std::int64_t>(delta));
  return cast_constant(call.builder(), make_integers(terms, {count}), type);
}

}  // namespace onnxverify::import
