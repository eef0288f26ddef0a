#include "import/serialize.h"

#include "onnxverify_schema.pb.h"

namespace onnxverify::import {

std::string serialize_tensor(const std::string& name, const Shape& shape, Type type,
                             std::span<const float> values) {
  schema::TensorProto proto;
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(type));
  proto.mutable_dims()->Add(shape.begin(), shape.end());
  for (const float value : values) {
    if (type == Type::Float) {
      proto.add_float_data(value);
    } else if (type == Type::Int64) {
      proto.add_int64_data(static_cast<std::int64_t>(value));
    } else {
      proto.add_int32_data(static_cast<std::int32_t>(value));
    }
  }
  return proto.SerializeAsString();
}

}  // namespace onnxverify::import
