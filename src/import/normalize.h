// Normalization by the example's own mean and variance, named or spelled out.
#pragma once

#include <optional>

#include "import/call.h"
#include "import/views.h"

namespace onnxverify::import {

/// A Normalize over the axes.
Value normalize(Builder& builder, const Value& value, const Axes& axes, bool centers,
                float epsilon);

/// x / divisor, or x where the divisor is zero.
Value divide_unless_zero(Builder& builder, const Value& x, const Value& divisor);

/// The two-pass variance of x over the axes, widened to hold what one pass may give.
Value allow_one_pass(Builder& builder, const Value& variance, const Value& x, const Axes& axes);

/// The x that a ReduceMean node takes the variance of, as the mean of (x - mean(x))^2, if any.
std::optional<Value> match_variance(Call& mean, const Axes& axes);

/// The Normalize that an arithmetic node completes, if it completes one. Runtimes fuse these
/// spellings into a kernel that may take the variance in one pass, which only Normalize covers.
std::optional<Value> match_normalization(Call& call);

}  // namespace onnxverify::import
