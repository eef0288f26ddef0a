// Operators that read or write elements by a tensor of indices, which must be a constant.
#include <algorithm>
#include <utility>

#include "import/algebra.h"
#include "import/fold.h"
#include "import/operators.h"
#include "import/reduce.h"

namespace onnxverify::import {
namespace {

Value gather(Call& call, std::size_t axis) {
  const Value& x = call.input(0);
  const Value& indices = call.input(1);
  if (!indices.is_constant()) {
    return relabel(call.builder(), x, indices);
  }
  Integers coordinates = call.integer_input(1, "indices");
  for (std::int64_t& index : coordinates) {
    index = resolve_index(index, x.shape[axis]);
  }
  Shape shape = x.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)),
               indices.shape.begin(), indices.shape.end());
  return reshape(take(call.builder(), x, axis, coordinates), shape);
}

/// The elements of input 0 that input 1 names, and the shape that they have together.
struct Addresses {
  Index positions;
  Shape shape;
};

/// Each index replaces its own coordinate on one axis.
Addresses address_elements(Call& call) {
  const Shape& extents = call.input(0).shape;
  const std::size_t axis = resolve_axis(call.integer("axis", 0), extents.size());
  Addresses found{{}, call.input(1).shape};
  for (std::size_t i = 0; i < extents.size(); ++i) {
    if (found.shape.size() != extents.size() || (i != axis && found.shape[i] > extents[i])) {
      refuse("indices of shape {} do not fit shape {}", to_text(found.shape), to_text(extents));
    }
  }
  for (const std::int64_t index : call.integer_input(1, "indices")) {
    std::int64_t rest = std::ssize(found.positions);
    std::int64_t position = 0;
    std::int64_t stride = 1;
    for (std::size_t i = extents.size(); i-- > 0;) {
      position += stride * (i == axis ? resolve_index(index, extents[i]) : rest % found.shape[i]);
      rest /= found.shape[i];
      stride *= extents[i];
    }
    found.positions.push_back(static_cast<std::uint32_t>(position));
  }
  return found;
}

/// The last axis of the indices holds the coordinates of a slice, after `shared` axes of batches.
Addresses address_slices(Call& call, std::int64_t shared) {
  const Shape& extents = call.input(0).shape;
  const Shape& given = call.input(1).shape;
  if (shared < 0 || shared >= std::ssize(given) || given.back() < 1 ||
      given.back() > std::ssize(extents) - shared ||
      !std::equal(given.begin(), given.begin() + shared, extents.begin())) {
    refuse("indices of shape {} do not fit shape {}", to_text(given), to_text(extents));
  }
  const auto first = static_cast<std::size_t>(shared);
  const auto depth = static_cast<std::size_t>(given.back());
  Addresses found{{}, {given.begin(), given.end() - 1}};
  found.shape.insert(found.shape.end(), extents.begin() + shared + given.back(), extents.end());
  call.builder().charge(size_of(found.shape));
  const std::int64_t run = extent_of(extents, first + depth, extents.size());
  const Integers indices = call.integer_input(1, "indices");
  for (std::size_t start = 0; start < indices.size(); start += depth) {
    std::int64_t slice = static_cast<std::int64_t>(start) / extent_of(given, first, given.size());
    for (std::size_t i = 0; i < depth; ++i) {
      slice = slice * extents[first + i] + resolve_index(indices[start + i], extents[first + i]);
    }
    for (std::int64_t j = 0; j < run; ++j) {
      found.positions.push_back(static_cast<std::uint32_t>(slice * run + j));
    }
  }
  return found;
}

Value scatter_by_replacing(Call& call, const Index& targets) {
  Index sources(call.input(0).size(), kNoElement);
  for (std::uint32_t j = 0; j < targets.size(); ++j) {
    if (std::exchange(sources[targets[j]], j) != kNoElement) {
      refuse("two updates go to one element, and the specification leaves open which stays");
    }
  }
  return overwrite(call.builder(), call.input(0), call.input(2), std::move(sources));
}

/// A row for each element of the data: itself, its updates, and padding.
Value group_by_target(Call& call, const Index& targets) {
  Builder& builder = call.builder();
  const auto size = static_cast<std::uint32_t>(call.input(0).size());
  Index counts(size, 1);
  std::uint32_t width = 1;
  for (const std::uint32_t target : targets) {
    width = std::max(width, ++counts[target]);
  }
  const Shape shape{size, width};
  Index positions(size_of(shape), kNoElement);
  for (std::uint32_t j = 0; j < size; ++j) {
    positions[std::size_t{j} * width] = j;
  }
  for (std::uint32_t j = 0; j < targets.size(); ++j) {
    positions[std::size_t{targets[j]} * width + --counts[targets[j]]] = size + j;
  }
  const Value all = own_storage(builder, join(builder, {call.floats(0), call.floats(2)}));
  return select(builder, all, std::move(positions), shape);
}

}  // namespace

Value lower_gather(Call& call) {
  return gather(call, resolve_axis(call.integer("axis", 0), call.input(0).rank()));
}

Value lower_feature_extractor(Call& call) {
  const Value& x = call.input(0);
  const Value picked = gather(call, resolve_axis(-1, x.rank()));
  Shape shape = x.rank() == 1 ? Shape{1, 0} : x.shape;
  shape.back() = static_cast<std::int64_t>(call.input(1).size());
  return reshape(picked, shape);
}

Value lower_gather_each(Call& call) {
  Addresses found = call.is("GatherND") ? address_slices(call, call.integer("batch_dims", 0))
                                        : address_elements(call);
  return select(call.builder(), call.input(0), std::move(found.positions), found.shape);
}

Value lower_scatter(Call& call) {
  const Addresses found = call.is("ScatterND") ? address_slices(call, 0) : address_elements(call);
  if (call.input(2).shape != found.shape) {
    refuse("its updates have shape {}, not {}", to_text(call.input(2).shape), to_text(found.shape));
  }
  const std::string_view reduction = call.choice("reduction", {"none", "add", "max"});
  if (reduction == "none") {
    return scatter_by_replacing(call, found.positions);
  }
  const Value groups = group_by_target(call, found.positions);
  const auto width = static_cast<std::size_t>(groups.shape[1]);
  return reshape((reduction == "add" ? sum_runs : max_runs)(call.builder(), groups, width),
                 call.input(0).shape);
}

Value lower_one_hot(Call& call) {
  Builder& builder = call.builder();
  const Value indices = cast_constant(builder, call.constant(0, "indices"), Type::Int64);
  const std::int64_t depth =
      cast_constant(builder, call.exact_scalar(1, "depth"), Type::Int64).integer(0);
  Shape shape = indices.shape;
  shape.push_back(depth);
  Index positions(size_of(shape));
  for (std::size_t j = 0, size = indices.size(); j < size; ++j) {
    const std::int64_t index = indices.integer(j);
    if (index < 0 && call.opset() < 11) {
      refuse("a negative index needs opset 11");
    }
    if (index >= -depth && index < depth) {
      positions[j * static_cast<std::size_t>(depth) +
                static_cast<std::size_t>(resolve_index(index, depth))] = 1;
    }
  }
  const Value rows = select(builder, reshape(call.input(2), {2}), std::move(positions), shape);
  const Axes axis{resolve_axis(call.integer("axis", -1), shape.size())};
  return transpose(builder, rows, inverse(order_with_last(axis, shape.size())));
}

}  // namespace onnxverify::import
