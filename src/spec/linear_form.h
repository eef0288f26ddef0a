// Sums of variables with exact coefficients: the two sides of a comparison.
#pragma once

#include <cstdint>
#include <vector>

#include "spec/exact.h"
#include "spec/query.h"

namespace onnxverify::spec {

/// Operations throw UnplacedError if the result is not linear or is past a limit.
struct LinearForm {
  struct Summand {
    Term::Side side;
    std::uint32_t element;
    Exact coefficient;

    bool operator==(const Summand&) const = default;
  };

  std::vector<Summand> summands;
  Exact constant;

  bool operator==(const LinearForm&) const = default;

  static LinearForm number(Exact value);
  static LinearForm variable(Term::Side side, std::uint32_t element);

  void add(const LinearForm& other);
  void subtract(const LinearForm& other);
  void negate();
  /// Sorts the summands, joins those of one variable, and drops those that cancel.
  void simplify();
};

/// Gathers the numbers among its factors, so that a long sum is scaled only once.
class ProductOfForms {
 public:
  void multiply(LinearForm factor);
  void divide(const LinearForm& divisor);
  [[nodiscard]] LinearForm result() &&;

 private:
  LinearForm form_ = LinearForm::number(Exact(1));
  Exact scale_{1};
};

}  // namespace onnxverify::spec
