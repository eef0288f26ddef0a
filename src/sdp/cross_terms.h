// The bilinear parts of some forms, as squares of linear functions of the symbols.
//
// One group's products, weighed by b, come to g t, where g is the gain's row times the symbols and
// t is the same for the sum of b * across. For any a, g t <= ((a g + t / a) / 2)^2. Bounding those
// squares together, for all the groups, shows that no one input can make them all large.
#pragma once

#include "sdp/symbols.h"

namespace onnxverify::sdp {

class CrossTerms {
 public:
  CrossTerms(const Algebra& algebra, const Symbols& symbols, const Forms& forms);

  /// How many squares each form has.
  [[nodiscard]] std::size_t count() const { return groups_.size(); }
  /// Writes them to the rows of `squares` from `first` on. With `excess`, their sum is at least
  /// `sign` times the bilinear part of form i.
  void write(std::size_t i, double sign, Matrix& squares, std::size_t first) const;
  [[nodiscard]] double excess(std::size_t i) const { return excess_[i]; }

 private:
  struct Group {
    std::span<const double> gain;
    /// The row of t for each form.
    Matrix weighted;
  };

  std::vector<Group> groups_;
  std::vector<double> excess_;
};

}  // namespace onnxverify::sdp
