#include "proof/box_step.h"

#include <algorithm>
#include <cmath>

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
  slopes_.assign(rows_.size() * input.size, 0);
  constants_.resize(rows_.size());
  for (std::size_t first = 0; first < rows_.size(); first += crown_.max_lanes()) {
    pass_.begin(
        static_cast<std::uint32_t>(std::min<std::size_t>(crown_.max_lanes(), rows_.size() - first)),
        TunedPass<T>::Ending::BeforeInput);
    for (std::uint32_t lane = 0; lane < pass_.count(); ++lane) {
      pass_.lane(lane).rows.push_back(&claims_.rows[rows_[first + lane]]);
      pass_.lane(lane).weights.push_back(1);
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

template <class T>
Plane BoxStep<T>::plane(std::uint32_t row) const {
  const std::size_t inputs = crown_.forward().plan().layer(0).size;
  return {std::span(slopes_).subspan(places_[row] * inputs, inputs), constants_[places_[row]]};
}

template <class T>
std::optional<std::uint32_t> BoxStep<T>::lane_of(std::uint32_t row) const {
  const std::size_t first = rows_.size() - pass_.count();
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
      planes_.push_back(plane(row));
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
