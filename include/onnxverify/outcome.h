#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnxverify {

enum class Verdict : std::uint8_t {
  None,  ///< There was no property.
  Verified,
  Violated,
  Unknown,
};

struct Counterexample {
  std::vector<float> input;
  std::vector<float> output;
  /// False if it is known to violate the property only in the evaluator's own order.
  bool every_execution = false;
  /// What each distinct `argmax` or `argmin` of a region's claims comes to. A tie gives the first.
  std::vector<std::uint32_t> classes = {};
};

/// How wide the bounds are after one layer.
struct LayerWidth {
  std::string name;
  double mean_width = 0;
  /// The mean width of what sampled inputs reach.
  double mean_reached = 0;
};

struct Outcome {
  Verdict verdict = Verdict::None;
  /// Why the verdict is Unknown, or why a bound is missing.
  std::string reason;
  /// The last method that was needed, in words.
  std::string method;
  /// For each output, if Options::output_bounds. Infinite where there is no bound.
  std::vector<double> lower;
  std::vector<double> upper;
  /// The proved distance from the unsafe set. Absent if an overflow is possible.
  std::optional<double> margin;
  std::optional<Counterexample> counterexample;
  std::vector<std::string> warnings;
  std::uint64_t subproblems = 0;
};

}  // namespace onnxverify
