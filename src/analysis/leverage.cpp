// Lets each noise and remainder be a vector of its greatest length, and turns each to its gradient
// again and again. That climbs the semidefinite relaxation of the outputs' worst error, whose
// multipliers are the gradients' lengths. No bound's truth depends on this file.
#include <algorithm>

#include "analysis/stages.h"
#include "sdp/matrix.h"

namespace onnxverify::analysis {
namespace {

using sdp::Matrix;

constexpr double kTiny = 0x1p-200;

/// The vectors of one group, end to end.
std::span<double> group_of(Matrix& vectors, std::size_t group, std::size_t width) {
  return {vectors[group * width].data(), width * sdp::kRank};
}

/// Adds a vector of this length in the direction of `along`.
void push(std::span<double> target, std::span<const double> along, double length) {
  sdp::add_scaled(target, along, length / (sdp::length(along) + kTiny));
}

/// Each group's length. A floor keeps one that is small by chance from looking unimportant.
std::vector<double> lengths_of(Matrix& vectors, std::size_t width) {
  std::vector<double> lengths(vectors.rows() / width);
  for (std::size_t group = 0; group < lengths.size(); ++group) {
    lengths[group] = sdp::length(group_of(vectors, group, width));
  }
  const double mean = sdp::sum_of_magnitudes(lengths) / static_cast<double>(lengths.size());
  for (double& each : lengths) {
    each += mean / 4 + kTiny;
  }
  return lengths;
}

class Climb {
 public:
  explicit Climb(std::span<const Stage> stages) : stages_(stages) {
    for (const Stage& stage : stages) {
      values_.emplace_back(stage.rows.size(), sdp::kRank);
      gradients_.push_back(sdp::scattered_directions(stage.rows.size()));
    }
  }

  void step() {
    for (std::size_t s = 0; s < stages_.size(); ++s) {
      go_forwards(s);
      gradients_[s].clear();
    }
    const std::size_t outputs = values_.back().rows();
    push(group_of(gradients_.back(), 0, outputs), group_of(values_.back(), 0, outputs), 1);
    for (std::size_t s = stages_.size(); s-- > 0;) {
      go_backwards(s);
    }
  }

  Leverage leverage(std::size_t s) {
    const Stage& stage = stages_[s];
    if (stage.doubt.empty()) {
      return {lengths_of(gradients_[s], 1), {}, {}};
    }
    return {lengths_of(gradients_[s], 1), lengths_of(gradients_[s], stage.width),
            lengths_of(values_[stage.source], stage.width)};
  }

 private:
  void go_forwards(std::size_t s) {
    const Stage& stage = stages_[s];
    values_[s].clear();
    for (std::size_t j = 0; j < stage.rows.size(); ++j) {
      for (const Stage::Term& term : stage.rows[j]) {
        sdp::add_scaled(values_[s][j], values_[term.stage][term.neuron], term.weight);
      }
      push(values_[s][j], gradients_[s][j], stage.noise[j]);
    }
    for (std::size_t g = 0; g < stage.doubt.size(); ++g) {
      push(group_of(values_[s], g, stage.width), group_of(gradients_[s], g, stage.width),
           stage.doubt[g] * sdp::length(group_of(values_[stage.source], g, stage.width)));
    }
  }

  void go_backwards(std::size_t s) {
    const Stage& stage = stages_[s];
    for (std::size_t j = 0; j < stage.rows.size(); ++j) {
      for (const Stage::Term& term : stage.rows[j]) {
        sdp::add_scaled(gradients_[term.stage][term.neuron], gradients_[s][j], term.weight);
      }
    }
    for (std::size_t g = 0; g < stage.doubt.size(); ++g) {
      push(group_of(gradients_[stage.source], g, stage.width),
           group_of(values_[stage.source], g, stage.width),
           stage.doubt[g] * sdp::length(group_of(gradients_[s], g, stage.width)));
    }
  }

  std::span<const Stage> stages_;
  std::vector<Matrix> values_;
  std::vector<Matrix> gradients_;
};

}  // namespace

std::vector<Leverage> find_leverage(std::span<const Stage> stages) {
  constexpr int kSteps = 24;
  Climb climb(stages);
  for (int step = 0; step < kSteps; ++step) {
    climb.step();
  }
  std::vector<Leverage> found;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    found.push_back(climb.leverage(s));
  }
  return found;
}

}  // namespace onnxverify::analysis
