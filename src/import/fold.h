// Constant folding that keeps the network the same.
//
// A result is folded if every execution computes it exactly, or if its error is a known number of
// relative roundings. Otherwise these functions return nothing and the graph does the computation.
#pragma once

#include <optional>

#include "import/builder.h"
#include "import/value.h"

namespace onnxverify::import {

enum class Arithmetic : std::uint8_t { Add, Subtract, Multiply, Divide };

/// On float constants, with broadcasting.
std::optional<Value> fold_floats(Builder& builder, Arithmetic arithmetic, const Value& first,
                                 const Value& second);
std::optional<Value> fold_activation(Builder& builder, const core::Activation& activation,
                                     const Value& value);
/// The L2 norm of each run of `width` elements, as a flat list: what weight normalization divides
/// by.
std::optional<Value> fold_norms(Builder& builder, const Value& value, std::size_t width);

/// Applies `function`, which returns nothing on overflow, to two integer constants.
using IntegerFunction = std::optional<std::int64_t> (*)(std::int64_t, std::int64_t);
Value fold_integers(Builder& builder, IntegerFunction function, const Value& first,
                    const Value& second);
IntegerFunction integer_function(Arithmetic arithmetic);
IntegerFunction integer_extremum(bool greatest);

/// The sign of first - second for each pair of constants, if every execution agrees on it.
std::optional<Value> fold_order(Builder& builder, const Value& first, const Value& second);

/// Cast of a constant. Refuses one whose result depends on rounding or is out of range.
Value cast_constant(Builder& builder, const Value& value, Type type);

/// What element j of a float constant may be, in real arithmetic or any execution.
struct Enclosure {
  double lower;
  double upper;
};
Enclosure enclose(const Value& value, std::size_t j);

}  // namespace onnxverify::import
