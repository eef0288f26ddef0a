// A model as a list of primitives over flat tensors: what the importer makes and the planner reads.
//
// The Graph keeps every arithmetic step of the ONNX file apart. Fusing them, and the rounding that
// each fusion allows, is the planner's business. Shapes are gone: movement is a Gather.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/activation.h"
#include "core/geometry.h"

namespace onnxverify::graph {

/// A node, and the one tensor that it makes.
using NodeId = std::uint32_t;
using Shape = std::vector<std::int64_t>;

/// In an index map: no element here (padding).
inline constexpr std::uint32_t kNoElement = std::numeric_limits<std::uint32_t>::max();

/// Constants that repeat along the tensor: element j uses values[j % values.size()].
///
/// With `roundings` 0 they are exact float32 numbers. Otherwise the real constant is within 2^-48
/// of the value, and the one that an execution works with is within that many float32 roundings
/// (1 for a reciprocal, 4 for 1 / sqrt(variance + epsilon)), both relative. An infinite value says
/// that making the constant may overflow, as with a subnormal divisor.
struct Coefficients {
  std::vector<double> values;
  std::uint32_t roundings = 0;
};

/// Node 0: every input of the model, joined in graph order. Fixed inputs keep their place, unread.
struct Input {};

/// The real and the executed value are within `radius` (empty: 0) of `values`. All are finite.
struct Constant {
  std::vector<float> values;
  std::vector<float> radius;
};

/// A convolution without bias on channels-last tensors; a dense layer is a 1x1 convolution with one
/// position for each row of the batch. Weights are exact, [tap y][tap x][input in group][output].
/// Quantized weights stay whole numbers, and their scale follows as a Scale.
struct Linear {
  core::Geometry geometry;
  std::shared_ptr<const std::vector<float>> weights;
};

struct Scale {
  Coefficients factors;
};

struct Shift {
  Coefficients terms;
};

/// first + second, or first - second, of equal sizes.
struct Add {
  bool subtract = false;
};

/// Its inputs, one after another.
struct Concat {};

/// y[j] = x[index[j]], or 0 for kNoElement.
struct Gather {
  std::vector<std::uint32_t> index;
};

/// y[j] is the sum of x[index[j * width + k]] over k < width, leaving out kNoElement.
struct Sum {
  std::uint32_t width = 1;
  std::vector<std::uint32_t> index;
};

/// Like Sum. Every group has an element.
struct Max {
  std::uint32_t width = 1;
  std::vector<std::uint32_t> index;
};

/// For each run of labels.size() elements, the label of the first greatest.
struct ArgMax {
  std::vector<float> labels;
};

/// y[b][i][j] = sum over k of first[b][i][k] * second[b][k][j]. Elementwise, only `batch` is not 1.
struct Product {
  core::ProductShape shape;
  /// Roundings beyond the sum's own: 1 where `second` is a Reciprocal standing for a division.
  std::uint32_t roundings = 0;
};

/// How one score is masked. The mask of element j is mask[j % mask.size()].
struct MaskEntry {
  /// Added to the score: 0 leaves it open, -infinity blocks it, anything else is a finite penalty.
  /// Several penalties are summed here, so it may lie below the lowest float32.
  double offset = 0;
  /// The score is replaced by `offset` (Where), not added to it.
  bool replaces = false;
};

/// Softmax over each run of `width` elements.
struct Softmax {
  std::uint32_t width = 1;
  bool logarithm = false;
  /// The graph turns a row with every score blocked into zeros (IsNaN and Where).
  bool guards_empty_rows = false;
  /// The graph spells it as Exp, ReduceSum and Div, so an execution may not subtract the maximum.
  bool spelled_out = false;
  /// Empty, or a whole number of rows.
  std::vector<MaskEntry> mask;
  /// Rows in one attention matrix: the ONNX axis before the softmax's own.
  std::uint32_t queries = 1;
};

/// (x - mean) / sqrt(variance + epsilon) over each run of `width` elements; without `centers`,
/// x / sqrt(mean square + epsilon). Gain and bias follow as Scale and Shift.
struct Normalize {
  std::uint32_t width = 1;
  bool centers = true;
  float epsilon = 0;
};

using Operation = std::variant<Input, Constant, Linear, Scale, Shift, Add, Concat, Gather, Sum, Max,
                               ArgMax, core::Activation, Product, Softmax, Normalize>;

struct Node {
  Operation operation;
  /// Earlier nodes.
  std::vector<NodeId> inputs;
  std::uint32_t size = 0;
  /// The ONNX node that it came from, for messages.
  std::string name;
};

enum class ElementType : std::uint8_t { Float, Integer, Boolean };

/// A named tensor that users see: row-major, at `offset` among the joined inputs or outputs.
struct Port {
  std::string name;
  Shape shape;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  ElementType type = ElementType::Float;
};

/// The value that the importer took for one element of a non-float input.
struct FixedInput {
  std::uint32_t element = 0;
  float value = 0;
};

struct Graph {
  /// In an order in which they can run. Nodes that the output does not need are allowed.
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// Holds every output, joined in graph order.
  NodeId output = 0;
  std::vector<FixedInput> fixed_inputs;

  NodeId add(Operation operation, std::vector<NodeId> sources, std::size_t size, std::string name);
  [[nodiscard]] std::uint32_t input_size() const { return nodes.front().size; }
  [[nodiscard]] std::uint32_t output_size() const { return nodes[output].size; }
};

/// "Dense", "Conv", "Gather" and so on.
std::string_view primitive_name(const Operation& operation);

}  // namespace onnxverify::graph
