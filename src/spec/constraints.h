// Linear constraints between inputs: the bounds that they imply, and whether anything meets them.
#pragma once

#include <vector>

#include "spec/query.h"

namespace onnxverify::spec {

/// Fills in missing ends of the box from the constraints that all of its clauses share, then drops
/// each clause whose constraints provably leave nothing of the box.
void apply_constraints(Case& each, const std::vector<Row>& rows);

}  // namespace onnxverify::spec
