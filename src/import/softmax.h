// Softmax with the masks before it and the guard after it, named or spelled out.
#pragma once

#include <optional>
#include <vector>

#include "import/call.h"
#include "import/views.h"

namespace onnxverify::import {

/// Scores, and a mask that is empty or has an entry for each of them.
struct Scores {
  Value value;
  std::vector<graph::MaskEntry> mask;
};

/// Whether a constant holds -infinity or a large penalty, and nothing that a mask cannot hold.
bool is_mask(const Value& constant);

/// Input `i` of the node, taken from before the Add and Where nodes that mask it.
Scores unmask(Call& call, std::size_t i);

/// `kind` with its width, mask and queries filled in, over the axes.
Value softmax(Builder& builder, const Scores& scores, const Axes& axes, graph::Softmax kind);

/// The Softmax that a Div node completes as Exp(x) / ReduceSum(Exp(x)), if it does.
std::optional<Value> match_softmax(Call& call);
/// The guarded Softmax that a Where node makes as Where(IsNaN(p), 0, p), if it does.
std::optional<Value> match_guarded_softmax(Call& call);

}  // namespace onnxverify::import
