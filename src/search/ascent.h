// Gradient ascent on the slopes, multipliers and row weights of a TunedPass.
//
// A bound is the value of its objective on the relaxed network at one corner of the box. So its
// gradient needs no automatic differentiation: one forward run from that corner gives it all.
#pragma once

#include <array>
#include <vector>

#include "search/lanes.h"
#include "search/names.h"

namespace onnxverify::search {

/// Adam (Kingma and Ba 2015) for one step, with its bias corrections in `rate`.
struct Adam {
  static constexpr float kMomentum = 0.4F;
  static constexpr float kMemory = 0.95F;
  static constexpr float kDamping = 0.05F;
  float rate = 0;
  /// 0 on the first step, and 1 after it.
  float keeps = 0;

  /// The change to make. Gradients far below `scale` make smaller ones.
  float step(float gradient, float& mean, float& square, float scale = 0) const {
    // Read before the choice, so that a loop around this has no branch. At first they hold nothing.
    const float old_mean = mean;
    const float old_square = square;
    mean = (keeps > 0 ? kMomentum * old_mean : 0) + (1 - kMomentum) * gradient;
    square = (keeps > 0 ? kMemory * old_square : 0) + (1 - kMemory) * gradient * gradient;
    return rate * mean / __builtin_sqrtf(square + kDamping * scale * scale + 1e-30F);
  }
};

class Ascent {
 public:
  struct Schedule {
    int steps = 0;
    /// The sizes of the first and the last step, for slopes. Those between fall geometrically.
    float first_rate = 0;
    float last_rate = 0;
  };

  Ascent(core::Backward<float>& backward, const Slots<float>& slots);

  [[nodiscard]] TunedPass<float>& pass() { return pass_; }
  [[nodiscard]] const TunedPass<float>& pass() const { return pass_; }

  /// After a run of the pass: the `iteration`th step of the schedule, from 0.
  void step(const Schedule& schedule, int iteration);

  /// Whether `step` keeps a running mean of each lane's corner, which tends to the optimum of the
  /// relaxation. For passes that end at the input.
  void keep_inputs(bool keep) { keeps_inputs_ = keep; }
  [[nodiscard]] float input(std::uint32_t element, std::uint32_t lane) const;

 private:
  struct Moments {
    float mean = 0;
    float square = 0;
  };

  void prepare(const Schedule& schedule, int iteration);
  void step_activation(std::uint32_t index);
  void run_contests(std::uint32_t index);
  void step_restriction(const TunedPass<float>::Placed& placed, float x);
  void add_row_values(std::uint32_t index);
  void step_weights();

  TunedPass<float> pass_;
  LaneNetwork net_;
  Adam adam_;
  float blend_ = 1;
  bool keeps_inputs_ = false;
  bool has_weights_ = false;
  std::size_t capacity_ = 0;
  plan::Buffer<float> means_;
  plan::Buffer<float> squares_;

  std::vector<float> inputs_;
  std::vector<float> restricted_;
  std::array<std::vector<Moments>, kMostLanes> multiplier_moments_;
  std::array<std::vector<Moments>, kMostLanes> weight_moments_;
  std::array<std::vector<float>, kMostLanes> row_values_;
};

}  // namespace onnxverify::search
