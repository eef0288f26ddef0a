// Bisection on the multiple of a radius, for many centres that share one timeout.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "onnxverify/radius.h"

namespace onnxverify::analysis {

/// No larger multiple is tried, and none between 0 and its reciprocal.
inline constexpr double kLargestMultiple = 0x1p20;

/// Decides the property around one centre, at a multiple of the radius.
using Attempt = std::function<Outcome(std::size_t center, double multiple, const Options& options)>;

std::vector<Radius> find_radii(std::size_t centers, const Attempt& attempt, const Options& options);

}  // namespace onnxverify::analysis
