#include "sdp/matrix.h"

#include <algorithm>
#include <array>
#include <random>

namespace onnxverify::sdp {

void Matrix::clear() {
  std::ranges::fill(entries_, 0);
}

Matrix Matrix::transposed() const {
  Matrix result(columns_, rows_);
  for (std::size_t first = 0; first < rows_; first += kRank) {
    const std::size_t last = std::min(first + kRank, rows_);
    for (std::size_t j = 0; j < columns_; ++j) {
      for (std::size_t i = first; i < last; ++i) {
        result[j][i] = (*this)[i][j];
      }
    }
  }
  return result;
}

void Algebra::add_product(View<const double> left, View<const double> right, View<double> target,
                          double sign) const {
  // A strip of `right` this long stays in the first cache while the rows pass over it.
  const std::size_t strip = right.columns > kRank ? 128 : 512;
  for (std::size_t first = 0; first < left.columns; first += strip) {
    multiply_({left.data + first * left.column_step, left.row_step, left.column_step,
               right.data + first * right.row_step, right.row_step, target.data, target.row_step,
               left.rows, std::min(strip, left.columns - first), Matrix::padded(right.columns),
               sign});
  }
}

void Algebra::add_upper_product(View<const double> left, View<const double> right,
                                View<double> target, double sign) const {
  constexpr std::size_t kBand = 3 * kRank;
  for (std::size_t first = 0; first < left.rows; first += kBand) {
    const std::size_t rows = std::min(kBand, left.rows - first);
    const std::size_t rest = right.columns - first;
    add_product(left.with_rows(first, rows), right.with_columns(first, rest),
                target.with_rows(first, rows).with_columns(first, rest), sign);
  }
}

bool Algebra::factor(Matrix& matrix) const {
  // With pivots in this range, no underflow or overflow can matter beside kSlop.
  constexpr double kLeastPivot = 0x1p-400;
  constexpr std::size_t kBand = 3 * kRank;
  const View<double> all = matrix.view();
  // Takes what the finished rows [from, to) owe off the `count` rows after them.
  const auto eliminate = [&](std::size_t from, std::size_t to, std::size_t count) {
    const View<double> done = all.with_rows(from, to - from);
    const std::size_t first = to / kRank * kRank;
    add_product(done.with_columns(to, count).transposed(),
                done.with_columns(first, all.columns - first),
                all.with_rows(to, count).with_columns(first, all.columns - first), -1);
  };
  for (std::size_t j = 0; j < all.rows; ++j) {
    if (j % kBand == 0) {
      eliminate(0, j, std::min(kBand, all.rows - j));
    } else {
      eliminate(j - j % kBand, j, 1);
    }
    const std::span<double> row = matrix[j];
    if (!(row[j] > kLeastPivot && row[j] < 1 / kLeastPivot)) {
      return false;
    }
    assign_scaled(row.subspan(j), row.subspan(j), 1 / std::sqrt(row[j]));
    std::ranges::fill(row.first(j), 0);
  }
  return true;
}

double sum_of_magnitudes(std::span<const double> x) {
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= x.size(); i += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) {
      sums[k] += std::abs(x[i + k]);
    }
  }
  for (; i < x.size(); ++i) {
    sums[0] += std::abs(x[i]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

Matrix scattered_directions(std::size_t rows) {
  // The standard fixes this generator's sequence.
  std::minstd_rand random;
  Matrix directions(rows, kRank);
  for (std::size_t i = 0; i < rows; ++i) {
    for (double& entry : directions[i]) {
      entry = static_cast<double>(random() % 1024) - 511.5;
    }
    assign_scaled(directions[i], directions[i], 1 / length(directions[i]));
  }
  return directions;
}

}  // namespace onnxverify::sdp
