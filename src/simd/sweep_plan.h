// Where each target of a convolution's sweep finds its sources and its weights. See sweep.inl.
#pragma once

#include <cstdint>
#include <vector>

#include "core/kernels.h"

namespace onnxverify::simd {

/// One spatial axis within the window. Offsets of weights wrap round: only their sums are places.
struct SweepAxis {
  /// One target position, or several side by side that read the same sources.
  struct Stop {
    std::uint32_t neuron;
    std::uint32_t weights;
    std::uint32_t columns;
    /// It reads sources[first, end).
    std::uint32_t first;
    std::uint32_t end;
  };

  std::vector<core::CombineTerm> sources;
  std::vector<Stop> stops;
};

struct SweepPlan {
  /// A band runs along the axis on which neighbouring targets share most of their sources.
  SweepAxis along;
  SweepAxis across;
  std::uint32_t source_channels = 0;
  /// Neurons in one image.
  std::uint32_t source_image = 0;
  std::uint32_t target_image = 0;
  /// From one channel's weight to the next, among the sources and among the targets.
  std::uint32_t term_weights = 0;
  std::uint32_t column_weights = 0;

  // Room to work in.
  std::vector<core::CombineTerm> band;
  std::vector<std::uint32_t> starts;
  std::vector<std::uint32_t> columns;
};

/// Valid until this thread's next call. The window must not be empty.
SweepPlan& plan_sweep(const core::Geometry& geometry, const core::Window& window, bool forwards);

}  // namespace onnxverify::simd
