// Inequalities that tie a Hinge's symbol to its input.
#pragma once

#include "sdp/symbols.h"

namespace onnxverify::sdp {

/// With x the Hinge's u, and t the linear part of its form, times the symbols:
///
///   weight * (relu(x) - slope * x) <= on_input * x + (root * (t - vertex))^2 + a constant.
///
/// Any numbers will do, since the constant is made to fit. A root of 0 gives CROWN's lines.
struct Cut {
  double weight = 0;
  double on_input = 0;
  double root = 0;
  double vertex = 0;
};

/// At least that constant. `center` is that of the input's form.
double constant_of(const Cut& cut, const Hinge& hinge, double center);

/// Proposes cuts for an upper bound on a form with this linear part, and these rows to square:
/// one for each Hinge that has a symbol in it, in order. No bound's truth depends on it.
std::vector<Cut> propose_cuts(const Algebra& algebra, const Symbols& symbols,
                              std::span<const double> linear, const Matrix& squares);

}  // namespace onnxverify::sdp
