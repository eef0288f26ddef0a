// Attention masks, and whether a model is causal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxverify/onnxverify.h"

namespace onnxverify {

/// The mask of one softmax.
struct Mask {
  enum class Kind : std::uint8_t {
    None,
    Hard,  ///< Every blocked key gets exactly 0, whatever its score.
    Soft,  ///< Some key is blocked by a finite number.
  };
  enum class Pattern : std::uint8_t {
    Open,
    Causal,  ///< Row i admits column j exactly when j <= i.
    Future,  ///< Row i admits column j exactly when i < j.
    Other,
  };
  static constexpr char kVisible = 'o';
  static constexpr char kHard = '.';
  static constexpr char kSoft = '~';
  static constexpr std::uint32_t kLargestGrid = 32;

  /// The ONNX node.
  std::string name;
  Kind kind = Kind::None;
  Pattern pattern = Pattern::Open;
  std::uint32_t queries = 0;
  std::uint32_t keys = 0;
  /// The top left corner of its first matrix: a string for each query, a character for each key.
  std::vector<std::string> grid;
  /// Rows in which every key is blocked.
  std::uint32_t empty_rows = 0;

  /// For a soft mask, the smallest penalty: a blocked score this far above the visible ones draws
  /// level with them. If `fills`, the blocked score is replaced, and counts as 0.
  double beating_gap = 0;
  bool fills = false;
  /// For a soft mask over a region: after masking, blocked scores are at least this far below
  /// their row's best visible one. Negative if they may be above it.
  std::optional<double> headroom;
  /// Whether blocked keys are proved to get exactly 0 in every float32 execution.
  bool vanishes = true;
  /// The most weight that a row's blocked keys can get in real arithmetic. 0 unless it is soft.
  double real_leak = 0;
};

/// Two inputs that differ at one position alone, and an earlier output that tells them apart.
struct Leak {
  std::vector<float> input;
  std::vector<float> other_input;
  std::size_t input_position = 0;
  std::size_t output_position = 0;
  /// Among the joined outputs.
  std::size_t output_element = 0;
  float output = 0;
  float other_output = 0;
  /// The node at which the later input reaches the earlier position.
  std::string node;
  /// False if the outputs are known to differ only in the evaluator's own order.
  bool every_execution = false;
};

struct MaskReport {
  /// Verified if no output position depends on a later input position. None without an axis.
  Verdict verdict = Verdict::None;
  std::string reason;
  /// True without a region: the verdict holds for any input that keeps every value finite.
  bool assumes_finite = false;
  std::vector<Mask> masks;
  /// The greatest Mask::real_leak.
  double real_leak = 0;
  std::optional<Leak> leak;
  std::vector<Tensor> outputs;
  std::vector<std::string> warnings;
};

/// Over a region, whose property is ignored. A position is an index along `causal_axis`.
MaskReport masks(const Verifier& verifier, std::optional<std::size_t> causal_axis,
                 const Options& options = {});

/// From the model's structure alone, in which only hard masks block anything.
MaskReport masks(const Model& model, std::optional<std::size_t> causal_axis,
                 const Options& options = {});

}  // namespace onnxverify
