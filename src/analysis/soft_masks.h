// Masks that block a key with a finite number, and whether the scores of a region can beat them.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/planner.h"
#include "proof/context.h"
#include "spec/query.h"

namespace onnxverify::analysis {

/// A fill, or a penalty of at least this, is taken for a mask. A smaller one is a bias, such as a
/// relative position's. This only names things: proofs treat both as the numbers that they are.
inline constexpr float kLeastPenalty = 30;

inline bool is_soft(core::MaskEntry entry) {
  return entry.kind == core::MaskEntry::Kind::Replaces ||
         (entry.kind == core::MaskEntry::Kind::Adds && entry.offset <= -kLeastPenalty);
}

/// The Softmax layers with a soft mask.
std::vector<std::uint32_t> soft_layers(core::Plan plan);

/// What the bounds show of one of them, over every box.
struct SoftMaskBounds {
  std::uint32_t layer = 0;
  /// The entries whose exponential is exactly 0 in every execution, and whether all soft ones are.
  std::vector<bool> vanishing;
  bool all_vanish = true;
  /// The most that a blocked score, after masking, is above its row's best visible one.
  double lead = -INFINITY;
  /// The most real weight of a row's blocked keys.
  double real_leak = 0;
};

struct MaskBounds {
  std::vector<SoftMaskBounds> soft;
  /// Empty if every value is finite in every execution. Otherwise, why that is not shown.
  std::string fault;
};

/// Intervals, then CROWN if they leave a fault or a mask open and Options::method allows it.
MaskBounds bound_masks(const proof::Context& context, std::span<const spec::Case> cases);

/// A sentence for each soft mask that is not proved to hold over the query's boxes. Without soft
/// masks it does nothing. It takes about a tenth of the timeout at most.
std::vector<std::string> soft_mask_warnings(const plan::CompiledPlan& compiled,
                                            const spec::Query& query, const Options& options);

}  // namespace onnxverify::analysis
