#pragma once

#include "core/forward.h"

namespace onnxverify::core {

/// What a Product keeps: p q lies within `lower` and `upper` of q0 p + p0 q.
template <class T>
struct ProductRelaxation {
  T* lower;
  T* upper;
  float* first_center;
  float* second_center;

  ProductRelaxation(const Forward<T>& forward, const Layer& layer)
      : lower(forward.relaxation(layer)),
        upper(lower + layer.size),
        first_center(reinterpret_cast<float*>(upper + layer.size)),
        second_center(first_center + forward.plan().input(layer, 0).size) {}
};

/// Calls `visit(output, first, second)` with where each output's two vectors begin. The first
/// steps by 1 and the second by `shape.columns`.
template <class Visit>
void for_each_dot(const ProductShape& shape, Visit visit) {
  std::uint32_t output = 0;
  for (std::uint32_t row = 0; row < shape.batch * shape.rows; ++row) {
    const std::uint32_t matrix = row / shape.rows * shape.depth * shape.columns;
    for (std::uint32_t column = 0; column < shape.columns; ++column) {
      visit(output++, row * shape.depth, matrix + column);
    }
  }
}

}  // namespace onnxverify::core
