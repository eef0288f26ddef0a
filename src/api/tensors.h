#pragma once

#include <vector>

#include "onnxverify/onnxverify.h"
#include "spec/ports.h"

namespace onnxverify::api {

/// Ports as the public interface shows them.
inline std::vector<Tensor> to_tensors(spec::Ports ports) {
  std::vector<Tensor> tensors;
  tensors.reserve(ports.size());
  for (const graph::Port& port : ports) {
    const char* other = port.type == graph::ElementType::Integer ? "integer" : "bool";
    tensors.push_back({port.name, port.type == graph::ElementType::Float ? "float" : other,
                       port.shape, port.offset, port.size});
  }
  return tensors;
}

}  // namespace onnxverify::api
