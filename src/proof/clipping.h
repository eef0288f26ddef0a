// Shrinks a box to the part where some linear lower bounds still allow a clause to hold.
#pragma once

#include <span>
#include <vector>

#include "core/rounding.h"

namespace onnxverify::proof {

/// Over a box, (row - limit) is at least constant + the sum of slopes[i] * x[i].
struct Plane {
  std::span<const double> slopes;
  double constant = 0;
};

using Box = std::vector<core::Interval<double>>;

/// How far above 0 the greatest plane is on what `clip` cuts, when it returns a `margin` that is
/// not above 0. Cutting a little less than it could leaves a margin to report.
inline double cut_level(double margin) {
  return core::kDust<double> - margin / 1024;
}

/// Cuts from `box` only points at which some plane is above 0. Returns a lower bound, over the box
/// as it was, of the greatest plane; if that is above 0, nothing is left and `box` means nothing.
double clip(std::span<const Plane> planes, Box& box);

}  // namespace onnxverify::proof
