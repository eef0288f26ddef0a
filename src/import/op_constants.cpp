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
