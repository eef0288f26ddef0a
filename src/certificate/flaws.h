// Whether a record is well formed for a Plan and a case, before any bound is computed.
#pragma once

#include <optional>
#include <string>

#include "certificate/record.h"
#include "core/plan.h"
#include "spec/query.h"

namespace onnxverify::certificate {

/// The first flaw, in words. With none, every index is in range, every number is finite and one
/// that search was free to choose, and the leaves of each tree cover its root.
std::optional<std::string> find_flaw(core::Plan plan, const spec::Case& which,
                                     const CaseProof& proof);

}  // namespace onnxverify::certificate
