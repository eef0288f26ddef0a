// The chain from a model's file to a property, with a SHA-256 for each link. The digests say what
// a certificate is about and where two runs part. The proof itself is replayed on what the checker
// has loaded, so a forged digest gains nothing.
//
// Weights are nearly all of a model, so they pass through SHA-256 once, in its file. The later
// links build on that one, and take them by a checksum, which is enough to say that they differ.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "graph/graph.h"
#include "onnxverify/options.h"
#include "plan/planner.h"
#include "spec/query.h"

namespace onnxverify::certificate {

using Digest = std::array<std::uint8_t, 32>;

struct Links {
  Digest model{};
  Digest parameters{};
  Digest plan{};
  Digest region{};
  Semantics semantics = Semantics::Float32;
  Digest property{};
};

Digest digest_of(std::string_view bytes);
/// Of the model's file, decompressed, and then of its external data.
Digest digest_of_files(const std::filesystem::path& model, std::size_t limit_bytes,
                       std::span<const std::filesystem::path> external);
/// Of the constants, scales and shifts, and a checksum of each weight matrix, in the Graph's order.
Digest digest_of_parameters(const graph::Graph& graph);
/// Of the parameters' digest, and all of the Plan but its weights.
Digest digest_of_plan(const plan::CompiledPlan& plan, const Digest& parameters);
/// Of the boxes, and of the (x + terms) * factors that takes their units to the model's.
Digest digest_of_region(const spec::Query& query, std::span<const double> terms,
                        std::span<const double> factors);
/// Of the rows, and each box's clauses.
Digest digest_of_property(const spec::Query& query);

}  // namespace onnxverify::certificate
