// Branch and bound for the neurons between the layers. An end of a neuron gets a tree of its own
// over the activations below it, and is bounded by its worst leaf.
//
// These trees add up where one tree for a claim would multiply, and each layer's gain tightens the
// lines of all those above it. On deep networks that is worth far more than the same splits made
// for the claim.
#pragma once

#include <span>

#include "search/influence.h"
#include "search/tighten.h"

namespace onnxverify::search {

/// Tightens ends of the latest layer, each with about its share of `effort` subproblems. Returns
/// how many it took.
std::uint64_t split_ends(Tuner& tuner, std::uint32_t layer, std::span<const Influence> ends,
                         std::uint64_t effort);

}  // namespace onnxverify::search
