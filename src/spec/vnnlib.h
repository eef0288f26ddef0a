// VNN-LIB 1.0, as the competitions write it, and 2.0. Both say what must not happen.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "onnxverify/options.h"
#include "spec/query.h"
#include "spec/source.h"

namespace onnxverify::spec {

/// A tensor that a 2.0 query declares.
struct Variable {
  /// Its offset is among the declared inputs of all networks, or among their outputs, where each
  /// network's hidden tensors follow its outputs.
  graph::Port port;
  /// As written.
  std::string type;
  /// The ONNX tensor, for a hidden one.
  std::string onnx_name;
};

struct NetworkDeclaration {
  std::string name;
  /// The network whose model this one runs too, or empty.
  std::string equal_to;
  std::vector<Variable> inputs;
  std::vector<Variable> hidden;
  std::vector<Variable> outputs;
};

struct Vnnlib {
  /// Empty for 1.0, which has only X_i and Y_i.
  std::vector<NetworkDeclaration> networks;
  std::uint32_t declared_inputs = 0;
  std::uint32_t declared_outputs = 0;
  /// For each declared input, its place among the query's. Inputs asserted equal share one.
  /// Empty if no two do.
  std::vector<std::uint32_t> input_places;
  /// What the element types of a 2.0 query ask for.
  std::optional<Semantics> semantics;
  /// It has a property if an assertion mentions an output. The clauses are there either way.
  Query query;
};

/// Whether the text starts as VNN-LIB does, and as no region file can.
bool looks_like_vnnlib(std::string_view text);

Vnnlib read_vnnlib(const Source& source);

}  // namespace onnxverify::spec
