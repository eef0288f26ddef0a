// The one table from a Function to its rule. A rule that the build leaves out is never
// instantiated, and calls stay direct, so the stack has a static bound.
#pragma once

#include "core/functions/exponential.h"
#include "core/functions/gaussian.h"
#include "core/functions/piecewise.h"
#include "core/functions/power.h"
#include "core/functions/sigmoid.h"
#include "core/functions/stairs.h"
#include "core/functions/waves.h"

namespace onnxverify::core {

/// Whether the build has any function but Relu, which needs no rule: see relu.h.
inline constexpr bool kAnyRuleLinked =
    (ONNXVERIFY_FUNCTIONS & ((1ULL << static_cast<unsigned>(Function::Count)) - 2)) != 0;

template <class R, class Result, class Visit>
ONNXVERIFY_OWN_FRAME void visit_rule(Result& result, const Visit& visit) {
  result = visit(R());
}

/// Returns visit(rule), or `result` as it is if this build has no rule for the function.
template <class Result, class Visit>
Result with_rule(Function function, Result result, const Visit& visit) {
#define ONNXVERIFY_RULE(Name)                  \
  case Function::Name:                         \
    if constexpr (is_linked(Function::Name)) { \
      visit_rule<Name>(result, visit);         \
    }                                          \
    break;

  // clang-format off
  switch (function) {
    ONNXVERIFY_RULE(LeakyRelu)
    ONNXVERIFY_RULE(Clip)
    ONNXVERIFY_RULE(Abs)
    ONNXVERIFY_RULE(Sign)
    ONNXVERIFY_RULE(Step)
    ONNXVERIFY_RULE(Floor)
    ONNXVERIFY_RULE(Round)
    ONNXVERIFY_RULE(LooseRound)
    ONNXVERIFY_RULE(Sigmoid)
    ONNXVERIFY_RULE(Tanh)
    ONNXVERIFY_RULE(Exp)
    ONNXVERIFY_RULE(Log)
    ONNXVERIFY_RULE(Sqrt)
    ONNXVERIFY_RULE(Reciprocal)
    ONNXVERIFY_RULE(Square)
    ONNXVERIFY_RULE(Pow)
    ONNXVERIFY_RULE(Erf)
    ONNXVERIFY_RULE(Gelu)
    ONNXVERIFY_RULE(GeluTanh)
    ONNXVERIFY_RULE(Elu)
    ONNXVERIFY_RULE(Softplus)
    ONNXVERIFY_RULE(Swish)
    ONNXVERIFY_RULE(HardSigmoid)
    ONNXVERIFY_RULE(HardSwish)
    ONNXVERIFY_RULE(Sin)
    ONNXVERIFY_RULE(Cos)
    case Function::Relu:
    case Function::Count:
      break;
  }
    // clang-format on
#undef ONNXVERIFY_RULE
  return result;
}

}  // namespace onnxverify::core
