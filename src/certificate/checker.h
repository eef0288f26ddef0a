// Decides whether evidence settles a query, with the code of src/proof and none of search's.
#pragma once

#include <optional>
#include <string>

#include "certificate/record.h"
#include "onnxverify/options.h"
#include "onnxverify/outcome.h"
#include "plan/planner.h"
#include "spec/query.h"

namespace onnxverify::certificate {

struct Finding {
  /// Verified or Violated if the evidence shows that, and otherwise Unknown, with a reason.
  Verdict verdict = Verdict::Unknown;
  std::string reason;
  /// The timeout or an interrupt ended the replay, so the evidence may yet be good.
  bool was_stopped = false;
  std::optional<Counterexample> counterexample;
  /// Whether some case fell short in double, and was completed in float.
  bool needed_float = false;
};

/// Of `options` it reads the semantics, the timeout, the interrupt and the threads. Bounds are
/// replayed on the portable kernels. A counterexample is run on those too and, failing that, in
/// the options' arithmetic.
Finding check(const plan::CompiledPlan& plan, const spec::Query& query, const Evidence& evidence,
              const Options& options);

}  // namespace onnxverify::certificate
