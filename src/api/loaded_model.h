// A parsed model, and the networks compiled from it so far.
#pragma once

#include <cstdint>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/graph_edits.h"
#include "certificate/links.h"
#include "graph/graph.h"
#include "import/import.h"
#include "plan/planner.h"

namespace onnxverify::api {

/// A Graph and its Plan in the Host layout.
struct Network {
  explicit Network(graph::Graph lowered)
      : graph(std::move(lowered)), plan(graph, plan::Layout::Host) {}

  graph::Graph graph;
  plan::CompiledPlan plan;
};

/// All that a region adds to a model's Graph.
struct Variant {
  import::Options import;
  Normalization normalization;
};

class LoadedModel {
 public:
  LoadedModel(import::Model onnx, std::string name,
              std::optional<certificate::Digest> digest_of_bytes = std::nullopt)
      : onnx_(std::move(onnx)), name_(std::move(name)), digest_of_bytes_(digest_of_bytes) {}

  [[nodiscard]] const import::Model& onnx() const { return onnx_; }
  /// Its path, or the name given with its bytes.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// The SHA-256 of its bytes, or of its files. Those are hashed once, as the first call's `policy`
  /// says.
  std::shared_future<certificate::Digest> digest(std::launch policy = std::launch::deferred) const;
  /// Compiles the variant, unless it is among the last few asked for.
  [[nodiscard]] std::shared_ptr<const Network> network(Variant variant) const;

 private:
  [[nodiscard]] certificate::Digest compute_digest() const;

  import::Model onnx_;
  std::string name_;
  std::optional<certificate::Digest> digest_of_bytes_;
  mutable std::mutex mutex_;
  /// The most recently used first.
  mutable std::list<std::pair<Variant, std::shared_ptr<const Network>>> compiled_;
  /// Last, so that its thread has ended before anything that it reads is destroyed.
  mutable std::shared_future<certificate::Digest> digest_;
};

}  // namespace onnxverify::api
