#pragma once

#include "core/primitives/primitives.h"

namespace onnxverify::core {

/// What a Product of matrices keeps: p q lies within `lower` and `upper` of q0 p + p0 q.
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

/// What an elementwise Product keeps. With p the factor that it calls the gate and q the other,
/// p q - anchor * q lies between two lines in p.
template <class T>
struct GateRelaxation {
  LineArrays<T> lines;
  T* anchor;
  /// Not 0 if the gate is the second input.
  T* is_second;

  GateRelaxation(const Forward<T>& forward, const Layer& layer)
      : lines(line_arrays(forward.relaxation(layer), layer.size)),
        anchor(lines.upper_intercept + layer.size),
        is_second(anchor + layer.size) {}

  [[nodiscard]] std::uint32_t gate_place() const { return *is_second != 0 ? 1 : 0; }
};

/// How far an executed output j can be from the exact product of the same inputs.
template <class T>
T product_slack(const Forward<T>& forward, const Layer& layer, std::uint32_t j);

/// Where the two vectors of one output begin.
struct DotStart {
  std::uint32_t first;
  std::uint32_t second;
};

inline DotStart dot_start(const ProductShape& shape, std::uint32_t output) {
  const std::uint32_t row = output / shape.columns;
  return {row * shape.depth,
          row / shape.rows * shape.depth * shape.columns + output % shape.columns};
}

/// Calls `visit(output, first, second)` with where each output's two vectors begin. The first
/// steps by 1 and the second by `shape.columns`.
template <class Visit>
void for_each_dot(const ProductShape& shape, Visit visit) {
  for (std::uint32_t j = 0; j < shape.batch * shape.rows * shape.columns; ++j) {
    const DotStart start = dot_start(shape, j);
    visit(j, start.first, start.second);
  }
}

}  // namespace onnxverify::core
