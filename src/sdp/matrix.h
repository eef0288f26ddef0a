// Dense matrices of doubles, and the two things that the second-order bounds do with them.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "simd/simd_kernels.h"

namespace onnxverify::sdp {

/// No sum in this folder has more terms than this.
inline constexpr std::size_t kMostTerms = std::size_t{1} << 14U;
/// So a sum of products, even one of such sums, is wrong by under a quarter of this times the total
/// magnitude of its terms. The rest pays for the rounding of the charge itself.
inline constexpr double kSlop = 0x1p-36;

/// Part of a Matrix, or its transpose.
template <class Entry>
struct View {
  Entry* data;
  std::size_t rows;
  std::size_t columns;
  std::size_t row_step;
  std::size_t column_step = 1;

  [[nodiscard]] View transposed() const { return {data, columns, rows, column_step, row_step}; }
  [[nodiscard]] View with_rows(std::size_t first, std::size_t count) const {
    return {data + first * row_step, count, columns, row_step, column_step};
  }
  [[nodiscard]] View with_columns(std::size_t first, std::size_t count) const {
    return {data + first * column_step, rows, count, row_step, column_step};
  }
  operator View<const double>() const { return {data, rows, columns, row_step, column_step}; }
};

/// Starts as zeros. Each row is padded with zeros to whole vectors.
class Matrix {
 public:
  static constexpr std::size_t padded(std::size_t columns) {
    constexpr std::size_t kMultiple = simd::MatrixProduct::kColumnMultiple;
    return (columns + kMultiple - 1) / kMultiple * kMultiple;
  }

  Matrix() = default;
  Matrix(std::size_t rows, std::size_t columns)
      : rows_(rows), columns_(columns), step_(padded(columns)), entries_(rows * step_) {}

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return columns_; }
  std::span<double> operator[](std::size_t row) {
    return {entries_.data() + row * step_, columns_};
  }
  std::span<const double> operator[](std::size_t row) const {
    return {entries_.data() + row * step_, columns_};
  }
  View<double> view() { return {entries_.data(), rows_, columns_, step_}; }
  [[nodiscard]] View<const double> view() const {
    return {entries_.data(), rows_, columns_, step_};
  }

  void clear();
  [[nodiscard]] Matrix transposed() const;

 private:
  std::size_t rows_ = 0;
  std::size_t columns_ = 0;
  std::size_t step_ = 0;
  std::vector<double> entries_;
};

class Algebra {
 public:
  explicit Algebra(const core::Kernels<double>& kernels)
      : multiply_(simd::multiply_like(kernels)) {}

  /// target += sign * left * right. Only `left` may be transposed. The other two begin on a whole
  /// vector, and `right` ends where its Matrix does.
  void add_product(View<const double> left, View<const double> right, View<double> target,
                   double sign = 1) const;

  /// The same for a symmetric result, of which only the upper triangle is then meaningful.
  void add_upper_product(View<const double> left, View<const double> right, View<double> target,
                         double sign = 1) const;

  /// Cholesky's method, in place, on [A B] with A symmetric and given by its upper triangle. It
  /// leaves [R Y], with R upper triangular, such that R'[R Y] is [A B] to within kSlop / 4 times
  /// abs(R') abs([R Y]). Returns false at a pivot that is not safely above 0.
  [[nodiscard]] bool factor(Matrix& matrix) const;

 private:
  simd::Multiply multiply_;
};

/// Rounded to nearest.
double sum_of_magnitudes(std::span<const double> x);

inline double length(std::span<const double> x) {
  double squares = 0;
  for (const double each : x) {
    squares += each * each;
  }
  return std::sqrt(squares);
}

/// target[i] = factor * x[i]
inline void assign_scaled(std::span<double> target, std::span<const double> x, double factor) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    target[i] = factor * x[i];
  }
}

/// target[i] += factor * x[i]
inline void add_scaled(std::span<double> target, std::span<const double> x, double factor) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    target[i] += factor * x[i];
  }
}

/// The searches in this folder let each unknown be a vector of this many entries.
inline constexpr std::size_t kRank = simd::MatrixProduct::kColumnMultiple;

/// Rows of kRank entries and of length 1, in no particular direction but the same every time.
Matrix scattered_directions(std::size_t rows);

}  // namespace onnxverify::sdp
