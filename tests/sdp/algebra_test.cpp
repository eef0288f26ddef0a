// The parts of the second-order bounds, each against long double.
#include <doctest/doctest.h>

#include <algorithm>

#include "sdp/cuts.h"
#include "sdp/squares.h"
#include "soundness/random.h"

namespace onnxverify::sdp {
namespace {

using soundness::Random;
using soundness::seeds;
using Real = long double;

Algebra any_algebra(Random& random) {
  std::vector<const core::Kernels<double>*> tables = simd::supported_kernels<double>();
  tables.push_back(&core::portable_kernels<double>());
  return Algebra(*tables[random.below(tables.size())]);
}

Matrix random_matrix(std::size_t rows, std::size_t columns, double scale, Random& random) {
  Matrix matrix(rows, columns);
  const bool is_uneven = random.one_in(3);
  for (std::size_t i = 0; i < rows; ++i) {
    for (double& entry : matrix[i]) {
      entry = random.one_in(5) ? 0 : random.between(-scale, scale);
      entry *= is_uneven ? random.power(-20, 0) : 1;
    }
  }
  return matrix;
}

/// Whether column i of `left` times column j of `right`, over their first `rows`, is near `value`.
bool is_product(const Matrix& left, std::size_t i, const Matrix& right, std::size_t j,
                std::size_t rows, double value) {
  Real sum = 0;
  Real magnitude = 0;
  for (std::size_t k = 0; k < rows; ++k) {
    sum += Real(left[k][i]) * right[k][j];
    magnitude += std::abs(Real(left[k][i]) * right[k][j]);
  }
  return std::abs(sum - value) <= kSlop / 4 * magnitude;
}

TEST_CASE("a product of matrices is within its stated error, on every kind of vector") {
  for (std::uint64_t seed = 0; seed < seeds(60); ++seed) {
    Random random(seed);
    const Matrix left = random_matrix(random.pick({1, 7, 150, 530}), random.from(1, 20), 1, random);
    const Matrix right = random_matrix(left.rows(), random.from(1, 70), 1, random);
    const double sign = random.sign();
    Matrix product(left.columns(), right.columns());
    any_algebra(random).add_product(left.view().transposed(), right.view(), product.view(), sign);
    bool is_right = true;
    for (std::size_t k = 0; k < product.rows() * product.columns(); ++k) {
      const std::size_t i = k / product.columns();
      const std::size_t j = k % product.columns();
      is_right = is_right && is_product(left, i, right, j, left.rows(), sign * product[i][j]);
    }
    CHECK_MESSAGE(is_right, "seed ", seed);
  }
}

TEST_CASE("Cholesky's method is within its stated error, and refuses an indefinite matrix") {
  for (std::uint64_t seed = 0; seed < seeds(60); ++seed) {
    Random random(seed);
    const Algebra algebra = any_algebra(random);
    const std::size_t n = random.from(1, 60);
    const Matrix tall = random_matrix(n + 20, n + random.below(20), 1, random);
    Matrix given(n, tall.columns());
    algebra.add_upper_product(tall.view().with_columns(0, n).transposed(), tall.view(),
                              given.view());
    Matrix factored = given;
    REQUIRE(algebra.factor(factored));
    bool is_right = true;
    for (std::size_t i = 0; i < n; ++i) {
      for (std::size_t j = i; j < given.columns(); ++j) {
        is_right = is_right && is_product(factored, i, factored, j, i + 1, given[i][j]);
      }
    }
    CHECK_MESSAGE(is_right, "seed ", seed);
    given[n - 1][n - 1] -= 1.5 * factored[n - 1][n - 1] * factored[n - 1][n - 1];
    CHECK_FALSE(algebra.factor(given));
  }
}

/// A convex function is greatest at a corner.
Real most_on_corners(const Matrix& rows, FirstRow first) {
  Real most = 0;
  for (std::uint32_t corner = 0; corner < 1U << rows.columns(); ++corner) {
    Real sum = 0;
    for (std::size_t i = 0; i < rows.rows(); ++i) {
      Real value = 0;
      for (std::size_t j = 0; j < rows.columns(); ++j) {
        value += ((corner >> j) & 1U) != 0 ? rows[i][j] : -rows[i][j];
      }
      sum += i == 0 && first == FirstRow::IsLinear ? value : value * value;
    }
    most = std::max(most, sum);
  }
  return most;
}

TEST_CASE("a sum of squares is bounded on the box, to within the relaxation's own factor") {
  for (std::uint64_t seed = 0; seed < seeds(600); ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Matrix rows =
        random_matrix(random.from(1, 14), random.from(1, 9), random.power(-60, 60), random);
    const FirstRow first = random.pick({FirstRow::IsLinear, FirstRow::IsSquared});
    const int steps = random.pick({0, 1, 24});
    const double bound = bound_squares(any_algebra(random), rows, first, steps);
    const Real most = most_on_corners(rows, first);
    CHECK(bound >= most);
    CHECK((steps < 24 || bound <= 1.6 * most + 0x1p-90));
  }
}

TEST_CASE("a sum of squares with an entry that is not finite has no bound") {
  Random random(0);
  for (const double entry : {INFINITY, NAN}) {
    Matrix rows = random_matrix(3, 4, 1, random);
    rows[1][2] = entry;
    CHECK(bound_squares(any_algebra(random), rows, FirstRow::IsLinear, 3) == INFINITY);
  }
}

TEST_CASE("any cut holds with its constant, and is nearly reached") {
  constexpr int kPoints = 200;
  for (std::uint64_t seed = 0; seed < seeds(2000); ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto number = [&] { return random.one_in(5) ? 0 : random.between(-2, 2); };
    const Interval range = {-random.power(-3, 1), random.power(-3, 1)};
    const Hinge hinge = {0, range, random.between(0, 1), 0, 0, std::abs(number()) / 4};
    const Cut cut = {number(), number(), number(), number()};
    const double center = number();
    Real most = -INFINITY;
    for (int k = -kPoints; k <= kPoints; ++k) {
      const Real x = Real(k < 0 ? -range.lower : range.upper) * k / kPoints;
      const Real t = std::clamp<Real>(cut.vertex, x - center - hinge.bend, x - center + hinge.bend);
      const Real square = cut.root * (t - cut.vertex) * cut.root * (t - cut.vertex);
      most = std::max(
          most, cut.weight * (std::max<Real>(x, 0) - hinge.slope * x) - cut.on_input * x - square);
    }
    const double constant = constant_of(cut, hinge, center);
    CHECK(constant >= most);
    CHECK(constant <= most + 1e-3);
  }
}

}  // namespace
}  // namespace onnxverify::sdp
