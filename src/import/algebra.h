// Arithmetic on float tensors, constant or variable, with broadcasting: what operators are made of.
//
// Elementwise steps work on a tensor's storage and keep its map, so a channels-last tensor stays
// channels-last from one convolution to the next.
#pragma once

#include <limits>

#include "import/builder.h"
#include "import/views.h"

namespace onnxverify::import {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

Value add(Builder& builder, const Value& first, const Value& second);
Value subtract(Builder& builder, const Value& first, const Value& second);
Value multiply(Builder& builder, const Value& first, const Value& second);
Value divide(Builder& builder, const Value& first, const Value& second);
Value divide_by_count(Builder& builder, const Value& value, std::int64_t count);
Value negate(Builder& builder, const Value& value);
/// 1 - value.
Value complement(Builder& builder, const Value& value);
/// A Scale by a constant, with `roundings` more than the constant's own.
Value scale(Builder& builder, const Value& value, const Value& factors,
            std::uint32_t roundings = 0);

Value activate(Builder& builder, const Value& value, const core::Activation& activation);
Value activate(Builder& builder, const Value& value, core::Function function, float first = 0,
               float second = 0);
/// 1 or 0.
Value is_nonzero(Builder& builder, const Value& value);
/// 1 for 0 and 0 for 1. Unlike that of `complement`, this 0 has no slack, so adding it to a small
/// divisor leaves that clear of zero.
Value logical_not(Builder& builder, const Value& truth);
/// min(max(value, lower), upper).
Value clip(Builder& builder, const Value& value, float lower, float upper);
Value sum_of(Builder& builder, const std::vector<Value>& values);
Value maximum(Builder& builder, const std::vector<Value>& values);
Value minimum(Builder& builder, const std::vector<Value>& values);

/// The sum or the greatest of each run of `width` elements, as a flat list. Both leave out the
/// padding of a variable's view, which for a sum is the same as reading zeros.
Value sum_runs(Builder& builder, const Value& value, std::size_t width);
Value max_runs(Builder& builder, const Value& value, std::size_t width);

/// A constant that is known only to within its radius.
Value uncertain(Builder& builder, graph::Constant constant, Shape shape);
/// Zeros, each give or take `radius` on its own. One such number that is broadcast would cancel in
/// a difference of two elements.
Value noise(Builder& builder, const Shape& shape, float radius);
/// The value, give or take that many roundings of a non-negative `magnitude`: for what a runtime
/// may compute in another way than the graph does.
Value widen(Builder& builder, const Value& value, const Value& magnitude, double roundings);

/// The value with any padding made into real zeros.
Value without_padding(Builder& builder, const Value& value);

}  // namespace onnxverify::import
