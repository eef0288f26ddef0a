// Holds the core's bounds against what a network really does.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/kernels.h"
#include "core/plan.h"
#include "soundness/networks.h"

namespace onnxverify::soundness {

/// The portable kernels first, then those of each SIMD target that this processor has.
template <class T>
const std::vector<const core::Kernels<T>*>& kernel_tables();

/// One way to run the verifier.
struct Setup {
  bool in_double = false;
  core::Semantics semantics = core::Semantics::Float32;
  core::Layout layout = core::Layout::Host;
  /// A place in `kernel_tables`.
  std::uint32_t kernels = 0;
  bool relaxes = false;
  bool flushes = false;

  static Setup draw(Random& random);
  [[nodiscard]] std::string describe() const;
};

/// How many layers of each primitive were bounded, so that a test can show it was not vacuous.
using Coverage = std::array<std::uint64_t, static_cast<std::size_t>(core::Primitive::Count)>;

/// The real function, `executions` executions and the evaluator must lie inside the bounds of every
/// layer before a fault, and above the bounds of random rows. So an overflow or a NaN needs a
/// fault. Returns what does not, over `setups` ways to run the verifier, or nothing.
std::string audit(const Network& network, Random& random, std::uint32_t executions,
                  std::uint32_t setups, Coverage& coverage);

}  // namespace onnxverify::soundness
