#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace onnxverify {

enum class Method : std::uint8_t {
  Auto,       ///< Escalates through everything there is until it has a verdict.
  Intervals,  ///< The named methods run alone, to their end, with no attack or splitting.
  Crown,
  AlphaCrown,
  SecondOrder,  ///< For small networks. On others it is CROWN.
};

/// What a result is true of.
enum class Semantics : std::uint8_t {
  Float32,  ///< The real function and every float32 execution.
  Real,     ///< The real function alone.
};

/// What the verifier itself computes with.
enum class Arithmetic : std::uint8_t {
  Native,  ///< The processor's fastest kernels.
  Ieee,    ///< Reference binary32, which gives the same bits everywhere.
};

/// How far a search has come.
struct Progress {
  std::uint64_t subproblems = 0;
  std::uint64_t open = 0;
  double margin = 0;
};

struct Options {
  Method method = Method::Auto;
  Semantics semantics = Semantics::Float32;
  Arithmetic arithmetic = Arithmetic::Native;
  double timeout_seconds = 60;
  /// 0 is every core.
  unsigned threads = 0;
  /// Past this, branch and bound goes depth first.
  std::size_t memory_bytes = std::size_t{1} << 30U;
  /// Whether to bound each output as well as decide the property.
  bool output_bounds = true;
  /// Set it, from any thread or a signal handler, to end the run with the best result so far.
  const std::atomic<bool>* interrupt = nullptr;
  /// Called now and then during branch and bound, on the calling thread.
  std::function<void(const Progress&)> on_progress;
};

}  // namespace onnxverify
