// Bounds on the quantities that forms stand for, with the forms shared out among threads.
#pragma once

#include "proof/context.h"
#include "sdp/cuts.h"

namespace onnxverify::sdp {

/// Past the deadline, each bound is infinite.
class FormBounds {
 public:
  FormBounds(const proof::Context& context, const Symbols& symbols)
      : context_(context), symbols_(symbols), algebra_(context.kernels<double>()) {}

  [[nodiscard]] const Algebra& algebra() const { return algebra_; }
  [[nodiscard]] const Symbols& symbols() const { return symbols_; }

  /// The most that each is off the centre and linear part of its form.
  [[nodiscard]] std::vector<double> bends(const Forms& forms) const;
  /// The upper bound of each choice, by the semidefinite relaxation.
  [[nodiscard]] std::vector<double> upper(const Forms& forms,
                                          std::span<const Choice> choices) const;
  /// Both bounds of every form, likewise.
  [[nodiscard]] std::vector<Interval> ranges(const Forms& forms) const;
  /// At least the sum of the squares of the first `count` forms' linear parts.
  [[nodiscard]] double squares(const Forms& forms, std::size_t count) const;

  // Estimates, in multiplications.
  [[nodiscard]] double work_of_a_bend() const;
  [[nodiscard]] double work_of_a_bound() const;
  [[nodiscard]] double work_of_a_group(std::size_t width) const;

 private:
  template <class Bound>
  std::vector<double> in_batches(const Forms& forms, std::span<const Choice> choices,
                                 Bound bound) const;

  const proof::Context& context_;
  const Symbols& symbols_;
  Algebra algebra_;
};

/// The upper bound of each form with the given cuts, as many for each as `propose_cuts` gives.
std::vector<double> bound_with_cuts(const Algebra& algebra, const Symbols& symbols, Forms forms,
                                    std::span<const std::vector<Cut>> cuts);

/// The range of a form that has this bend, from the box of its symbols alone.
Interval box_range(const Forms& forms, std::size_t i, double bend);

}  // namespace onnxverify::sdp
