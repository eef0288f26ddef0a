// A node of a branch and bound on activations, and its way into and out of a lane.
#pragma once

#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "search/ascent.h"

namespace onnxverify::search {

/// A subproblem starts from its parent's positions, and needs only a few small steps.
inline constexpr Ascent::Schedule kFromParent = {4, 0.12F, 0.05F};

struct Subproblem {
  /// A lower bound of its objective.
  float margin = -INFINITY;
  /// The clause or the end that it bounds.
  std::uint32_t objective = 0;
  /// How often it has been bounded with no split to make.
  std::uint32_t retries = 0;
  certificate::Place place;
  std::vector<float> weights;
  std::vector<Restriction<float>> restrictions;
  /// Its parent's, for a warm start. Null at the root.
  std::shared_ptr<const std::vector<float>> positions;

  [[nodiscard]] std::size_t bytes() const {
    return sizeof(Subproblem) + restrictions.size() * sizeof(Restriction<float>) +
           (positions ? positions->size() * sizeof(float) / 2 : 0);
  }

  /// Takes the positions, weights and multipliers that a lane has now.
  void copy_lane(const TunedPass<float>& pass, std::uint32_t lane);
};

/// Moves each one into a lane of a pass that has just begun. Objectives are the caller's to set.
void load_subproblems(TunedPass<float>& pass, std::span<Subproblem> nodes);

}  // namespace onnxverify::search
