// The heavy loops, behind one table. The portable and the SIMD tables compile the same bodies
// (core/kernels/*.inl) on different vector types.
//
// A backward pass works on a tile: the coefficients A of several rows, stored [neuron][lane], and a
// constant for each lane. Only neurons in the layer's `active` set hold a value; the rest are 0.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/reach.h"
#include "core/rounding.h"

namespace onnxverify::core {

/// One input of a sum, and where its row of weights begins.
template <class T>
struct ApplyTerm {
  std::uint32_t weights;
  T center;
  T radius;
  T magnitude;
};

/// At least one input. Each term's radius also takes `share` times its magnitude.
template <class T>
struct BoundRun {
  const T* lower;
  const T* upper;
  std::uint32_t count;
  std::uint32_t weights;  ///< Of the first input. The others follow by `stride`.
  std::uint32_t stride;
  T share;
};

/// center = W c, spread = abs(W) r and magnitude = abs(W) m. The last, or the last two, may be
/// null. Each is summed from 0, in an order of depth `count`, then added to the target if
/// `accumulates`.
template <class T, class Weight = float>
struct Apply {
  const ApplyTerm<T>* terms;
  std::uint32_t count;
  const Weight* weights;
  std::uint32_t outputs;
  bool accumulates;
  T* center;
  T* spread;
  T* magnitude;
};

/// A neuron of the source tile, and where its weights begin.
struct CombineTerm {
  std::uint32_t neuron;
  std::uint32_t weights;
};

/// For each listed column c, target[c * target_stride] gets the sum over terms of
/// source[term.neuron] * weights[term.weights + c * weight_stride], summed like Apply.
template <class T, class Weight = float>
struct Combine {
  const CombineTerm* terms;
  std::uint32_t count;
  const std::uint32_t* columns;
  std::uint32_t column_count;
  const Weight* weights;
  std::uint32_t weight_stride;
  const T* source;
  T* target;
  std::uint32_t target_stride;
  std::uint32_t lanes;
  bool accumulates;
  /// Added to each term's `weights`, with wrapping. Only a Sweep sets it, so never on a device.
  std::uint32_t weights_shift;
};

/// From here on, the order in which a product reads its weights matters to the caches.
inline constexpr std::size_t kManyWeights = std::size_t{1} << 18U;

/// A convolution or a large dense layer that Kernels::sweeps accepts, over a window of its outputs
/// that is not empty. The wanted targets that an active source reaches get their sums, a chunk at a
/// time like Combine.
template <class T>
struct Sweep {
  const Geometry* geometry;
  const float* weights;
  Window window;
  /// From the inputs to the outputs. Otherwise it is the backward pass's step.
  bool goes_forwards;
  const T* source;
  const std::uint32_t* source_active;
  T* target;
  const std::uint32_t* wanted;
  /// The targets that hold a value to add to, which those reached then join. Null if all do.
  std::uint32_t* target_active;
  std::uint32_t lanes;
  std::uint32_t chunk;
};

/// The rows of one layer.
template <class T>
struct Tile {
  T* coefficients;
  const std::uint32_t* active;
  std::uint32_t size;
  std::uint32_t lanes;
  T* constant;
};

/// Lines for each neuron. Without slopes, the coefficients are left as they are. With them, the
/// intercepts must also cover the rounding of A * slope: see `padded`.
template <class T>
struct LineArrays {
  T* lower_slope;
  T* lower_intercept;
  T* upper_slope;
  T* upper_intercept;
};

/// y = scale * x + shift + e, abs(e) <= slack, which also covers the rounding of A * scale. Scale
/// and shift repeat with `period`, and may be null.
template <class T>
struct AffineArrays {
  const float* scale;
  const float* shift;
  std::uint32_t period;
  const T* slack;
};

/// Moves each active neuron j of [first, last) to the target's neurons index[j * width + k] or,
/// without an index, to j - first. Neurons that are not live get nothing.
template <class T>
struct Scatter {
  std::uint32_t first;
  std::uint32_t last;
  const std::uint32_t* index;
  std::uint32_t width;
  T sign;
  T* target;
  std::uint32_t* target_active;
  const std::uint32_t* target_live;
  /// If `merge_error` is not 0, it times abs(A) times the target's magnitude is charged.
  T merge_error;
  const T* target_lower;
  const T* target_upper;
};

/// y[j] = x[j] + spread[j] * z over one group, where z - sum of gather[i] * x[i] lies in `offset`.
template <class T>
struct Coupling {
  const T* spread;
  const T* gather;
  Interval<T> offset;
  T z_magnitude;
  T x_magnitude;
  /// If not null, `spread` only bounds y from below, and this in its place bounds y from above.
  const T* upper_spread = nullptr;
};

/// Three valid lines of one side. A position in [-1, 1] blends the middle one with a neighbour.
template <class T>
struct Fan {
  T slope[3];
  T intercept[3];
};

/// Lines that differ from lane to lane, for the neurons neuron[0..count), which are all active.
/// Without fans the neurons are ReLUs, and a position, clamped to [0, 1], is the lower slope.
template <class T>
struct Tuned {
  const std::uint32_t* neuron;
  const std::uint32_t* slot;  ///< Where each neuron's fans, positions and `seen` are.
  std::uint32_t count;
  LineArrays<T> lines;
  const Fan<T>* fans;  ///< [slot][lower, upper]
  const T* positions;  ///< [slot][lane] or, with fans, [slot][lower, upper][lane]
  T* seen;             ///< [slot][lane]: receives the coefficients before the step.
};

/// Turns Apply's sums into bounds, in place. An execution is wrong by at most
/// e = on_magnitude * abs(W) m + on_value * abs(W x) + on_shift * shift_magnitude + underflow.
template <class T>
struct Enclose {
  T* center_to_lower;
  T* spread_to_upper;
  T* magnitude_to_slack;  ///< Becomes e + backward_error * abs(W) m. May be null.
  std::uint32_t count;    ///< At least 1.
  const float* shift;
  const float* shift_magnitude;
  T sum_error;  ///< The relative error of Apply's own sums.
  T on_magnitude;
  T on_value;
  T on_shift;
  T underflow;
  T backward_error;
  T peak;  ///< The largest magnitude in the layer's earlier runs.
};

template <class T>
struct Kernels {
  /// Lane counts must be a multiple of this.
  std::uint32_t lane_multiple;

  void (*apply)(const Apply<T>&);
  /// Returns the largest magnitude, as `survey` does.
  T (*enclose)(const Enclose<T>&);
  /// ReLU's bounds and, unless `lines` has no slopes, its padded lines.
  void (*relu)(const T* lower, const T* upper, std::uint32_t size, T* out_lower, T* out_upper,
               const LineArrays<T>& lines);
  /// Marks the neurons that are not exactly 0 and returns the largest magnitude, NaN if there is
  /// one.
  T (*survey)(const T* lower, const T* upper, std::uint32_t size, std::uint32_t* live);

  // These only lower the constant by what is sure, their own rounding included.
  void (*combine)(const Combine<T>&);
  void (*substitute_lines)(const Tile<T>&, const LineArrays<T>&);
  void (*substitute_affine)(const Tile<T>&, const AffineArrays<T>&);
  void (*substitute_tuned)(const Tile<T>&, const Tuned<T>&);
  void (*scatter)(const Tile<T>&, const Scatter<T>&);
  /// The tile is one group, and all of it is active.
  void (*couple)(const Tile<T>&, const Coupling<T>&);
  /// Optional. Writes a term for each bit i of `members`, with i added to both fields of `first`,
  /// and returns how many. It may write over the 32 places from `terms`.
  std::uint32_t (*list_terms)(std::uint32_t members, CombineTerm first,
                              CombineTerm* terms) = nullptr;
  /// Optional.
  void (*sweep)(const Sweep<T>&) = nullptr;

  // A table that is tuned for firmware has both of these, and any other has neither.
  /// Writes a term for each input that is not 0, with no need of a live
  /// set, and returns the end of them. Radius and magnitude may be four roundings short.
  ApplyTerm<T>* (*list_bounds)(const BoundRun<T>&, ApplyTerm<T>* terms) = nullptr;
  /// Substitutes ReLUs whose inputs have these finite bounds.
  void (*substitute_relu)(const Tile<T>&, const T* lower, const T* upper) = nullptr;

  [[nodiscard]] bool sweeps(const Geometry& geometry) const {
    return sweep != nullptr &&
           (!geometry.is_dense() ||
            std::size_t{geometry.input_channels} * geometry.output_channels >= kManyWeights) &&
           (geometry.groups == 1 || geometry.is_depthwise()) &&
           (geometry.x.dilation | geometry.y.dilation) == 1;
  }
};

/// The one table that firmware has. The device's code defines it.
const Kernels<float>& device_kernels();

/// Plain C++ in a fixed order: without contraction, the same bits on every machine.
template <class T>
const Kernels<T>& portable_kernels();

/// int8 weights have the portable form alone.
template <class T>
void apply_int8(const Apply<T, std::int8_t>& job);
template <class T>
void combine_int8(const Combine<T, std::int8_t>& job);

}  // namespace onnxverify::core
