#pragma once

#include <type_traits>

#include "core/backward.h"
#include "core/bits.h"

namespace onnxverify::core {

/// Builds one product of the backward pass: takes terms one by one, and runs the kernel on each
/// chunk of them. The depth of each sum is a chunk plus the target's Layer::merges.
template <class T, class Weight = float>
class Combiner {
 public:
  /// `columns` inputs get coefficients; from one to the next is `target_stride` neurons.
  Combiner(const Backward<T>& pass, const Layer& layer, const Layer& input, std::uint32_t columns,
           std::uint32_t weight_stride, std::uint32_t target_stride)
      : pass_(pass),
        input_(input),
        terms_(static_cast<CombineTerm*>(pass.scratch())),
        chunk_(pass.plan().header().chunk),
        columns_(columns) {
    job_.terms = terms_;
    job_.columns = pass.columns();
    job_.weight_stride = weight_stride;
    job_.source = pass.coefficients(layer);
    job_.target_stride = target_stride;
    job_.lanes = pass.lanes();
  }

  /// The error of the product, relative to abs(A) abs(W) m, with at most `terms` terms a sum.
  static T error(Plan plan, const Layer& input, std::uint32_t terms) {
    return growth<T>(min(terms, plan.header().chunk) + input.merges);
  }

  /// The inputs that can get a coefficient.
  [[nodiscard]] const std::uint32_t* live() const { return pass_.forward().live(input_); }

  /// Starts the sums whose first column is neuron `first` of the input.
  void begin(std::uint32_t first, const Weight* weights) {
    first_ = first;
    job_.weights = weights;
    count_ = 0;
    started_ = false;
  }

  void add(std::uint32_t neuron, std::uint32_t weights) {
    terms_[count_++] = {neuron, weights};
    if (count_ == chunk_) {
      flush();
    }
  }

  /// Adds each member of `bits` in [first, last), with weights that follow one another.
  ONNXVERIFY_FLAT void add_all(const std::uint32_t* bits, std::uint32_t first, std::uint32_t last,
                               std::uint32_t weights) {
    if (!kOnDevice && pass_.kernels().list_terms != nullptr) {
      add_by_words(bits, first, last, weights);
      return;
    }
    CombineTerm* next = terms_ + count_;
    const CombineTerm* const full = terms_ + chunk_;
    for_each_bit(bits, first, last, [&, offset = weights - first](std::uint32_t neuron) {
      *next++ = {neuron, offset + neuron};
      if (next == full) {
        count_ = chunk_;
        flush();
        next = terms_;
      }
    });
    count_ = static_cast<std::uint32_t>(next - terms_);
  }

  /// Runs the terms so far. Call it once more after the last.
  ONNXVERIFY_FLAT void flush() {
    if (count_ == 0) {
      return;
    }
    job_.accumulates = started_ || list_columns();
    job_.count = count_;
    if constexpr (std::is_same_v<Weight, float>) {
      pass_.kernels().combine(job_);
    } else {
      combine_int8(job_);
    }
    started_ = true;
    count_ = 0;
  }

 private:
  /// The same chunks as one by one, without a branch for each term.
  void add_by_words(const std::uint32_t* bits, std::uint32_t first, std::uint32_t last,
                    std::uint32_t weights) {
    for (; first < last; first += kWordBits, weights += kWordBits) {
      const std::uint32_t members = bits_from(bits, first, min(last - first, kWordBits));
      count_ +=
          members == 0 ? 0 : pass_.kernels().list_terms(members, {first, weights}, terms_ + count_);
      if (count_ >= chunk_) {
        const std::uint32_t rest = count_ - chunk_;
        count_ = chunk_;
        flush();
        __builtin_memcpy(terms_, terms_ + chunk_, kWordBits * sizeof(CombineTerm));
        count_ = rest;
      }
    }
  }

  /// Lists the live columns and makes them active. Returns whether the kernel must add to them.
  bool list_columns() {
    const std::uint32_t* live = pass_.forward().live(input_);
    std::uint32_t* active = pass_.active(input_);
    std::uint32_t* columns = pass_.columns();
    const std::uint32_t first = first_;
    const std::uint32_t last = first + columns_;
    std::uint32_t count = 0;
    job_.target = pass_.coefficients(input_) + std::size_t{first} * job_.lanes;
    const bool fresh = job_.target_stride == 1 && next_bit(active, first, last) == last;
    if (fresh) {
      for (std::uint32_t word = first / kWordBits; word * kWordBits < last; ++word) {
        std::uint32_t rest = word_within(live, word, first, last);
        active[word] |= rest;
        for (; rest != 0; rest &= rest - 1) {
          columns[count++] = word * kWordBits - first + lowest_bit(rest);
        }
      }
    } else {
      for (std::uint32_t column = 0; column < columns_; ++column) {
        if (const std::uint32_t i = first + column * job_.target_stride; test_bit(live, i)) {
          pass_.activate(input_, i);
          columns[count++] = column;
        }
      }
    }
    job_.column_count = count;
    return !fresh;
  }

  const Backward<T>& pass_;
  const Layer& input_;
  CombineTerm* terms_;
  std::uint32_t chunk_;
  std::uint32_t columns_;
  Combine<T, Weight> job_{};
  std::uint32_t first_ = 0;
  std::uint32_t count_ = 0;
  bool started_ = false;
};

}  // namespace onnxverify::core
