// For any d > 0, |V x|^2 <= e * (sum of d_j x_j^2) <= e * (sum of d_j), where e is the greatest
// eigenvalue of G = W W', with W = V diag(d)^(-1/2). The best d solves a semidefinite program. Any
// will do, so d comes from a few steps on that program's dual, in which each x_j is a unit vector.
// Then Cholesky's method on e - G proves a value for e.
#include "sdp/squares.h"

#include <algorithm>

#include "core/rounding.h"

namespace onnxverify::sdp {
namespace {

/// Forming G, and factoring e - G, each leave an error whose norm is at most kSlop / 4 times a
/// trace, and neither trace is above e times the number of rows. Rounded rows cost less still.
constexpr double kProofError = 1 + 2 * kSlop * static_cast<double>(kMostTerms);
constexpr int kHalvings = 8;
constexpr double kTiny = 0x1p-300;

class SquareBound {
 public:
  SquareBound(const Algebra& algebra, Matrix rows, FirstRow first)
      : algebra_(algebra),
        rows_(std::move(rows)),
        has_linear_(first == FirstRow::IsLinear),
        x_(scattered_directions(rows_.columns())),
        values_(rows_.rows(), kRank),
        gradient_(rows_.columns(), kRank) {}

  /// Turns each x_j to its gradient.
  void step() {
    for (std::size_t j = 0; j < x_.rows(); ++j) {
      assign_scaled(x_[j], gradient_[j], 1 / (length(gradient_[j]) + kTiny));
    }
  }

  /// Half the gradient, with the length of the linear row's vector for its value.
  void differentiate() {
    values_.clear();
    algebra_.add_product(rows_.view(), x_.view(), values_.view());
    if (has_linear_) {
      linear_value_ = length(values_[0]) + kTiny;
      assign_scaled(values_[0], values_[0], 0.5 / linear_value_);
    }
    gradient_.clear();
    algebra_.add_product(rows_.view().transposed(), values_.view(), gradient_.view());
  }

  double prove() {
    // For any r, a linear term t is at most (r t)^2 + 1 / (4 r^2).
    double constant = 0;
    if (has_linear_) {
      const double r = std::sqrt(0.5 / linear_value_);
      assign_scaled(rows_[0], rows_[0], r);
      constant = core::up<2>(0.25 / (r * r));
    }
    Matrix columns = rows_.transposed();
    const std::vector<double> d = weights(columns);
    for (std::size_t j = 0; j < d.size(); ++j) {
      assign_scaled(columns[j], columns[j], 1 / std::sqrt(d[j]));
    }
    // W'W and W W' have the same greatest eigenvalue.
    const Matrix tall =
        columns.rows() >= columns.columns() ? std::move(columns) : columns.transposed();
    Matrix negated(tall.columns(), tall.columns());
    algebra_.add_upper_product(tall.view().transposed(), tall.view(), negated.view(), -1);
    const double total = sum_of_magnitudes(d);
    return core::up<4>(constant + eigenvalue_bound(negated) * total * kProofError);
  }

 private:
  /// At the optimum, d_j is the length of the gradient. Short of it, that can be far too small for
  /// a column, which needs at least its own square.
  [[nodiscard]] std::vector<double> weights(const Matrix& columns) {
    std::vector<double> d(columns.rows());
    for (std::size_t j = 0; j < d.size(); ++j) {
      const double own = length(columns[j]);
      add_scaled(gradient_[j], x_[j], -own * own);
      d[j] = length(gradient_[j]) + own * own;
    }
    const double floor = sum_of_magnitudes(d) / static_cast<double>(256 * d.size()) + kTiny;
    for (double& each : d) {
      each += floor;
    }
    return d;
  }

  /// Good weights make it nearly 1, so this bisects the logarithm of its excess.
  [[nodiscard]] double eigenvalue_bound(const Matrix& negated) const {
    double too_little = 0x1p-10;
    double enough = 0x1p14;
    double proved = core::kInfinity<double>;
    Matrix shifted;
    for (int halving = 0; halving < kHalvings; ++halving) {
      const double excess = std::sqrt(too_little * enough);
      const double e = 1 + excess;
      shifted = negated;
      for (std::size_t i = 0; i < shifted.rows(); ++i) {
        shifted[i][i] += e;
      }
      if (algebra_.factor(shifted)) {
        enough = excess;
        proved = e;
      } else {
        too_little = excess;
      }
    }
    return proved;
  }

  const Algebra& algebra_;
  Matrix rows_;
  bool has_linear_;
  double linear_value_ = 0;
  Matrix x_;
  Matrix values_;
  Matrix gradient_;
};

}  // namespace

double bound_squares(const Algebra& algebra, Matrix rows, FirstRow first, int steps) {
  if (rows.rows() == 0 || rows.columns() == 0) {
    return 0;
  }
  SquareBound bound(algebra, std::move(rows), first);
  bound.differentiate();
  for (int step = 0; step < steps; ++step) {
    bound.step();
    bound.differentiate();
  }
  const double proved = bound.prove();
  return core::is_finite(proved) ? proved : core::kInfinity<double>;
}

double work_of_squares(std::size_t rows, std::size_t columns, int steps) {
  // Turning a column's vector takes as long as this many more rows would.
  const auto entries = static_cast<double>((rows + 2 * kRank) * columns);
  const auto side = static_cast<double>(std::min(rows, columns));
  return entries * (2 * kRank * (steps + 1) + side / 2) + kHalvings * side * side * side / 6;
}

}  // namespace onnxverify::sdp
