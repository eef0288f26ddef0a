// Bounds on differences by one ellipsoid that is carried through the stages.
//
// A box takes every neuron's remainder at its worst at once, which multiplies by the sum of a row's
// magnitudes at each layer. An ellipsoid knows that a remainder is large only where the difference
// before it is, and multiplies by about a spectral norm.
#pragma once

#include "analysis/stages.h"
#include "proof/context.h"

namespace onnxverify::analysis {

/// Whether the ellipsoid would take no more than a few seconds and a few hundred megabytes.
bool fits_an_ellipsoid(std::span<const Stage> stages);
/// False for a model that is too large even to make its stages, which hold each term singly.
bool may_fit_an_ellipsoid(core::Plan plan);

/// For each stage in turn, a bound on the magnitude of each neuron. Any leverage gives valid
/// bounds. It stops short at the deadline, or where the numbers overflow.
std::vector<std::vector<double>> bound_by_ellipsoid(const proof::Context& context,
                                                    std::span<const Stage> stages,
                                                    std::span<const Leverage> leverage);

}  // namespace onnxverify::analysis
