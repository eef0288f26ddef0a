#include "proof/crown.h"

#include <algorithm>
#include <array>

#include "core/primitives/normalize.h"
#include "proof/team.h"
#include "proof/tiling.h"

namespace onnxverify::proof {
namespace {

using core::End;
using core::Layer;

constexpr std::uint32_t kWideTile = 4 * kVectorLanes;
/// Multiplications below which a second thread, or a look at the clock, costs more than it gains.
constexpr double kLongWork = 3e6;

/// As wide as keeps a pass's tiles within a few tens of megabytes.
std::uint32_t lanes_for(core::Plan plan) {
  constexpr std::uint32_t kManyNeurons = 1U << 17U;
  return plan.header().tile_neurons > kManyNeurons ? kVectorLanes : kWideTile;
}

}  // namespace

template <class T>
Crown<T>::Crown(const Context& context, unsigned threads)
    : context_(context),
      forward_(context.plan(), context.kernels<T>(), context.semantics()),
      passes_(threads),
      max_lanes_(lanes_for(context.plan())) {
  const core::Plan plan = context.plan();
  double work = 0;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    work += layer_work(plan, plan.layer(index));
    work_below_.push_back(work);
    refined_size_ += plan.layer(index).has(Layer::kRefined) ? 2 * plan.layer(index).size : 0;
  }
}

template <class T>
void Crown<T>::set_box(const spec::Case& which) {
  plan::outward_box<T>(which, context_.semantics(), {box().lower, which.lower.size()},
                       {box().upper, which.upper.size()});
}

template <class T>
core::Backward<T>& Crown<T>::pass(unsigned worker) {
  if (!passes_[worker]) {
    passes_[worker] = std::make_unique<plan::OwnedBackward<T>>(forward_, max_lanes_);
  }
  return *passes_[worker];
}

template <class T>
unsigned Crown<T>::threads_for(std::uint32_t index, std::size_t rows) const {
  return work_below_[index] * static_cast<double>(rows) > kLongWork ? threads() : 1;
}

template <class T>
void Crown<T>::bound_statistics(const Layer& normalize) {
  constexpr core::Interval<T> kUnknown = {-core::kInfinity<T>, core::kInfinity<T>};
  const std::uint32_t width =
      forward_.plan().template parameters<core::NormalizeParameters>(normalize).width;
  const std::uint32_t input = forward_.plan().input_index(normalize);
  std::vector<plan::ClaimRow<T>> rows(4 * (normalize.size / width));
  for (std::uint32_t first = 0, row = 0; first < normalize.size; first += width, row += 4) {
    core::statistics_of(forward_, normalize, first) = {kUnknown, kUnknown, kUnknown};
    const core::NormalizedGroup<T> group(forward_, normalize, first);
    for (std::uint32_t k = 0; k < width; ++k) {
      const T weight = group.deviation_at_center(k).middle();
      const std::array<T, 4> coefficients = {1, -1, weight, -weight};
      for (std::uint32_t i = 0; i < 4; ++i) {
        rows[row + i].terms.push_back({input, first + k, coefficients[i], 0});
      }
    }
  }
  const std::vector<double> ends = bound_rows(rows);
  const auto between = [&](std::size_t row) {
    return core::Interval<T>{static_cast<T>(ends[row]), static_cast<T>(-ends[row + 1])};
  };
  for (std::uint32_t first = 0, row = 0; first < normalize.size; first += width, row += 4) {
    core::statistics_of(forward_, normalize, first) = {between(row), between(row + 2), kUnknown};
  }
}

template <class T>
bool Crown<T>::run_layers(const Tightener& tighten, const Tightener& narrow) {
  const core::Plan plan = forward_.plan();
  refined_relus_ = 0;
  for (fault_layer_ = 0; fault_layer_ < plan.layer_count(); ++fault_layer_) {
    if (forward_.has_statistics() &&
        plan.layer(fault_layer_).primitive == core::Primitive::Normalize) {
      bound_statistics(plan.layer(fault_layer_));
      if (narrow) {
        narrow(fault_layer_);
      }
    }
    fault_ = forward_.step(fault_layer_);
    if (fault_ != core::Fault::None) {
      return false;
    }
    if (tighten && plan.layer(fault_layer_).has(Layer::kRefined)) {
      tighten(fault_layer_);
    }
  }
  return true;
}

template <class T>
bool Crown<T>::propagate_intervals() {
  forward_.keep_relaxations(false);
  forward_.provide_statistics(false);
  return run_layers(nullptr, nullptr);
}

template <class T>
bool Crown<T>::propagate() {
  return propagate([this](std::uint32_t index) { refine(index); });
}

template <class T>
bool Crown<T>::propagate(const Tightener& tighten, Statistics statistics, const Tightener& narrow) {
  forward_.keep_relaxations(true);
  forward_.provide_statistics(statistics == Statistics::FromBackwardPasses);
  return run_layers(tighten, narrow);
}

template <class T>
std::vector<T> Crown<T>::refined_bounds() const {
  const core::Plan plan = forward_.plan();
  std::vector<T> all;
  all.reserve(refined_size_);
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    if (const Layer& layer = plan.layer(index); layer.has(Layer::kRefined)) {
      all.insert(all.end(), forward_.bounds(layer).lower,
                 forward_.bounds(layer).upper + layer.size);
    }
  }
  return all;
}

template <class T>
const T* Crown<T>::intersect(std::uint32_t index, const T* known) {
  const std::uint32_t size = forward_.plan().layer(index).size;
  const core::BoundArrays<T> bounds = forward_.bounds(forward_.plan().layer(index));
  for (std::size_t j = 0; j < size; ++j) {
    bounds.lower[j] = core::max(known[j], bounds.lower[j]);
  }
  for (std::size_t j = 0; j < size; ++j) {
    bounds.upper[j] = core::min(known[size + j], bounds.upper[j]);
  }
  return known + 2 * std::size_t{size};
}

template <class T>
std::uint32_t Crown<T>::arrange(const Layer& layer, std::vector<End>& ends) const {
  // The bits of `ieee` must not depend on the threads.
  const unsigned sharers = context_.options().arithmetic == Arithmetic::Ieee ? 1 : threads();
  return arrange_ends(forward_.plan(), layer, ends, max_lanes_, sharers);
}

template <class T>
void Crown<T>::refine_ends(std::uint32_t index) {
  const std::size_t tile = arrange(forward_.plan().layer(index), ends_);
  const bool is_long = work_below_[index] * static_cast<double>(ends_.size()) > kLongWork;
  const auto refine_tile = [&](std::size_t item, unsigned worker) {
    if (!is_long || !context_.must_stop()) {
      const auto count = static_cast<std::uint32_t>(std::min(tile, ends_.size() - item * tile));
      core::refine(pass(worker), index, ends_.data() + item * tile, count);
    }
  };
  parallel_for(is_long ? threads() : 1, (ends_.size() + tile - 1) / tile, std::cref(refine_tile));
}

template <class T>
void Crown<T>::list_unstable(const Layer& layer, std::uint32_t upper,
                             std::vector<End>& ends) const {
  ends.clear();
  // A word at a time, since any store in this loop would make it read the Plan again.
  for (std::uint32_t first = 0; first < layer.size; first += core::kWordBits) {
    std::uint32_t members = 0;
    for (std::uint32_t i = 0; i < std::min(layer.size - first, core::kWordBits); ++i) {
      members |= (core::is_unstable(forward_, layer, first + i) ? 1U : 0U) << i;
    }
    for (; members != 0; members &= members - 1) {
      ends.push_back({first + core::lowest_bit(members), upper});
    }
  }
}

template <class T>
void Crown<T>::refine(std::uint32_t index) {
  const Layer& layer = forward_.plan().layer(index);
  list_unstable(layer, 1, ends_);
  const std::size_t unstable = ends_.size();
  // Upper ends go first, to spare the lower ends of dead ReLUs, unless both fit the same few lanes.
  const core::Plan plan = forward_.plan();
  const bool can_die = layer.activation != 0 &&
                       plan.parameters<core::Activation>(plan.layer(layer.activation)).function ==
                           core::Function::Relu;
  refined_relus_ += can_die ? unstable : 0;
  if (can_die && unstable > kVectorLanes) {
    refine_ends(index);
    list_unstable(layer, 0, ends_);
  } else {
    // Side by side, so that the two ends of a neuron share a window.
    ends_.resize(2 * unstable);
    for (std::size_t i = unstable; i-- > 0;) {
      ends_[2 * i + 1] = {ends_[i].neuron, 0};
      ends_[2 * i] = ends_[i];
    }
  }
  refine_ends(index);
}

template <class T>
void Crown<T>::refine_outputs() {
  const core::Plan plan = forward_.plan();
  ends_.clear();
  for (std::uint32_t neuron = 0; neuron < plan.output().size; ++neuron) {
    ends_.push_back({neuron, 0});
    ends_.push_back({neuron, 1});
  }
  refine_ends(plan.output_index());
}

template <class T>
core::Backward<T>& Crown<T>::run_rows(std::span<const plan::ClaimRow<T>* const> rows,
                                      unsigned worker, bool stops_at_boxes) {
  core::Backward<T>& backward = pass(worker);
  backward.begin(static_cast<std::uint32_t>(rows.size()), stops_at_boxes);
  std::uint32_t lowest_inner = core::kNoElement;
  std::uint32_t top = 0;
  bool on_input = false;
  for (const plan::ClaimRow<T>* row : rows) {
    for (const core::RowTerm<T>& term : row->terms) {
      top = std::max(top, term.layer);
      on_input = on_input || term.layer == 0;
      lowest_inner = term.layer == 0 ? lowest_inner : std::min(lowest_inner, term.layer);
    }
  }
  for (std::uint32_t index = top + 1; index-- > 0;) {
    for (std::uint32_t lane = 0;
         (index == 0 ? on_input : index >= lowest_inner) && lane < rows.size(); ++lane) {
      const auto& terms = rows[lane]->terms;
      core::seed_terms(backward, index, terms.data(), static_cast<std::uint32_t>(terms.size()),
                       lane);
    }
    backward.substitute(index);
  }
  return backward;
}

template <class T>
std::vector<double> Crown<T>::bound_rows(std::span<const plan::ClaimRow<T>> rows,
                                         bool goes_backward) {
  std::vector<double> bounds;
  std::vector<const plan::ClaimRow<T>*> listed;
  bool on_input = false;
  for (const plan::ClaimRow<T>& row : rows) {
    bounds.push_back(core::interval_bound(forward_, row.terms.data(),
                                          static_cast<std::uint32_t>(row.terms.size())));
    listed.push_back(&row);
    on_input = on_input ||
               std::ranges::any_of(row.terms, [](const auto& term) { return term.layer == 0; });
  }
  const auto bound_tile = [&](std::size_t item, unsigned worker) {
    const std::size_t first = item * max_lanes_;
    if ((item > 0 || work_below_.back() > kLongWork) && context_.must_stop()) {
      return;
    }
    const auto tile =
        std::span(listed).subspan(first, std::min<std::size_t>(max_lanes_, rows.size() - first));
    const core::Backward<T>& done = run_rows(tile, worker, !on_input);
    for (std::uint32_t lane = 0; lane < tile.size(); ++lane) {
      bounds[first + lane] = std::max<double>(bounds[first + lane], done.lower_bound(lane));
    }
  };
  if (forward_.relaxes() && goes_backward) {
    parallel_for(threads_for(forward_.plan().output_index(), rows.size()),
                 (rows.size() + max_lanes_ - 1) / max_lanes_, std::cref(bound_tile));
  }
  return bounds;
}

template class Crown<float>;
template class Crown<double>;

}  // namespace onnxverify::proof
