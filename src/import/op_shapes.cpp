// Operators that only rename, reshape, reorder or repeat their input.
#include <algorithm>

#include "import/operators.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

Integers required_axes(Call& call) {
  std::optional<Integers> axes = call.moved_list("axes", 1, 13);
  if (!axes) {
    refuse("`axes` is missing");
  }
  return *axes;
}

std::int64_t block_size(Call& call) {
  const std::int64_t block = call.required<std::int64_t>("blocksize");
  if (call.input(0).rank() != 4 || size_of({block, block}) == 0) {
    refuse("blocksize={} does not fit shape {}", block, to_text(call.input(0).shape));
  }
  return block;
}

}  // namespace

Value lower_identity(Call& call) {
  return call.input(0);
}

Value lower_dropout(Call& call) {
  call.irrelevant("ratio");
  call.irrelevant("seed");
  if (call.has_input(1)) {
    call.input(1);  // The ratio, which has no effect outside training.
  }
  if (call.has_input(2) && call.exact_scalar(2, "training_mode").real(0) != 0) {
    refuse("training_mode=1 is not supported");
  }
  return call.input(0);
}

Value lower_reshape(Call& call) {
  const Value& x = call.input(0);
  const Shape asked = call.integer_input(1, "the shape");
  const bool allow_zero = call.opset() >= 14 && call.flag("allowzero", false);
  Shape shape = asked;
  for (std::size_t axis = 0; axis < shape.size() && axis < x.rank() && !allow_zero; ++axis) {
    shape[axis] = shape[axis] == 0 ? x.shape[axis] : shape[axis];
  }
  if (const auto free = std::ranges::find(shape, -1); free != shape.end()) {
    *free = 1;
    const std::size_t rest = size_of(shape);
    if (rest == 0 || x.size() % rest != 0) {
      refuse("a tensor of shape {} cannot take shape {}", to_text(x.shape), to_text(asked));
    }
    *free = static_cast<std::int64_t>(x.size() / rest);
  }
  return reshape(x, shape);
}

Value lower_flatten(Call& call) {
  const Value& x = call.input(0);
  const std::int64_t given = call.integer("axis", 1);
  const std::size_t axis = given == std::ssize(x.shape) ? x.rank() : resolve_axis(given, x.rank());
  return reshape(x, {extent_of(x.shape, 0, axis), extent_of(x.shape, axis, x.rank())});
}

Value lower_squeeze(Call& call) {
  const Value& x = call.input(0);
  const std::optional<Integers> axes = call.moved_list("axes", 1, 13);
  Shape shape = x.shape;
  if (axes && axes->empty() && std::ranges::count(shape, 1) > 0) {
    refuse("an empty `axes` is not supported: runtimes disagree on whether it means all or none");
  }
  for (const std::size_t axis : resolve_axes(axes.value_or(Integers()), x.rank())) {
    if (shape[axis] != 1) {
      refuse("axis {} of shape {} is not 1", axis, to_text(x.shape));
    }
    shape[axis] = -1;
  }
  std::erase(shape, axes ? -1 : 1);
  return reshape(x, shape);
}

Value lower_unsqueeze(Call& call) {
  const Value& x = call.input(0);
  const Integers given = required_axes(call);
  Axes axes = resolve_axes(given, x.rank() + given.size());
  std::ranges::sort(axes);
  Shape shape = x.shape;
  for (const std::size_t axis : axes) {
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  }
  return reshape(x, shape);
}

Value lower_transpose(Call& call) {
  const Value& x = call.input(0);
  const std::int64_t rank = std::ssize(x.shape);
  const Integers order = call.integers("perm", sequence(rank, rank - 1, -1));
  if (order.size() != x.rank() ||
      std::ranges::any_of(order, [](std::int64_t axis) { return axis < 0; })) {
    refuse("perm={} does not fit shape {}", to_text(order), to_text(x.shape));
  }
  return transpose(call.builder(), x, resolve_axes(order, x.rank()));
}

Value lower_expand(Call& call) {
  const Value& x = call.input(0);
  return broadcast(call.builder(), x, common_shape(x.shape, call.integer_input(1, "the shape")));
}

Value lower_depth_to_space(Call& call) {
  const Value& x = call.input(0);
  const std::int64_t block = block_size(call);
  const Shape& s = x.shape;
  const std::int64_t depth = s[1] / (block * block);
  const bool depth_first = call.choice("mode", {"DCR", "CRD"}) == "CRD";
  const Value blocks = depth_first ? reshape(x, {s[0], depth, block, block, s[2], s[3]})
                                   : reshape(x, {s[0], block, block, depth, s[2], s[3]});
  const Axes order = depth_first ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2};
  return reshape(transpose(call.builder(), blocks, order),
                 {s[0], depth, s[2] * block, s[3] * block});
}

Value lower_space_to_depth(Call& call) {
  const Value& x = call.input(0);
  const std::int64_t block = block_size(call);
  const Shape& s = x.shape;
  const Value blocks = reshape(x, {s[0], s[1], s[2] / block, block, s[3] / block, block});
  return reshape(transpose(call.builder(), blocks, {0, 3, 5, 1, 2, 4}),
                 {s[0], s[1] * block * block, s[2] / block, s[3] / block});
}

}  // namespace onnxverify::import
