#include "import/views.h"

#include <algorithm>
#include <numeric>

namespace onnxverify::import {
namespace {

std::size_t storage_size(const Builder& builder, const Value& value) {
  return value.is_constant() ? value.numbers->floats.size() + value.numbers->integers.size()
                             : builder.node(value.node).size;
}

std::shared_ptr<const Map> make_map(Index index, std::size_t storage) {
  const bool padded = std::ranges::find(index, kNoElement) != index.end();
  bool permutation = !padded && index.size() == storage;
  if (permutation) {
    std::vector<bool> seen(storage);
    for (const std::uint32_t element : index) {
      permutation = permutation && !seen[element];
      seen[element] = true;
    }
  }
  if (permutation && std::ranges::is_sorted(index)) {
    return nullptr;
  }
  return std::make_shared<const Map>(Map{std::move(index), permutation, padded});
}

Integers strides_of(const Shape& shape) {
  Integers strides(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    strides[axis] = extent_of(shape, axis + 1, shape.size());
  }
  return strides;
}

/// The view whose position at (i, j, ...) is offsets[0][i] + offsets[1][j] + ...; a negative offset
/// gives a zero.
Value select_by_offsets(Builder& builder, const Value& value,
                        const std::vector<Integers>& offsets) {
  Shape shape;
  for (const Integers& axis : offsets) {
    shape.push_back(std::ssize(axis));
  }
  Index positions(size_of(shape));
  if (positions.empty()) {
    // There is no map to pay for, but the offsets have been made.
    builder.charge(2 * static_cast<std::size_t>(std::reduce(shape.begin(), shape.end())));
  }
  std::size_t filled = positions.empty() ? 0 : 1;
  for (const Integers& axis : offsets) {
    // From the back, so that each position is read before its place is written.
    for (std::size_t outer = filled; outer-- > 0;) {
      const std::uint32_t base = positions[outer];
      for (std::size_t i = 0; i < axis.size(); ++i) {
        positions[outer * axis.size() + i] = base == kNoElement || axis[i] < 0
                                                 ? kNoElement
                                                 : base + static_cast<std::uint32_t>(axis[i]);
      }
    }
    filled *= axis.size();
  }
  return select(builder, value, std::move(positions), std::move(shape));
}

Value join_constants(Builder& builder, const std::vector<Value>& parts, const Shape& shape) {
  builder.charge(3 * size_of(shape));
  Numbers joined;
  for (const Value& part : parts) {
    joined.roundings = std::max(joined.roundings, part.numbers->roundings);
  }
  for (const Value& part : parts) {
    for (std::size_t j = 0, size = part.size(); j < size; ++j) {
      if (is_float(part.type)) {
        joined.floats.push_back(part.stored(j));
      } else {
        joined.integers.push_back(part.integer(j));
      }
      if (joined.roundings > 0) {
        joined.factors.push_back(part.factor(j));
      }
    }
  }
  return make_constant(std::move(joined), shape, parts[0].type);
}

/// Exact and rounded constants may share one error bound only if that holds for all of them.
bool can_join_as_constants(const std::vector<Value>& parts) {
  if (!std::ranges::all_of(parts, &Value::is_constant)) {
    return false;
  }
  const auto takes_rounding = [](const Value& part) {
    bool ordinary = true;
    for (std::size_t j = 0, size = part.size(); ordinary && j < size; ++j) {
      ordinary = is_ordinary(part.real(j));
    }
    return ordinary;
  };
  return std::ranges::all_of(parts, &Value::is_exact) || std::ranges::all_of(parts, takes_rounding);
}

bool find_rows(const Value& value, std::size_t width, Rows& found) {
  const Index& index = value.map->index;
  for (std::size_t row = 0; row < found.rows.size(); ++row) {
    const std::size_t stored_row = index[row * width] / width;
    found.rows[row] = static_cast<std::int64_t>(stored_row);
    for (std::size_t column = 0; column < width; ++column) {
      if (index[row * width + column] != stored_row * width + index[column] % width) {
        return false;
      }
    }
  }
  for (std::size_t column = 0; column < width; ++column) {
    found.columns[column] = static_cast<std::int64_t>(index[column] % width);
  }
  return true;
}

}  // namespace

Integers sequence(std::int64_t count, std::int64_t first, std::int64_t step) {
  Integers terms(size_of({count}));
  for (std::size_t i = 0; i < terms.size(); ++i) {
    terms[i] = first + static_cast<std::int64_t>(i) * step;
  }
  return terms;
}

Axes axis_range(std::size_t begin, std::size_t end) {
  Axes axes(end - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Value reshape(Value value, Shape shape) {
  if (size_of(shape) != value.size()) {
    refuse("a tensor of shape {} cannot take shape {}", to_text(value.shape), to_text(shape));
  }
  value.shape = std::move(shape);
  return value;
}

Value select(Builder& builder, const Value& value, Index positions, Shape shape) {
  if (size_of(shape) == 0) {
    return make_constant({}, std::move(shape), value.type);
  }
  builder.charge(positions.size());
  if (value.map) {
    for (std::uint32_t& position : positions) {
      position = position == kNoElement ? kNoElement : value.map->index[position];
    }
  }
  return {std::move(shape), value.type, value.numbers, value.node,
          make_map(std::move(positions), storage_size(builder, value))};
}

Value pick(Builder& builder, const Value& value, const std::vector<Integers>& picks) {
  const Integers strides = strides_of(value.shape);
  std::vector<Integers> offsets = picks;
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    for (std::int64_t& offset : offsets[axis]) {
      offset = offset < 0 ? -1 : offset * strides[axis];
    }
  }
  return select_by_offsets(builder, value, offsets);
}

std::vector<Integers> pick_all(const Shape& shape) {
  std::vector<Integers> picks;
  for (const std::int64_t extent : shape) {
    picks.push_back(sequence(extent));
  }
  return picks;
}

Value take(Builder& builder, const Value& value, std::size_t axis, const Integers& coordinates) {
  Shape others = value.shape;
  others[axis] = 0;
  std::vector<Integers> picks = pick_all(others);
  picks[axis] = coordinates;
  return pick(builder, value, picks);
}

Value transpose(Builder& builder, const Value& value, const Axes& order) {
  Shape shape;
  Axes long_axes;
  for (const std::size_t axis : order) {
    shape.push_back(value.shape[axis]);
    if (value.shape[axis] != 1) {
      long_axes.push_back(axis);
    }
  }
  if (std::ranges::is_sorted(long_axes)) {
    return reshape(value, shape);
  }
  const Integers strides = strides_of(value.shape);
  std::vector<Integers> offsets;
  for (const std::size_t axis : order) {
    offsets.push_back(sequence(value.shape[axis], 0, strides[axis]));
  }
  return select_by_offsets(builder, value, offsets);
}

Value swap_last_axes(Builder& builder, const Value& value) {
  return transpose(builder, value, order_with_last({value.rank() - 2}, value.rank()));
}

Axes inverse(const Axes& order) {
  Axes inverted(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    inverted[order[i]] = i;
  }
  return inverted;
}

Axes order_with_last(const Axes& axes, std::size_t rank) {
  Axes order = axis_range(0, rank);
  std::erase_if(order,
                [&](std::size_t axis) { return std::ranges::find(axes, axis) != axes.end(); });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

Value channels_last(Builder& builder, const Value& value) {
  return transpose(builder, value, order_with_last({1}, value.rank()));
}

Value channels_first(Builder& builder, const Value& value) {
  return transpose(builder, value, inverse(order_with_last({1}, value.rank())));
}

Shape common_shape(const Shape& first, const Shape& second) {
  Shape shape = first.size() < second.size() ? second : first;
  const Shape& shorter = first.size() < second.size() ? first : second;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    std::int64_t& extent = shape[shape.size() - shorter.size() + i];
    if (extent != 1 && shorter[i] != 1 && extent != shorter[i]) {
      refuse("shapes {} and {} do not broadcast", to_text(first), to_text(second));
    }
    extent = extent == 1 ? shorter[i] : extent;
  }
  size_of(shape);
  return shape;
}

Value broadcast(Builder& builder, const Value& value, const Shape& shape) {
  if (common_shape(value.shape, shape) != shape) {
    refuse("shape {} does not broadcast to {}", to_text(value.shape), to_text(shape));
  }
  if (value.size() == size_of(shape)) {
    return reshape(value, shape);
  }
  Shape own = value.shape;
  own.insert(own.begin(), shape.size() - own.size(), 1);
  const Integers strides = strides_of(own);
  std::vector<Integers> offsets;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    offsets.push_back(sequence(shape[axis], 0, own[axis] == 1 ? 0 : strides[axis]));
  }
  return select_by_offsets(builder, value, offsets);
}

Value along_axis(const Value& list, std::size_t axis, std::size_t rank) {
  Shape shape(rank, 1);
  shape[axis] = static_cast<std::int64_t>(list.size());
  return reshape(list, shape);
}

Value join(Builder& builder, const std::vector<Value>& parts) {
  Shape shape{0};
  for (const Value& part : parts) {
    if (part.type != parts[0].type) {
      refuse("its inputs are both {} and {}", traits(parts[0].type).name, traits(part.type).name);
    }
    shape[0] += static_cast<std::int64_t>(part.size());
  }
  const std::size_t size = size_of(shape);
  if (can_join_as_constants(parts)) {
    return join_constants(builder, parts, shape);
  }
  std::vector<NodeId> nodes;
  Index positions;
  for (const Value& part : parts) {
    if (const std::size_t part_size = part.size(); part_size > 0) {
      const Value stored = own_storage(builder, part);
      const auto offset = static_cast<std::uint32_t>(positions.size());
      nodes.push_back(stored.node);
      for (std::size_t j = 0; j < part_size; ++j) {
        positions.push_back(offset + stored.source(j));
      }
    }
  }
  const NodeId node = nodes.size() == 1 ? nodes[0] : builder.emit(graph::Concat{}, nodes, size);
  return select(builder, make_variable(node, shape, parts[0].type), std::move(positions), shape);
}

Value concatenate(Builder& builder, const std::vector<Value>& parts, std::size_t axis) {
  Shape shape = parts[0].shape;
  shape[axis] = 0;
  for (const Value& part : parts) {
    Shape others = part.shape;
    if (axis < others.size()) {
      others[axis] = shape[axis];
    }
    if (others != shape) {
      refuse("shapes {} and {} differ off axis {}", to_text(parts[0].shape), to_text(part.shape),
             axis);
    }
    shape[axis] += part.shape[axis];
  }
  Index positions(size_of(shape));
  const auto run = static_cast<std::size_t>(extent_of(shape, axis, shape.size()));
  std::uint32_t next = 0;
  std::size_t start = 0;
  for (const Value& part : parts) {
    const auto part_run = static_cast<std::size_t>(extent_of(part.shape, axis, shape.size()));
    for (std::size_t j = 0, size = part.size(); j < size; ++j) {
      positions[j / part_run * run + start + j % part_run] = next++;
    }
    start += part_run;
  }
  return select(builder, join(builder, parts), std::move(positions), shape);
}

Value overwrite(Builder& builder, const Value& base, const Value& updates, Index sources) {
  const auto count =
      static_cast<std::uint32_t>(std::ssize(sources) - std::ranges::count(sources, kNoElement));
  Index written;
  Index kept;
  for (std::uint32_t j = 0; j < sources.size(); ++j) {
    const bool keeps = sources[j] == kNoElement;
    const std::size_t position = keeps ? count + kept.size() : written.size();
    (keeps ? kept : written).push_back(keeps ? j : sources[j]);
    sources[j] = static_cast<std::uint32_t>(position);
  }
  const Value joined = join(builder, {select(builder, updates, written, {std::ssize(written)}),
                                      select(builder, base, kept, {std::ssize(kept)})});
  return select(builder, joined, std::move(sources), base.shape);
}

Value own_storage(Builder& builder, const Value& value) {
  if (!value.is_constant() && value.fills_storage()) {
    return value;
  }
  return make_variable(builder.materialize(value), value.shape, value.type);
}

Value in_order_of(Builder& builder, const Value& value, const Value& layout) {
  if (!layout.map) {
    return value;
  }
  if (value.map == layout.map) {
    return {value.shape, value.type, value.numbers, value.node, nullptr};
  }
  Index positions(layout.size());
  for (std::size_t j = 0; j < positions.size(); ++j) {
    positions[layout.source(j)] = static_cast<std::uint32_t>(j);
  }
  return select(builder, value, std::move(positions), value.shape);
}

Value with_node(Value layout, NodeId node) {
  layout.node = node;
  return layout;
}

Rows as_rows(Builder& builder, const Value& value, std::size_t width) {
  if (value.size() == 0) {
    refuse("computing with an empty tensor is not supported");
  }
  const Rows plain{0, sequence(static_cast<std::int64_t>(value.size() / width)),
                   sequence(static_cast<std::int64_t>(width))};
  Rows found = plain;
  if (!value.is_constant() && value.map && value.map->permutation &&
      find_rows(value, width, found)) {
    found.node = value.node;
    return found;
  }
  return {builder.materialize(value), plain.rows, plain.columns};
}

}  // namespace onnxverify::import
