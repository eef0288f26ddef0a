#include "proof/box_step.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/primitives/primitives.h"

namespace onnxverify::proof {

template <class T>
BoxStep<T>::BoxStep(const Context& context, const plan::Claims<T>& claims)
    : claims_(claims),
      crown_(context, 1),
      slots_(crown_.forward()),
      pass_(crown_.pass(0), slots_),
      places_(claims.rows.size(), core::kNoElement) {}

template <class T>
bool BoxStep<T>::bound_layers(const Cell<T>& cell) {
  for (std::uint32_t i = 0; i < cell.box.size(); ++i) {
    crown_.box().set(i, cell.box[i]);
  }
  const T* known = cell.known ? cell.known->data() : nullptr;
  const auto tighten = [&](std::uint32_t index) {
    known = known != nullptr ? crown_.intersect(index, known) : nullptr;
    crown_.refine(index);
  };
  return crown_.propagate(std::cref(tighten));
}

template <class T>
void BoxStep<T>::find_planes(const Cell<T>& cell) {
  for (const std::uint32_t row : rows_) {
    places_[row] = core::kNoElement;
  }
  rows_.clear();
  for (const std::uint32_t clause : cell.clauses) {
    for (const std::uint32_t row : claims_.clauses[clause]) {
      if (places_[row] == core::kNoElement) {
        places_[row] = static_cast<std::uint32_t>(rows_.size());
        rows_.push_back(row);
      }
    }
  }
  const core::Layer& input = crown_.forward().plan().layer(0);
  slots_.clear();
  slots_.extend_to(crown_.forward().plan().output_index());
  // Lanes that would stay empty bound the same rows with other slopes.
  constexpr std::size_t kVariants = 4;
  variants_ =
      std::clamp<std::size_t>(kVectorLanes / std::max<std::size_t>(rows_.size(), 1), 1, kVariants);
  const std::size_t planes = rows_.size() * variants_;
  slopes_.assign(planes * input.size, 0);
  constants_.resize(planes);
  for (std::size_t first = 0; first < planes; first += crown_.max_lanes()) {
    pass_.begin(
        static_cast<std::uint32_t>(std::min<std::size_t>(crown_.max_lanes(), planes - first)),
        TunedPass<T>::Ending::BeforeInput);
    for (std::uint32_t lane = 0; lane < pass_.count(); ++lane) {
      pass_.lane(lane).rows.push_back(&claims_.rows[rows_[(first + lane) % rows_.size()]]);
      pass_.lane(lane).weights.push_back(1);
    }
    if (variants_ > 1) {
      vary_slopes();
    }
    pass_.run();
    const core::Backward<T>& backward = pass_.backward();
    for (std::uint32_t lane = 0; lane < pass_.count(); ++lane) {
      constants_[first + lane] = pass_.bound(lane);
      core::for_each_bit(backward.active(input), 0, input.size, [&](std::uint32_t i) {
        slopes_[(first + lane) * input.size + i] =
            backward.coefficients(input)[i * pass_.stride() + lane];
      });
    }
  }
}

/// After CROWN's own lower slopes for ReLU come the chord's, then 0, then 1.
template <class T>
void BoxStep<T>::vary_slopes() {
  pass_.reset_positions();
  for (const std::uint32_t index : slots_.layers()) {
    const auto& group = *slots_.group(index);
    const core::Layer& layer = crown_.forward().plan().layer(index);
    const T* chords = core::line_arrays(crown_.forward().relaxation(layer), layer.size).upper_slope;
    for (std::uint32_t slot = 0; group.fans.empty() && slot < group.neurons.size(); ++slot) {
      const std::array<T, 3> slopes = {chords[group.neurons[slot]], 0, 1};
      for (std::size_t variant = 1; variant < variants_; ++variant) {
        std::fill_n(pass_.positions(group.first_parameter + slot) + variant * rows_.size(),
                    rows_.size(), slopes[variant - 1]);
      }
    }
  }
}

template <class T>
Plane BoxStep<T>::plane(std::uint32_t row, std::size_t variant) const {
  const std::size_t inputs = crown_.forward().plan().layer(0).size;
  const std::size_t place = variant * rows_.size() + places_[row];
  return {std::span(slopes_).subspan(place * inputs, inputs), constants_[place]};
}

template <class T>
std::optional<std::uint32_t> BoxStep<T>::lane_of(std::uint32_t row) const {
  const std::size_t first = rows_.size() * variants_ - pass_.count();
  return places_[row] >= first ? std::optional(static_cast<std::uint32_t>(places_[row] - first))
                               : std::nullopt;
}

template <class T>
std::optional<double> BoxStep<T>::margin_by_intervals(const spec::Clause& clause) const {
  for (const std::uint32_t id : clause) {
    const plan::ClaimRow<T>& row = claims_.rows[id];
    const T bound = core::interval_bound(crown_.forward(), row.terms.data(),
                                         static_cast<std::uint32_t>(row.terms.size()));
    if (row.is_excluded_by(bound)) {
      return row.margin(bound);
    }
  }
  return std::nullopt;
}

template <class T>
double BoxStep<T>::run(Cell<T>& cell) {
  margins_.clear();
  dropped_margin_ = INFINITY;
  if (!bound_layers(cell)) {
    return -INFINITY;
  }
  find_planes(cell);
  double least = INFINITY;
  kept_.assign(cell.box.size(), {INFINITY, -INFINITY});
  std::erase_if(cell.clauses, [&](std::uint32_t clause) {
    planes_.clear();
    for (const std::uint32_t row : claims_.clauses[clause]) {
      for (std::size_t variant = 0; variant < variants_; ++variant) {
        planes_.push_back(plane(row, variant));
      }
    }
    part_.clear();
    for (const core::Interval<T>& range : cell.box) {
      part_.push_back({range.lower, range.upper});
    }
    const double margin = clip(planes_, part_);
    const std::optional<double> excluded =
        margin > 0 ? margin : margin_by_intervals(claims_.clauses[clause]);
    least = std::min(least, excluded.value_or(margin));
    dropped_margin_ = std::min(dropped_margin_, excluded.value_or(cut_level(margin)));
    if (!excluded) {
      margins_.push_back(margin);
      std::ranges::transform(kept_, part_, kept_.begin(),
                             [](auto a, auto b) { return hull(a, b); });
    }
    return excluded.has_value();
  });
  if (!cell.clauses.empty()) {
    for (std::size_t i = 0; i < cell.box.size(); ++i) {
      cell.box[i] = {plan::round_down<T>(kept_[i].lower), plan::round_up<T>(kept_[i].upper)};
    }
    cell.known = std::make_shared<const std::vector<T>>(crown_.refined_bounds());
  }
  return least;
}

template class BoxStep<float>;
template class BoxStep<double>;

}  // namespace onnxverify::proof
