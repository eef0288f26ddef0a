// Looks for counterexamples by projected gradient descent, with one restart in each lane.
#pragma once

#include <map>
#include <random>
#include <span>
#include <vector>

#include "search/goal.h"
#include "search/gradients.h"

namespace onnxverify::search {

class Attack {
 public:
  struct Start {
    std::uint32_t clause = 0;
    /// Empty for a random point of the box.
    std::vector<float> point;
    /// The first step, as a share of the box's width.
    float reach = 0.25F;
  };

  /// `bounds`, if not null, hold over the goal's box. Its random starts are the same in every run.
  Attack(Goal& goal, const core::Forward<float>* bounds);

  [[nodiscard]] std::uint32_t lanes() const { return gradients_.lanes(); }
  /// Descends from up to `lanes()` starts; spare lanes begin at random for the same clauses.
  /// Whatever it finds goes to the goal.
  void run(std::span<const Start> starts, int steps);
  /// The least distance from the unsafe set that the last run reached, and where.
  [[nodiscard]] float closest() const { return closest_; }
  [[nodiscard]] const Start& closest_start() const { return closest_start_; }

 private:
  void place(std::span<const Start> starts);
  /// Scores every lane, and seeds the gradient that would improve it.
  void score();
  void descend(int steps);
  void note_closest();
  void offer_closest(float deeper);

  Goal& goal_;
  Gradients gradients_;
  std::minstd_rand random_;
  std::vector<std::uint32_t> clauses_;
  std::vector<float> distances_;
  std::vector<float> reaches_;
  std::vector<float> momentum_;
  std::vector<Gradients::Seed> seeds_;
  float closest_ = 0;
  Start closest_start_;
  /// For each clause, the distance of the last point that went to the goal.
  std::map<std::uint32_t, float> offered_;
};

}  // namespace onnxverify::search
