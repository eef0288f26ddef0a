#include "support/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>
#include <stdexcept>

namespace onnxverify::reference {
namespace {

using Real = long double;
using core::Function;
using graph::kNoElement;

constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

Real clip(Real x, Real lower, Real upper) {
  return std::min(std::max(x, lower), upper);
}

Real sigmoid(Real x) {
  return 1 / (1 + std::exp(-x));
}

/// The input coordinate that a tap reads, or -1 in the padding.
std::int64_t tap_position(const core::Axis& axis, std::int64_t output, std::int64_t tap) {
  const std::int64_t position = output * axis.stride + tap * axis.dilation - axis.padding;
  return position >= 0 && position < axis.input ? position : -1;
}

void softmax_row(const graph::Softmax& softmax, std::span<Real> row) {
  const Real top = std::ranges::max(row);
  if (top == -kInfinity && softmax.guards_empty_rows) {
    std::ranges::fill(row, 0);
    return;
  }
  Real total = 0;
  for (const Real score : row) {
    total += std::exp(score - top);
  }
  for (Real& score : row) {
    score = softmax.logarithm ? score - top - std::log(total) : std::exp(score - top) / total;
  }
}

void normalize_row(const graph::Normalize& normalize, std::span<Real> row) {
  // Measured from the first element, the mean rounds in proportion to the spread.
  const Real origin = normalize.centers ? row.front() : 0;
  Real total = 0;
  for (Real& x : row) {
    x -= origin;
    total += x;
  }
  const Real mean = normalize.centers ? total / normalize.width : 0;
  Real squares = 0;
  for (const Real x : row) {
    squares += (x - mean) * (x - mean);
  }
  for (Real& x : row) {
    x = (x - mean) / std::sqrt(squares / normalize.width + normalize.epsilon);
  }
}

/// Computes one node from the values of those before it.
struct Step {
  const graph::Node& node;
  const std::vector<Tensor>& values;
  const Tensor& model_input;

  [[nodiscard]] const Tensor& input(std::size_t i = 0) const {
    return values.at(node.inputs.at(i));
  }

  template <class Element>
  [[nodiscard]] Tensor each(Element element) const {
    Tensor y(node.size);
    for (std::size_t j = 0; j < y.size(); ++j) {
      y[j] = element(j);
    }
    return y;
  }

  /// Folds each group of a Sum or Max.
  template <class Reduction, class Combine>
  [[nodiscard]] Tensor reduce(const Reduction& reduction, Real start, Combine combine) const {
    return each([&](std::size_t j) {
      Real result = start;
      for (std::size_t k = 0; k < reduction.width; ++k) {
        const std::uint32_t source = reduction.index.at(j * reduction.width + k);
        result = source == kNoElement ? result : combine(result, input().at(source));
      }
      return result;
    });
  }

  Tensor operator()(const graph::Input& /*input*/) const { return model_input; }

  Tensor operator()(const graph::Constant& constant) const {
    return {constant.values.begin(), constant.values.end()};
  }

  Tensor operator()(const graph::Linear& linear) const {
    const core::Geometry& g = linear.geometry;
    const Tensor& x = input();
    return each([&](std::size_t j) {
      const std::int64_t output = j % g.output_channels;
      const std::int64_t position = j / g.output_channels;
      const std::int64_t image = position / g.x.output / g.y.output;
      Real sum = 0;
      for (std::int64_t tap = 0; tap < g.taps(); ++tap) {
        const auto row = tap_position(g.y, position / g.x.output % g.y.output, tap / g.x.taps);
        const auto column = tap_position(g.x, position % g.x.output, tap % g.x.taps);
        const std::int64_t pixel = (image * g.y.input + row) * g.x.input + column;
        const std::int64_t first =
            pixel * g.input_channels + output / g.group_outputs() * g.group_inputs();
        for (std::int64_t i = 0; row >= 0 && column >= 0 && i < g.group_inputs(); ++i) {
          sum += x.at(first + i) *
                 linear.weights->at((tap * g.group_inputs() + i) * g.output_channels + output);
        }
      }
      return sum;
    });
  }

  Tensor operator()(const graph::Scale& scale) const {
    const std::vector<double>& factors = scale.factors.values;
    return each([&](std::size_t j) { return input().at(j) * factors[j % factors.size()]; });
  }

  Tensor operator()(const graph::Shift& shift) const {
    const std::vector<double>& terms = shift.terms.values;
    return each([&](std::size_t j) { return input().at(j) + terms[j % terms.size()]; });
  }

  Tensor operator()(const graph::Add& add) const {
    const Real sign = add.subtract ? -1 : 1;
    return each([&](std::size_t j) { return input(0).at(j) + sign * input(1).at(j); });
  }

  Tensor operator()(const graph::Concat& /*concat*/) const {
    Tensor y;
    for (const graph::NodeId part : node.inputs) {
      y.insert(y.end(), values.at(part).begin(), values.at(part).end());
    }
    return y;
  }

  Tensor operator()(const graph::Gather& gather) const {
    return each([&](std::size_t j) {
      return gather.index.at(j) == kNoElement ? 0 : input().at(gather.index[j]);
    });
  }

  Tensor operator()(const graph::Sum& sum) const { return reduce(sum, 0, std::plus<>()); }

  Tensor operator()(const graph::Max& max) const {
    return reduce(max, -kInfinity, [](Real a, Real b) { return std::max(a, b); });
  }

  Tensor operator()(const graph::ArgMax& arg_max) const {
    const std::size_t width = arg_max.labels.size();
    return each([&](std::size_t j) {
      const auto row = std::span(input()).subspan(j * width, width);
      return arg_max.labels.at(std::ranges::max_element(row) - row.begin());
    });
  }

  Tensor operator()(const core::Activation& activation) const {
    return each([&](std::size_t j) { return activate(activation, input().at(j)); });
  }

  Tensor operator()(const graph::Product& product) const {
    const core::ProductShape& s = product.shape;
    return each([&](std::size_t j) {
      const std::size_t row = j / s.columns;
      Real sum = 0;
      for (std::size_t k = 0; k < s.depth; ++k) {
        sum += input(0).at(row * s.depth + k) *
               input(1).at((row / s.rows * s.depth + k) * s.columns + j % s.columns);
      }
      return sum;
    });
  }

  Tensor operator()(const graph::Softmax& softmax) const {
    Tensor y = input();
    for (std::size_t j = 0; j < y.size() && !softmax.mask.empty(); ++j) {
      const graph::MaskEntry& entry = softmax.mask[j % softmax.mask.size()];
      y[j] = entry.offset + (entry.replaces ? 0 : y[j]);
    }
    for (std::size_t start = 0; start < y.size(); start += softmax.width) {
      softmax_row(softmax, std::span(y).subspan(start, softmax.width));
    }
    return y;
  }

  Tensor operator()(const graph::Normalize& normalize) const {
    Tensor y = input();
    for (std::size_t start = 0; start < y.size(); start += normalize.width) {
      normalize_row(normalize, std::span(y).subspan(start, normalize.width));
    }
    return y;
  }
};

}  // namespace

long double activate(const core::Activation& activation, long double x) {
  const Real a = activation.first;
  const Real b = activation.second;
  switch (activation.function) {
    case Function::Relu:
      return std::max<Real>(x, 0);
    case Function::LeakyRelu:
      return x < 0 ? a * x : x;
    case Function::Clip:
      return clip(x, a, b);
    case Function::Abs:
      return std::abs(x);
    case Function::Sign:
      return x == 0 ? 0 : std::copysign(Real{1}, x);
    case Function::Step:
      return x > 0 ? 1 : 0;
    case Function::Floor:
      return std::floor(x);
    case Function::Round:
    case Function::LooseRound:
      return clip(std::nearbyint(x), a, b);
    case Function::Sigmoid:
      return sigmoid(x);
    case Function::Tanh:
      return std::tanh(x);
    case Function::Exp:
      return std::exp(x);
    case Function::Log:
      return std::log(x);
    case Function::Sqrt:
      return std::sqrt(x);
    case Function::Reciprocal:
      return 1 / x;
    case Function::Square:
      return x * x;
    case Function::Pow:
      return std::pow(x, a);
    case Function::Erf:
      return std::erf(x);
    case Function::Gelu:
      return x * std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2;
    case Function::GeluTanh:  // (1 + tanh(t)) / 2 is sigmoid(2 t), which does not cancel.
      return x * sigmoid(2 * std::sqrt(2 / std::numbers::pi_v<Real>) * (x + 0.044715L * x * x * x));
    case Function::Elu:
      return b * (x < 0 ? a * std::expm1(x) : x);
    case Function::Softplus:
      return std::max<Real>(x, 0) + std::log1p(std::exp(-std::abs(x)));
    case Function::Swish:
      return x * sigmoid(a * x);
    case Function::HardSigmoid:
      return clip(a * x + b, 0, 1);
    case Function::HardSwish:
      return x * clip(a * x + b, 0, 1);
    case Function::Sin:
      return std::sin(x);
    case Function::Cos:
      return std::cos(x);
    case Function::Count:
      break;
  }
  throw std::logic_error("not an activation");
}

std::vector<Tensor> run_nodes(const graph::Graph& graph, const Tensor& input) {
  std::vector<Tensor> values;
  values.reserve(graph.nodes.size());
  for (const graph::Node& node : graph.nodes) {
    values.push_back(std::visit(Step{node, values, input}, node.operation));
    if (values.back().size() != node.size) {
      throw std::logic_error("node `" + node.name + "` does not have the size that it states");
    }
  }
  return values;
}

Tensor run(const graph::Graph& graph, const Tensor& input) {
  return run_nodes(graph, input)[graph.output];
}

}  // namespace onnxverify::reference
