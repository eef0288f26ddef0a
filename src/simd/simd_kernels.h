#pragma once

#include <cstddef>
#include <vector>

#include "core/kernels.h"

namespace onnxverify::simd {

/// The core's kernels on each kind of vector that this processor has, the widest first.
template <class T>
std::vector<const core::Kernels<T>*> supported_kernels();

template <class T>
const core::Kernels<T>& simd_kernels() {
  static const core::Kernels<T>* const kWidest = supported_kernels<T>().front();
  return *kWidest;
}

/// target += sign * left * right. Each entry's terms are summed from 0 in order, and then added.
struct MatrixProduct {
  static constexpr std::size_t kColumnMultiple = 8;

  const double* left;
  std::size_t left_row_step;
  std::size_t left_inner_step;
  const double* right;
  std::size_t right_step;
  double* target;
  std::size_t target_step;
  std::size_t rows;
  std::size_t inner;
  std::size_t columns;
  double sign;
};
using Multiply = void (*)(const MatrixProduct&);

/// On the vectors of a table: the portable one, or one of `supported_kernels`.
Multiply multiply_like(const core::Kernels<double>& table);

}  // namespace onnxverify::simd
