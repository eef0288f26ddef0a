// Reductions over axes.
#pragma once

#include "import/call.h"
#include "import/views.h"

namespace onnxverify::import {

/// The sorted axes that a Reduce node reduces.
Axes reduced_axes(Call& call);

/// The shape with 1 on each of the axes.
Shape reduced_shape(Shape shape, const Axes& axes);

/// These keep each reduced axis, with extent 1.
Value sum_over(Builder& builder, const Value& value, const Axes& axes);
Value mean_over(Builder& builder, const Value& value, const Axes& axes);
Value max_over(Builder& builder, const Value& value, const Axes& axes);
Value min_over(Builder& builder, const Value& value, const Axes& axes);
/// The L1 or L2 norm.
Value norm_over(Builder& builder, const Value& value, const Axes& axes, int order);
/// The index of the first greatest element, or of the last.
Value arg_max_over(Builder& builder, const Value& value, std::size_t axis, bool last = false);

/// A list of constants indexed by an ArgMax, which is the same ArgMax with other labels.
Value relabel(Builder& builder, const Value& labels, const Value& classes);

/// The number of elements that are reduced to one. Refuses an empty tensor.
std::size_t width_over(const Value& value, const Axes& axes);

}  // namespace onnxverify::import
