// Graphs made from graphs: a region's normalization put in front, and networks set side by side.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "spec/exact.h"

namespace onnxverify::api {

/// (x + terms) * factors. Both are empty if there is no normalization.
struct Normalization {
  graph::Coefficients terms;
  graph::Coefficients factors;
};

/// (x - mean) / deviation, with the roundings that an execution's float32 constants have met.
Normalization make_normalization(std::span<const spec::Exact> mean,
                                 std::span<const spec::Exact> deviation);

graph::Graph with_normalization(graph::Graph model, const Normalization& normalization);

struct JoinedPart {
  const graph::Graph* graph = nullptr;
  /// Goes before the names of its nodes and outputs.
  std::string name;
  /// The element of the joined input that each of its own inputs reads.
  std::vector<std::uint32_t> places;
};

/// One Graph with `inputs` inputs, whose output is those of the parts one after another.
graph::Graph join_graphs(std::span<const JoinedPart> parts, std::uint32_t inputs);

}  // namespace onnxverify::api
