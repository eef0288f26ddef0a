// Movement. None of it computes: it composes index maps, on constants and variables alike.
#pragma once

#include <vector>

#include "import/builder.h"
#include "import/value.h"

namespace onnxverify::import {

using Axes = std::vector<std::size_t>;

/// first, first + step, ... with `count` terms.
Integers sequence(std::int64_t count, std::int64_t first = 0, std::int64_t step = 1);
/// The axes [begin, end).
Axes axis_range(std::size_t begin, std::size_t end);

Value reshape(Value value, Shape shape);
/// Element j of the result is element positions[j] of the value, or 0 for kNoElement.
Value select(Builder& builder, const Value& value, Index positions, Shape shape);
/// Coordinate i of the result on each axis is picks[axis][i] of the value; negative gives zeros.
Value pick(Builder& builder, const Value& value, const std::vector<Integers>& picks);
/// The picks that leave a tensor as it is.
std::vector<Integers> pick_all(const Shape& shape);
/// `pick` along one axis.
Value take(Builder& builder, const Value& value, std::size_t axis, const Integers& coordinates);
/// Axis i of the result is axis order[i] of the value.
Value transpose(Builder& builder, const Value& value, const Axes& order);
Value swap_last_axes(Builder& builder, const Value& value);
/// The order that undoes `order`.
Axes inverse(const Axes& order);
/// The order that puts `axes` last and leaves the others as they are.
Axes order_with_last(const Axes& axes, std::size_t rank);
/// NCHW to NHWC for any rank, and back.
Value channels_last(Builder& builder, const Value& value);
Value channels_first(Builder& builder, const Value& value);

/// The shape that two shapes broadcast to.
Shape common_shape(const Shape& first, const Shape& second);
Value broadcast(Builder& builder, const Value& value, const Shape& shape);
/// Views a list with one number for each index along `axis` so that it broadcasts to that rank.
Value along_axis(const Value& list, std::size_t axis, std::size_t rank);

/// The elements of the parts, each in row-major order, one part after another.
Value join(Builder& builder, const std::vector<Value>& parts);
Value concatenate(Builder& builder, const std::vector<Value>& parts, std::size_t axis);

/// `base` with element j replaced by element sources[j] of `updates`, unless that is kNoElement.
/// Only the elements that stay are read, so an infinity among the others does no harm.
Value overwrite(Builder& builder, const Value& base, const Value& updates, Index sources);

/// A variable that fills its storage: the value itself if it is one.
Value own_storage(Builder& builder, const Value& value);
/// The value's elements in the order in which `layout`, of the same size, keeps its own.
Value in_order_of(Builder& builder, const Value& value, const Value& layout);
/// The tensor that `node` holds in the same order as `layout`.
Value with_node(Value layout, NodeId node);

/// A tensor stored as whole rows, in any order, with one order of columns for all of them.
struct Rows {
  NodeId node = 0;
  /// Where each row lies among the stored rows, and each column in a stored row.
  Integers rows;
  Integers columns;
};
/// Finds the runs of `width` elements in the value's storage, or else gathers them.
Rows as_rows(Builder& builder, const Value& value, std::size_t width);

}  // namespace onnxverify::import
