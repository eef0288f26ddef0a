#include "spec/region.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "spec/disjuncts.h"

namespace onnxverify::spec {
namespace {

void check_array(const Region& region, std::string_view name, std::span<const double> values) {
  const std::size_t size = total_size(region.inputs);
  if (values.size() != size) {
    region.source->fail(nullptr,
                        fmt::format("{} has {}, but the model has {}", name,
                                    counted(values.size(), "value"), counted(size, "input")));
  }
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    region.source->fail(nullptr, fmt::format("{} holds NaN or infinity", name));
  }
}

bool is_given(const std::vector<std::optional<Exact>>& values, std::size_t element) {
  return !values.empty() && values[element].has_value();
}

[[noreturn]] void fail_at(const Region& region, std::uint32_t element, std::string_view message) {
  region.source->fail(region.places[element],
                      fmt::format("{} {}", element_name(region.inputs, element), message));
}

/// Sets the ends that no corner gives from the centre and the radius.
void surround_center(const Region& region, const graph::Port& port, std::uint32_t i, Box& box) {
  const bool has_lower = std::isfinite(box.lower[i].lower);
  const bool has_upper = std::isfinite(box.upper[i].upper);
  const bool has_radius = is_given(region.radius, i);
  if ((has_lower && has_upper) || (!has_radius && !is_given(region.center, i))) {
    return;
  }
  if (!is_given(region.center, i)) {
    fail_at(region, i, "has a radius but no center");
  }
  if (!has_radius && port.type == graph::ElementType::Float) {
    fail_at(region, i, "has a center but no radius; write `radius 0` for a single point");
  }
  const Exact center = region.center[i].value_or(Exact());
  const Exact radius = has_radius ? region.radius[i].value_or(Exact()) : Exact();
  if (!has_lower) {
    box.lower[i] = (center - radius).enclose();
  }
  if (!has_upper) {
    box.upper[i] = (center + radius).enclose();
  }
}

/// An end of a Box, if it is finite.
std::optional<Exact> written_end(const Box& box, const Region::WrittenBox& written, std::uint32_t i,
                                 bool is_upper) {
  if (box.lower.empty()) {
    return std::nullopt;
  }
  const Enclosure& end = (is_upper ? box.upper : box.lower)[i];
  if (!std::isfinite(end.lower)) {
    return std::nullopt;
  }
  return end.lower == end.upper ? Exact(end.lower) : (is_upper ? written.upper : written.lower)[i];
}

/// The number that a finite end of the finished box encloses.
Exact exact_end(const Region& region, std::uint32_t i, bool is_upper) {
  std::optional<Exact> end = written_end(region.corners, region.written_corners, i, is_upper);
  if (!end && is_given(region.center, i)) {
    const Exact radius = region.radius.empty() ? Exact() : region.radius[i].value_or(Exact());
    end = region.center[i].value_or(Exact()) + (is_upper ? radius : -radius);
  }
  const std::optional<Exact> limit = written_end(region.clip, region.written_clip, i, is_upper);
  if (end && limit) {
    return is_upper ? std::min(*end, *limit) : std::max(*end, *limit);
  }
  return end.value_or(limit.value_or(Exact()));
}

/// Enclosures cannot order two numbers that lie between the same pair of doubles.
void check_close_ends(const Region& region, std::uint32_t i, const Box& box) {
  if (box.upper[i].lower < box.lower[i].upper &&
      exact_end(region, i, true) < exact_end(region, i, false)) {
    fail_at(region, i, "has an empty range: its lower bound is just above its upper bound");
  }
}

void clip_element(const Region& region, std::uint32_t i, Box& box) {
  if (below(box.upper[i], box.lower[i])) {
    fail_at(
        region, i,
        fmt::format("has an empty range: its lower bound {:.9g} is above its upper bound {:.9g}",
                    box.lower[i].lower, box.upper[i].upper));
  }
  // Limits cut a range that is given. They do not stand in for one that was forgotten.
  if (region.clip.lower.empty() ||
      (!std::isfinite(box.lower[i].lower) && !std::isfinite(box.upper[i].upper))) {
    return;
  }
  box.lower[i] = std::max(box.lower[i], region.clip.lower[i], below);
  box.upper[i] = std::min(box.upper[i], region.clip.upper[i], below);
  if (below(box.upper[i], box.lower[i])) {
    fail_at(region, i, "has an empty range: it lies wholly outside `clip`");
  }
}

}  // namespace

void Region::set_center(std::span<const double> values) {
  check_array(*this, "the center", values);
  center.resize(values.size());
  std::ranges::transform(values, center.begin(), [](double value) { return Exact(value); });
  center_rows.reset();
}

void Region::set_center_row(std::size_t row) {
  if (!center_rows || row >= center_rows->count) {
    source->fail(nullptr, fmt::format("there is no row {} of centers", row));
  }
  std::ranges::copy(center_rows->table->numbers(row * center_rows->size, center_rows->size),
                    center.begin() + center_rows->offset);
}

void Region::set_radius(std::span<const double> values) {
  const std::vector<double> spread = values.size() == 1
                                         ? std::vector(total_size(inputs), values.front())
                                         : std::vector(values.begin(), values.end());
  check_array(*this, "the radius", spread);
  if (std::ranges::any_of(spread, [](double value) { return value < 0; })) {
    source->fail(nullptr, "the radius is negative");
  }
  radius.resize(spread.size());
  std::ranges::transform(spread, radius.begin(), [](double value) { return Exact(value); });
}

void Region::scale_radius(double multiple) {
  if (radius.empty() || !std::isfinite(multiple) || multiple < 0) {
    source->fail(nullptr, "expected a region with a `radius`, and a multiple of it from 0 up");
  }
  for (std::optional<Exact>& value : radius) {
    if (value) {
      value = *value * Exact(multiple);
    }
  }
}

void Region::set_corners(std::span<const double> lower, std::span<const double> upper) {
  check_array(*this, "the lower corner", lower);
  check_array(*this, "the upper corner", upper);
  corners = Box::unbounded(lower.size());
  for (std::size_t i = 0; i < lower.size(); ++i) {
    corners.lower[i] = {lower[i], lower[i]};
    corners.upper[i] = {upper[i], upper[i]};
  }
}

std::vector<Case> Region::cases() const {
  Box box = corners.lower.empty() ? Box::unbounded(total_size(inputs)) : corners;
  for (const graph::Port& port : inputs) {
    for (std::uint32_t i = port.offset; i < port.offset + port.size; ++i) {
      try {
        surround_center(*this, port, i, box);
      } catch (const UnplacedError& error) {
        source->fail(places[i], error.what());
      }
      clip_element(*this, i, box);
      check_close_ends(*this, i, box);
    }
  }
  return make_cases(
      formula, assumptions, box,
      [&](std::uint32_t element, bool is_upper) { return exact_end(*this, element, is_upper); },
      *source, [&](std::uint32_t element) { return element_name(inputs, element); });
}

std::vector<float> Region::central_point(const Case& box) const {
  std::vector<float> point(box.lower.size());
  for (std::size_t i = 0; i < point.size(); ++i) {
    point[i] = is_given(center, i)
                   ? center[i].value_or(Exact()).nearest_float()
                   : static_cast<float>(box.lower[i].lower / 2 + box.upper[i].upper / 2);
  }
  return point;
}

}  // namespace onnxverify::spec
