#pragma once

#include <span>
#include <string>

#include "import/value.h"

namespace onnxverify::import {

/// The bytes of a TensorProto. `type` is Float, Int32, Int64 or Bool, and holds each of `values`.
std::string serialize_tensor(const std::string& name, const Shape& shape, Type type,
                             std::span<const float> values);

}  // namespace onnxverify::import
