// Chooses the neuron to split: a few candidates by what their relaxation costs the bound, then a
// look at both halves of each (filtered smart branching, De Palma et al. 2021).
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "search/lanes.h"
#include "search/names.h"

namespace onnxverify::search {

struct Branch {
  /// The neuron's input, or the place of a Max's winner, below and above a point that both halves
  /// share.
  std::array<Restriction<float>, 2> halves;
  /// A bound for each half, from the slopes and multipliers that the lane has now.
  std::array<float, 2> margins = {0, 0};
};

/// The mean distance between two lines over a range.
inline float mean_gap(const core::Lines<float>& lines, core::Interval<float> x) {
  return (lines.upper.slope - lines.lower.slope) * x.middle() +
         (lines.upper.intercept - lines.lower.intercept);
}

/// About how far the lower and the upper line of one of a group's neurons are from its function.
core::Interval<float> line_gaps(const core::Forward<float>& forward,
                                const Slots<float>::Group& group, std::uint32_t neuron);

/// A branch for each wanted lane, after a run of the pass; none where nothing is left to
/// split.
///
/// `trust` is the caller's to keep between calls. It learns, for each slot, how much of the
/// promised gain its splits really bring, like the pseudo-costs of integer programming.
std::vector<std::optional<Branch>> choose_branches(TunedPass<float>& pass,
                                                   const std::vector<bool>& wanted,
                                                   std::vector<float>& trust);

/// Puts `half` in place of the restriction on its neuron, or adds it.
void impose(std::vector<Restriction<float>>& restrictions, const Restriction<float>& half);

}  // namespace onnxverify::search
