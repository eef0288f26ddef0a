// The forward sums of a Linear layer: lists each output's terms, and runs the kernel on them.
#pragma once

#include <type_traits>

#include "core/forward.h"
#include "core/primitives/window.h"

namespace onnxverify::core {

template <class T, class Weight>
void run_apply(const Kernels<T>& kernels, const Apply<T, Weight>& job) {
  if constexpr (std::is_same_v<Weight, float>) {
    kernels.apply(job);
  } else {
    apply_int8(job);
  }
}

/// A build without convolutions has no loops over positions, taps and groups.
inline constexpr bool kConvolves = is_linked(Feature::Convolution);

ONNXVERIFY_INLINE std::uint32_t terms_of(const Geometry& geometry) {
  return kConvolves ? geometry.terms() : geometry.input_channels;
}

/// The terms of one Apply, as they are listed. The weights of input i begin at base + i * stride.
template <class T>
struct TermList {
  ApplyTerm<T>* next;
  const ApplyTerm<T>* full;
  std::uint32_t base;
  std::uint32_t stride;
};

/// A lister adds the inputs of [first, last) that matter, and returns where it stopped: at `last`,
/// or where the list became full.
struct ValueLister {
  const float* x;

  std::uint32_t operator()(TermList<float>& list, std::uint32_t first, std::uint32_t last) const {
    ApplyTerm<float>* next = list.next;
    for (; first < last && next != list.full; ++first) {
      if (x[first] != 0) {
        *next++ = {list.base + first * list.stride, x[first], 0, 0};
      }
    }
    list.next = next;
    return first;
  }
};

template <class T>
struct BoundLister {
  BoundArrays<T> x;
  const std::uint32_t* live;
  T share;

  ONNXVERIFY_OWN_FRAME std::uint32_t operator()(TermList<T>& shared, std::uint32_t first,
                                                std::uint32_t last) const {
    const auto [bounds, bits, on_magnitude] = *this;
    TermList<T> list = shared;
    for (std::uint32_t word = first / kWordBits; word * kWordBits < last; ++word) {
      for (std::uint32_t rest = word_within(bits, word, first, last); rest != 0; rest &= rest - 1) {
        const std::uint32_t i = word * kWordBits + lowest_bit(rest);
        const T lower = bounds.lower[i];
        const T upper = bounds.upper[i];
        // The radius is a few roundings short, relative to itself: `sum_error` makes that up.
        const T center = Interval<T>{lower, upper}.middle();
        const T radius = max(upper - center, center - lower);
        const T magnitude = max(-lower, upper);
        *list.next++ = {list.base + i * list.stride, center, radius + on_magnitude * magnitude,
                        magnitude};
        if (list.next == list.full) {
          shared.next = list.next;
          return i + 1;
        }
      }
    }
    shared.next = list.next;
    return last;
  }
};

/// The same by a kernel, which finds the dead inputs itself.
template <class T>
struct KernelLister {
  const Forward<T>& forward;
  BoundArrays<T> x;
  T share;

  [[nodiscard]] ONNXVERIFY_INLINE BoundRun<T> run(std::uint32_t first, std::uint32_t count,
                                                  std::uint32_t weights,
                                                  std::uint32_t stride) const {
    return {x.lower + first, x.upper + first, count, weights, stride, share};
  }

  ONNXVERIFY_INLINE std::uint32_t operator()(TermList<T>& list, std::uint32_t first,
                                             std::uint32_t last) const {
    const auto count = min(last - first, static_cast<std::uint32_t>(list.full - list.next));
    list.next = forward.kernels().list_bounds(
        run(first, count, list.base + first * list.stride, list.stride), list.next);
    return first + count;
  }
};

/// The inputs of one group's sums: `rows` times `runs` runs of `length` neurons, with the steps
/// from one to the next in neurons and in weights.
struct Runs {
  std::uint32_t length;
  std::uint32_t rows = 1;
  std::uint32_t runs = 1;
  std::uint32_t row_step = 0;
  std::uint32_t run_step = 0;
  std::uint32_t row_weights = 0;
  std::uint32_t run_weights = 0;
};

inline Runs runs_of(const Geometry& geometry, const Span& span) {
  const bool joins = geometry.groups == 1 && geometry.x.dilation == 1;
  const std::uint32_t tap_weights = geometry.group_inputs() * geometry.output_channels;
  return {geometry.group_inputs() * (joins ? span.columns : 1),
          span.columns != 0 ? span.rows : 0,
          joins ? 1 : span.columns,
          geometry.y.dilation * geometry.x.input * geometry.input_channels,
          geometry.x.dilation * geometry.input_channels,
          geometry.x.taps * tap_weights,
          tap_weights};
}

/// Lists the window whose first input is `corner`, and runs Apply on each chunk of its terms.
/// Returns how many there were.
template <class T, class Weight, class Lister>
ONNXVERIFY_INLINE std::uint32_t apply_window(const Forward<T>& forward, const Runs& window,
                                             std::uint32_t corner, TermList<T> list,
                                             Apply<T, Weight>& job, const Lister& lister) {
  ApplyTerm<T>* const terms = list.next;
  std::uint32_t done = 0;
  const auto flush = [&]() __attribute__((always_inline)) {
    job.count = static_cast<std::uint32_t>(list.next - terms);
    job.accumulates = done != 0;
    done += job.count;
    list.next = terms;
    run_apply(forward.kernels(), job);
  };
  for (std::uint32_t row = 0; row < window.rows; ++row) {
    std::uint32_t start = corner + row * window.row_step;
    std::uint32_t weights = row * window.row_weights;
    std::uint32_t runs = window.runs;
    do {
      list.base = weights - start * list.stride;
      const std::uint32_t last = start + window.length;
      std::uint32_t first = start;
      do {
        first = lister(list, first, last);
        if (list.next == list.full) {
          flush();
        }
      } while (first != last);
      start += window.run_step;
      weights += window.run_weights;
    } while (--runs != 0);
  }
  if (list.next != terms || done == 0) {
    flush();
  }
  return done;
}

/// The whole of a Span at once, where one group's window is a row of runs that fits in one chunk:
/// for small windows the loops around the kernels would otherwise cost as much as the products.
/// Returns the most terms in a sum.
template <class T, class Weight>
ONNXVERIFY_FLAT std::uint32_t apply_small_windows(const Forward<T>& forward, BoundRun<T> first,
                                                  const Runs& window, std::uint32_t positions,
                                                  std::uint32_t step, Apply<T, Weight>& job) {
  const bool by_rows = window.runs == 1;
  const std::uint32_t run_step = by_rows ? window.row_step : window.run_step;
  const std::uint32_t run_weights = by_rows ? window.row_weights : window.run_weights;
  const std::uint32_t weights_end = window.rows * window.runs * run_weights;
  ApplyTerm<T>* const terms = forward.terms();
  std::uint32_t most = 0;
  job.accumulates = false;
  do {
    ApplyTerm<T>* next = terms;
    BoundRun<T> inputs = first;
    do {
      next = forward.kernels().list_bounds(inputs, next);
      inputs.lower += run_step;
      inputs.upper += run_step;
      inputs.weights += run_weights;
    } while (inputs.weights != weights_end);
    job.count = static_cast<std::uint32_t>(next - terms);
    most = max(most, job.count);
    run_apply(forward.kernels(), job);
    job.center += job.outputs;
    job.spread += job.outputs;
    job.magnitude += forward.relaxes() ? job.outputs : 0;
    first.lower += step;
    first.upper += step;
  } while (--positions != 0);
  return most;
}

/// Runs Apply for every output, into the arrays of `job`. As positions are done it calls `finish`
/// with their number and the most terms that a sum had there.
template <class T, class Weight, class Lister, class Finish>
void apply_everywhere(const Forward<T>& forward, const LinearParameters& linear,
                      Apply<T, Weight>& job, const Lister& lister, Finish finish) {
  const Geometry& geometry = linear.geometry;
  const Weight* const weights = forward.plan().template at<Weight>(linear.weights_at);
  ApplyTerm<T>* const terms = forward.terms();
  const TermList<T> list = {terms, terms + forward.plan().header().chunk, 0,
                            geometry.output_channels};
  job.terms = terms;
  if constexpr (!kConvolves) {
    job.weights = weights;
    job.outputs = geometry.output_channels;
    finish(1, apply_window(forward, {geometry.input_channels}, 0, list, job, lister));
    return;
  }
  const std::uint32_t inputs = geometry.group_inputs();
  const std::uint32_t outputs = geometry.group_outputs();
  const std::uint32_t spread_step = job.spread != nullptr ? outputs : 0;
  const std::uint32_t magnitude_step = job.magnitude != nullptr ? outputs : 0;
  job.outputs = outputs;
  for_each_span(geometry, [&](const Span& span) {
    const Runs window = runs_of(geometry, span);
    const Weight* const first_weights =
        weights + (window.rows != 0 ? span.tap * window.run_weights : 0);
    std::uint32_t corner = span.source * geometry.input_channels;
    const std::uint32_t step = geometry.x.stride * geometry.input_channels;
    if constexpr (std::is_same_v<Lister, KernelLister<T>>) {
      if (geometry.groups == 1 && min(window.rows, window.runs) == 1 &&
          window.rows * window.runs * window.length <= forward.plan().header().chunk) {
        job.weights = first_weights;
        const BoundRun<T> first = lister.run(corner, window.length, 0, list.stride);
        finish(span.outputs, apply_small_windows(forward, first, window, span.outputs, step, job));
        return;
      }
    }
    for (std::uint32_t left = span.outputs; left > 0; --left) {
      std::uint32_t most = 0;
      std::uint32_t group = 0;
      do {
        job.weights = first_weights + group * outputs;
        most = max(most, apply_window(forward, window, corner + group * inputs, list, job, lister));
        job.center += outputs;
        job.spread += spread_step;
        job.magnitude += magnitude_step;
      } while (++group < geometry.groups);
      finish(1, most);
      corner += step;
    }
  });
}

}  // namespace onnxverify::core
