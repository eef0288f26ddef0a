// ONNX to Graph. Everything wrong with a model is reported as onnxverify::Error.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace onnxverify::import {

struct Options {
  /// Values of elements of the joined inputs. An input whose every element is listed becomes a
  /// constant, and Graph::fixed_inputs records it. That is required of each non-float input, and
  /// allowed for a float one (a padding mask). A float input that is only partly listed stays free.
  std::vector<graph::FixedInput> fixed_inputs;
  /// Names of hidden tensors to append to the outputs.
  std::vector<std::string> extra_outputs;
};

/// What became of one ONNX node.
struct NodeReport {
  std::string name;
  std::string op_type;
  /// Its primitives ("Dense, Shift"), "folded", "view", "part of NAME", "unused", "unsupported",
  /// or "not reached" behind an unsupported node.
  std::string lowering;
};

struct Inspection {
  std::vector<NodeReport> nodes;
  /// One sentence for each node that cannot be lowered. If there is any, `graph` has no outputs.
  std::vector<std::string> unsupported;
  graph::Graph graph;
};

/// A parsed ONNX file. It never changes, so copies share it and threads may lower it at once.
class Model {
 public:
  /// The file may be gzip. External data is read from inside its folder only.
  static Model from_file(const std::filesystem::path& path);
  /// `name` stands for the file in messages. External data is refused.
  static Model from_bytes(std::string bytes, std::string name = "model");

  /// The inputs that are not initializers, in graph order. A dynamic batch axis is 1.
  [[nodiscard]] const std::vector<graph::Port>& inputs() const;
  /// The number of inputs that the graph lists, with those that have an initializer.
  [[nodiscard]] std::size_t listed_inputs() const;
  /// The model with all of those as its inputs.
  [[nodiscard]] Model without_defaults() const;
  /// The external data files that were read.
  [[nodiscard]] const std::vector<std::filesystem::path>& external_files() const;

  /// Throws one Error that lists everything unsupported.
  [[nodiscard]] graph::Graph lower(const Options& options = {}) const;
  /// Like `lower`, but returns what is unsupported, and takes 0 for non-float inputs left unfixed.
  [[nodiscard]] Inspection inspect(const Options& options = {}) const;

 private:
  struct Parsed;
  explicit Model(std::shared_ptr<const Parsed> parsed);

  std::shared_ptr<const Parsed> parsed_;
};

/// The names of the supported ONNX operators, sorted.
std::vector<std::string> supported_operators();

}  // namespace onnxverify::import
