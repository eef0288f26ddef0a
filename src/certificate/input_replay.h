// Walks an input tree, with one proof::BoxStep at each node.
#pragma once

#include <optional>

#include "certificate/record.h"
#include "proof/box_step.h"

namespace onnxverify::certificate {

/// Returns a node that it could not prove. With none, no part of the case's box has a fault or
/// lets one of `clauses` hold. The tree must have no flaw, and at least one leaf.
template <class T>
std::optional<std::uint32_t> replay_inputs(const proof::Context& context, const spec::Case& which,
                                           const plan::Claims<T>& claims,
                                           std::vector<std::uint32_t> clauses,
                                           const InputTree& tree);

}  // namespace onnxverify::certificate
