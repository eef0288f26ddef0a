#include "import/gated.h"

#include <cmath>
#include <numbers>
#include <optional>

namespace onnxverify::import {
namespace {

using core::Function;

constexpr double kErfScale = 1 / std::numbers::sqrt2;
constexpr double kTanhScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubeScale = 0.044715;

/// A node as a single number times another node.
struct Scaled {
  NodeId node;
  double factor;
  bool exact;
};

/// gate(x) * x * factor is the activation.
struct Gate {
  core::Activation activation;
  double factor;
};

/// Whether a constant is the number, or the number rounded to float32.
bool rounds(double constant, double number) {
  return std::abs(constant - number) <= 0x1p-24 * number;
}

class Matcher {
 public:
  explicit Matcher(const Builder& builder) : builder_(builder) {}

  [[nodiscard]] std::optional<Scaled> as_scaled(NodeId id) const {
    const auto* scale = builder_.operation<graph::Scale>(id);
    if (scale == nullptr || scale->factors.values.size() != 1 || scale->factors.roundings > 2) {
      return std::nullopt;
    }
    return Scaled{input(id), scale->factors.values[0], scale->factors.roundings == 0};
  }

  [[nodiscard]] bool is_elementwise_product(NodeId id) const {
    const auto* product = builder_.operation<graph::Product>(id);
    return product != nullptr && product->roundings == 0 && product->shape.depth == 1 &&
           product->shape.batch == builder_.node(id).size;
  }

  /// The activation that x * gate * factor is, if any.
  [[nodiscard]] std::optional<core::Activation> match(NodeId x, NodeId gate, double factor) const {
    const std::optional<Gate> found = gate_of(x, gate);
    if (found && (found->activation.approximate && found->activation.function == Function::HardSwish
                      ? rounds(factor, found->factor)
                      : factor == found->factor)) {
      return found->activation;
    }
    return std::nullopt;
  }

  [[nodiscard]] NodeId input(NodeId id, std::size_t which = 0) const {
    return builder_.node(id).inputs[which];
  }

 private:
  [[nodiscard]] bool is(NodeId id, Function function) const {
    return builder_.activation(id, function) != nullptr;
  }

  [[nodiscard]] bool is_shift_by(NodeId id, double term) const {
    const auto* shift = builder_.operation<graph::Shift>(id);
    return shift != nullptr && shift->terms.roundings == 0 &&
           shift->terms.values == std::vector{term};
  }

  /// The node that `id` is about `factor` times.
  [[nodiscard]] std::optional<NodeId> scaled_by(NodeId id, double factor) const {
    const std::optional<Scaled> scaled = as_scaled(id);
    return scaled && rounds(scaled->factor, factor) ? std::optional(scaled->node) : std::nullopt;
  }

  /// Whether the node's two inputs are x and one that passes the test.
  template <class Test>
  [[nodiscard]] bool pairs_with(NodeId id, NodeId x, Test test) const {
    return (input(id, 0) == x && test(input(id, 1))) || (input(id, 1) == x && test(input(id, 0)));
  }

  [[nodiscard]] bool is_cube(NodeId id, NodeId x) const {
    if (const auto* power = builder_.activation(id, Function::Pow)) {
      return power->first == 3 && input(id) == x;
    }
    return is_elementwise_product(id) && pairs_with(id, x, [&](NodeId other) {
             return is(other, Function::Square) && input(other) == x;
           });
  }

  /// sqrt(2 / pi) * (x + 0.044715 * x^3).
  [[nodiscard]] bool is_gelu_cubic(NodeId id, NodeId x) const {
    const auto sum = scaled_by(id, kTanhScale);
    const auto* add = sum ? builder_.operation<graph::Add>(*sum) : nullptr;
    return sum && add != nullptr && !add->subtract && pairs_with(*sum, x, [&](NodeId other) {
             const auto cube = scaled_by(other, kCubeScale);
             return cube && is_cube(*cube, x);
           });
  }

  [[nodiscard]] std::optional<Gate> gelu_gate(NodeId x, NodeId curve) const {
    if (is(curve, Function::Erf) && scaled_by(input(curve), kErfScale) == x) {
      return Gate{{Function::Gelu, true}, 0.5};
    }
    if (is(curve, Function::Tanh) && is_gelu_cubic(input(curve), x)) {
      return Gate{{Function::GeluTanh, true}, 0.5};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Gate> swish_gate(NodeId x, NodeId argument) const {
    const std::optional<Scaled> scaled = argument == x ? Scaled{x, 1, true} : as_scaled(argument);
    if (scaled && scaled->node == x && scaled->exact && scaled->factor > 0) {
      return Gate{{Function::Swish, false, static_cast<float>(scaled->factor)}, 1};
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Gate> gate_of(NodeId x, NodeId gate) const {
    if (is(gate, Function::Sigmoid)) {
      return swish_gate(x, input(gate));
    }
    if (const auto* hard = builder_.activation(gate, Function::HardSigmoid);
        hard != nullptr && input(gate) == x && hard->first > 0) {
      return Gate{{Function::HardSwish, false, hard->first, hard->second}, 1};
    }
    if (const auto* clip = builder_.activation(gate, Function::Clip);
        clip != nullptr && clip->first == 0 && clip->second == 6 && is_shift_by(input(gate), 3) &&
        input(input(gate)) == x) {
      return Gate{{Function::HardSwish, true, 1.0F / 6, 0.5F}, 1.0 / 6};
    }
    return is_shift_by(gate, 1) ? gelu_gate(x, input(gate)) : std::nullopt;
  }

  const Builder& builder_;
};

}  // namespace

std::uint32_t roundings_to_gelu_constant(double factor) {
  for (const double constant : {kErfScale, kTanhScale, kCubeScale}) {
    const double distance = std::abs(factor - constant) / constant;
    if (distance < 2e-5 && !rounds(factor, constant)) {
      return static_cast<std::uint32_t>(distance * 0x1p24) + 3;
    }
  }
  return 0;
}

NodeId recognise_gated(Builder& builder, NodeId last) {
  const Matcher matcher(builder);
  const std::optional<Scaled> outer = matcher.as_scaled(last);
  const NodeId product = outer ? outer->node : last;
  if (!matcher.is_elementwise_product(product)) {
    return last;
  }
  // The one constant factor stands on the product, on x or on the gate.
  struct Reading {
    NodeId x;
    NodeId gate;
    double factor;
  };
  std::vector<Reading> readings;
  for (std::size_t side = 0; side < 2; ++side) {
    const NodeId x = matcher.input(product, side);
    const NodeId gate = matcher.input(product, 1 - side);
    readings.push_back({x, gate, outer ? outer->factor : 1});
    if (const auto scaled = matcher.as_scaled(x); scaled && !outer) {
      readings.push_back({scaled->node, gate, scaled->factor});
    }
    if (const auto scaled = matcher.as_scaled(gate); scaled && !outer) {
      readings.push_back({x, scaled->node, scaled->factor});
    }
  }
  for (const Reading& reading : readings) {
    if (const auto activation = matcher.match(reading.x, reading.gate, reading.factor)) {
      return builder.emit(*activation, {reading.x}, builder.node(last).size);
    }
  }
  return last;
}

}  // namespace onnxverify::import
