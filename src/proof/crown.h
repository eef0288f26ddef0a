// Intervals and CROWN over one box, with the tiles of each layer shared out among threads.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "plan/claims.h"
#include "plan/workspace.h"
#include "proof/context.h"

namespace onnxverify::proof {

/// Where the bounds on a normalization's mean and deviation come from.
enum class Statistics : std::uint8_t { FromIntervals, FromBackwardPasses };

template <class T>
class Crown {
 public:
  /// Called once a Layer::kRefined has its interval, to tighten it before the pass goes on.
  using Tightener = std::function<void(std::uint32_t layer)>;

  Crown(const Context& context, unsigned threads);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] unsigned threads() const { return static_cast<unsigned>(passes_.size()); }
  [[nodiscard]] core::Forward<T>& forward() { return forward_; }
  [[nodiscard]] const core::Forward<T>& forward() const { return forward_; }
  /// The box: write it before `propagate`.
  [[nodiscard]] core::BoundArrays<T> box() const {
    return forward_.bounds(forward_.plan().layer(0));
  }
  void set_box(const spec::Case& which);

  // Each of these bounds every layer, and returns false at a fault. Past the deadline they go on
  // with intervals alone.
  bool propagate_intervals();
  bool propagate();
  /// `narrow` gets each Normalize layer between its backward passes and its step. Its input's
  /// bounds must not change from then on, since its Statistics refer to their middles.
  bool propagate(const Tightener& tighten, Statistics statistics = Statistics::FromBackwardPasses,
                 const Tightener& narrow = nullptr);
  [[nodiscard]] bool has_bounds() const { return fault_ == core::Fault::None; }
  [[nodiscard]] core::Fault fault() const { return fault_; }
  [[nodiscard]] std::uint32_t fault_layer() const { return fault_layer_; }

  /// The bounds of every Layer::kRefined, in order.
  [[nodiscard]] std::vector<T> refined_bounds() const;
  /// Cuts the latest layer's bounds by its part of those, taken over this box or a larger one.
  /// Returns where the next layer's part begins.
  const T* intersect(std::uint32_t index, const T* known);

  /// One end of each neuron of a Layer::kRefined that is unstable now.
  void list_unstable(const core::Layer& layer, std::uint32_t upper,
                     std::vector<core::End>& ends) const;
  /// CROWN on each unstable neuron of the latest layer.
  void refine(std::uint32_t index);
  /// CROWN on both ends of every output.
  void refine_outputs();

  /// A lower bound of each row: the better of its interval and, with relaxations and
  /// `goes_backward`, its CROWN bound.
  std::vector<double> bound_rows(std::span<const plan::ClaimRow<T>> rows,
                                 bool goes_backward = true);
  /// One backward pass for up to `max_lanes()` rows. Their coefficients stay in the input's tile.
  core::Backward<T>& run_rows(std::span<const plan::ClaimRow<T>* const> rows, unsigned worker = 0,
                              bool stops_at_boxes = false);

  /// How many ReLUs the last propagation has refined.
  [[nodiscard]] std::size_t refined_relus() const { return refined_relus_; }
  [[nodiscard]] std::uint32_t max_lanes() const { return max_lanes_; }
  /// `arrange_ends` for this one's lanes and threads.
  std::uint32_t arrange(const core::Layer& layer, std::vector<core::End>& ends) const;
  /// A thread's own backward pass.
  core::Backward<T>& pass(unsigned worker);
  /// The threads worth using for `rows` rows from this layer down.
  [[nodiscard]] unsigned threads_for(std::uint32_t index, std::size_t rows) const;

 private:
  bool run_layers(const Tightener& tighten, const Tightener& narrow);
  void refine_ends(std::uint32_t index);
  void bound_statistics(const core::Layer& normalize);

  const Context& context_;
  plan::OwnedForward<T> forward_;
  std::vector<std::unique_ptr<plan::OwnedBackward<T>>> passes_;
  std::vector<double> work_below_;
  std::vector<core::End> ends_;
  std::size_t refined_size_ = 0;
  std::size_t refined_relus_ = 0;
  std::uint32_t max_lanes_;
  /// Until the first pass there are no bounds.
  core::Fault fault_ = core::Fault::Undefined;
  std::uint32_t fault_layer_ = 0;
};

}  // namespace onnxverify::proof
