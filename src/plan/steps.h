// A Graph with each run of constant scales and shifts fused: one Step for each layer of the Plan.
#pragma once

#include <cstdint>
#include <vector>

#include "core/plan.h"
#include "graph/graph.h"

namespace onnxverify::plan {

/// A run of scales and shifts as scale * x + shift, with what its unfused form can do.
struct Affine {
  /// Equally long, and repeating along the tensor.
  std::vector<double> scale = {1};
  std::vector<double> shift = {0};
  /// The total magnitude of the constant terms, with no cancellation.
  std::vector<double> shift_magnitude = {0};
  std::uint32_t roundings = 0;
  /// The most that any selection of the scales multiplies by.
  double gain = 1;
  /// The sum of the largest shifts, before any scale.
  double raw_shift = 0;
  bool scales = false;
  bool shifts = false;
  /// Whether `scale` and `shift` are float32 numbers that mean exactly what the run does.
  bool exact = true;

  void multiply(const graph::Coefficients& factors, std::uint32_t size);
  void add(const graph::Coefficients& terms, std::uint32_t size);
  /// Writes the arrays out to a multiple of `period`, but no longer than the tensor.
  void repeat(std::size_t period, std::uint32_t size);
};

struct Step {
  core::Primitive primitive = core::Primitive::Input;
  /// The first node of the run, which has the operation, and the last, which has the tensor.
  const graph::Node* node = nullptr;
  graph::NodeId result = 0;
  std::vector<std::uint32_t> inputs;
  /// Each step that reads it, once for each time that it does.
  std::vector<std::uint32_t> readers;
  /// For a Linear step, what follows its product.
  Affine affine;
  /// A Max that stands for the ReLU before it too.
  bool rectifies = false;

  [[nodiscard]] std::uint32_t size() const { return node->size; }
  [[nodiscard]] bool is_linear() const {
    return primitive == core::Primitive::Linear || primitive == core::Primitive::LinearInt8;
  }
  /// Whether it only moves values.
  [[nodiscard]] bool is_movement() const {
    return primitive == core::Primitive::Concat ||
           std::holds_alternative<graph::Gather>(node->operation);
  }
  template <class Operation>
  [[nodiscard]] const Operation& as() const {
    return std::get<Operation>(node->operation);
  }
};

/// The steps that the output needs: the input first and the output last. They point into `graph`.
std::vector<Step> fuse(const graph::Graph& graph, core::Layout layout);

/// The index map of a Gather, a Sum or a Max, and its width.
std::pair<const std::vector<std::uint32_t>*, std::uint32_t> index_map(const Step& step);

double largest_magnitude(const std::vector<double>& values);

}  // namespace onnxverify::plan
