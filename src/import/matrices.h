// Matrix products: a Linear where one side is a matrix of weights, and otherwise a Product.
#pragma once

#include <optional>

#include "import/builder.h"
#include "import/value.h"

namespace onnxverify::import {

/// As numpy's matmul. With `transposed`, the last two axes of `second` are swapped first.
/// `roundings` is that of the Product, if there is one.
Value matmul(Builder& builder, const Value& first, const Value& second, bool transposed = false,
             std::uint32_t roundings = 0);

/// The flat output of a convolution of a channels-last `image` by a kernel in ONNX's order, or
/// nothing if the kernel is not exact weights times one scale for each output.
std::optional<Value> convolve(Builder& builder, const Value& image, const Value& kernel,
                              const core::Geometry& geometry);

}  // namespace onnxverify::import
