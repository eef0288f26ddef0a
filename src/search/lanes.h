// Runs layers forwards on many points at once, one a lane. Nothing here feeds a proof.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/forward.h"

// Compiles a function of plain loops for each width of vector, chosen when the program starts.
#if defined(__x86_64__) && defined(__linux__) && defined(ONNXVERIFY_NO_AVX512)
#define ONNXVERIFY_VECTORIZED __attribute__((target_clones("avx2", "default")))
#elif defined(__x86_64__) && defined(__linux__)
#define ONNXVERIFY_VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define ONNXVERIFY_VECTORIZED
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names that the macros declare.
#define ONNXVERIFY_EACH_LANE(lane, lanes) \
  _Pragma("omp simd") for (std::size_t lane = 0; lane < (lanes); ++lane)

namespace onnxverify::search {

inline constexpr std::size_t kMostLanes = 64;

/// One layer's values, [neuron][lane]. Neurons outside `present` are 0, or not wanted.
struct LaneTensor {
  float* values = nullptr;
  const std::uint32_t* present = nullptr;
};

class LaneNetwork {
 public:
  explicit LaneNetwork(const core::Forward<float>& forward);

  void set_lanes(std::size_t lanes) { lanes_ = lanes; }
  [[nodiscard]] std::size_t lanes() const { return lanes_; }
  [[nodiscard]] core::Plan plan() const { return forward_.plan(); }
  [[nodiscard]] const core::Forward<float>& forward() const { return forward_; }
  /// The caller says where each layer's values go.
  [[nodiscard]] LaneTensor& tensor(std::uint32_t index) { return tensors_[index]; }
  [[nodiscard]] const LaneTensor& tensor(std::uint32_t index) const { return tensors_[index]; }

  [[nodiscard]] float* row(std::uint32_t index, std::size_t neuron) const {
    return tensors_[index].values + neuron * lanes_;
  }
  /// The same for reading: zeros if the neuron is not present.
  [[nodiscard]] const float* read(std::uint32_t index, std::uint32_t neuron) const {
    return core::test_bit(tensors_[index].present, neuron) ? row(index, neuron) : zeros_.data();
  }

  [[nodiscard]] const float* zeros() const { return zeros_.data(); }

  /// Runs a layer if it is affine, and says whether it was.
  bool run_affine(std::uint32_t index);

 private:
  void run_linear(std::uint32_t index);

  const core::Forward<float>& forward_;
  std::vector<LaneTensor> tensors_;
  std::vector<core::CombineTerm> terms_;
  std::vector<std::uint32_t> columns_;
  std::vector<float> zeros_;
  std::size_t lanes_ = 0;
};

/// Calls the statement that follows with each present neuron of a layer. A macro, since the body of
/// a lambda would not be compiled for the vectors of the function around it.
#define ONNXVERIFY_EACH_NEURON(j, bits, size)                                         \
  for (std::uint32_t word = 0, words = core::words_for(size); word < words; ++word)   \
    for (std::uint32_t rest = (bits)[word], j = 0;                                    \
         rest != 0 && (j = word * core::kWordBits + core::lowest_bit(rest)) < (size); \
         rest &= rest - 1)

// NOLINTEND(bugprone-macro-parentheses)

}  // namespace onnxverify::search
