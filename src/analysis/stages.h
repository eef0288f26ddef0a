// A difference network as sparse linear stages, with what each stage may add.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace onnxverify::sdp {
struct Symbols;
}

namespace onnxverify::analysis {

class DifferencePass;

/// Each neuron is the sum of its terms, a noise, and a remainder.
struct Stage {
  struct Term {
    std::uint32_t stage;
    std::uint32_t neuron;
    double weight;
  };

  /// The layer of the model that it belongs to.
  std::uint32_t layer = 0;
  std::vector<std::vector<Term>> rows;
  /// The most that each neuron's noise can be.
  std::vector<double> noise;

  /// For each group of `width` neurons, the length of its remainders is at most its doubt times the
  /// length of the same neurons of the stage `source`. Empty if there are no remainders.
  std::vector<double> doubt;
  std::uint32_t width = 1;
  std::uint32_t source = 0;
};

/// `boxes` has run on the bounds of the pass that made `symbols`.
std::vector<Stage> make_stages(DifferencePass& boxes, const sdp::Symbols& symbols);

/// How the outputs' error, near its worst, depends on one Stage. Each is an estimate above 0.
struct Leverage {
  /// Of each neuron's noise.
  std::vector<double> of_noise;
  /// Of each group's remainders, and the length of that group in the source.
  std::vector<double> of_remainder;
  std::vector<double> source_length;
};

/// The last stage is the output.
std::vector<Leverage> find_leverage(std::span<const Stage> stages);

}  // namespace onnxverify::analysis
