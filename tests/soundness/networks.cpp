#include "soundness/networks.h"

#include <algorithm>
#include <numeric>

namespace onnxverify::soundness {

using graph::NodeId;

namespace {

using core::Function;

float to_float(long double x) {
  return std::isnan(x) ? 0 : static_cast<float>(std::clamp(x, -3.4e38L, 3.4e38L));
}

class Builder {
 public:
  Builder(const Recipe& recipe, Random& random)
      : recipe_(recipe), random_(random), network_(box()) {}

  Network build() {
    for (std::uint32_t steps = random_.from(1, recipe_.most_steps); steps > 0; --steps) {
      if (recipe_.affine || random_.below(5) < 3) {
        affine_step();
      } else {
        curved_step();
      }
    }
    return network_;
  }

 private:
  double magnitude() {
    if (recipe_.magnitudes == Magnitudes::Ordinary || random_.one_in(3)) {
      return random_.power(-2, 2);
    }
    if (recipe_.magnitudes == Magnitudes::Uneven) {
      return random_.power(-24, 24);
    }
    const double centre = random_.pick({-138.0, -120.0, -64.0, -30.0, 30.0, 60.0, 116.0});
    return random_.power(centre - 12, centre + 12);
  }

  /// Of one sign or both, of like sizes or unlike, and with zeros or without.
  std::vector<float> numbers(std::size_t count, double scale) {
    const bool signs = !random_.one_in(3);
    const bool zeros = random_.one_in(4);
    const bool uneven = recipe_.magnitudes != Magnitudes::Ordinary && random_.one_in(3);
    std::vector<float> values(count);
    for (float& value : values) {
      const double size = uneven ? random_.power(-26, 0) : random_.between(0.1, 1);
      value =
          zeros && random_.one_in(2) ? 0 : to_float(size * scale * (signs ? random_.sign() : 1));
    }
    return values;
  }

  Network box() {
    const std::uint32_t size = recipe_.size != 0
                                   ? recipe_.size
                                   : random_.pick({1U, 2U, 3U, 4U, 6U, 8U, 12U, 18U, 36U, 80U});
    const double scale = magnitude();
    const double width = random_.pick({0.0, 0.0, 0x1p-22, 0x1p-12, 0.01, 0.1, 0.3, 1.0}) * scale;
    std::vector<float> lower = numbers(size, scale);
    std::vector<float> upper = lower;
    for (std::uint32_t i = 0; i < size; ++i) {
      const double radius = random_.one_in(6) ? 0 : width * random_.between(0, 1);
      lower[i] = to_float(lower[i] - radius);
      upper[i] = to_float(upper[i] + radius);
    }
    return {lower, upper};
  }

  [[nodiscard]] NodeId last() const { return network_.last(); }
  [[nodiscard]] std::uint32_t size() const { return network_.size(last()); }
  NodeId earlier() { return random_.below(last() + 1); }

  std::uint32_t divisor(std::uint32_t of) {
    std::uint32_t guess = random_.from(1, of);
    while (of % guess != 0) {
      guess += random_.one_in(2) ? 1 : -1;
    }
    return guess;
  }

  /// What the last node is somewhere in the box.
  reference::Tensor typical() { return reference::run(network_.graph, network_.sample(random_)); }

  /// A permutation as far as it goes, or with repeats and padding.
  std::vector<std::uint32_t> index_map(std::uint32_t from, std::uint32_t count, bool pads) {
    std::vector<std::uint32_t> order(from);
    std::iota(order.begin(), order.end(), 0);
    random_.shuffle(order);
    const bool repeats = random_.one_in(3);
    std::vector<std::uint32_t> index(count);
    for (std::uint32_t j = 0; j < count; ++j) {
      index[j] = repeats ? random_.below(from) : order[j % from];
      index[j] = pads && repeats && random_.one_in(5) ? graph::kNoElement : index[j];
    }
    return index;
  }

  NodeId dense(NodeId input, std::uint32_t outputs) {
    const std::uint32_t inputs = network_.size(input);
    return network_.dense(input, weights(inputs * outputs, inputs));
  }

  /// A node of this size, made from `node`.
  NodeId fit(NodeId node, std::uint32_t count) {
    if (random_.one_in(3)) {
      return dense(node, count);
    }
    return network_.size(node) == count
               ? node
               : network_.add(graph::Gather{index_map(network_.size(node), count, true)}, {node},
                              count);
  }

  std::vector<float> weights(std::size_t count, std::uint32_t terms) {
    if (!random_.one_in(6)) {
      return numbers(count, magnitude() / std::sqrt(terms));
    }
    std::vector<float> whole(count);
    const std::uint32_t reach = random_.pick({1U, 3U, 127U});
    for (float& weight : whole) {
      weight = static_cast<float>(random_.below(2 * reach + 1)) - static_cast<float>(reach);
    }
    return whole;
  }

  core::Axis axis(std::uint32_t input) {
    core::Axis axis = {
        input, 1, random_.from(1, 3), random_.from(1, 3), random_.from(1, 2), random_.below(3)};
    const std::uint32_t span = (axis.taps - 1) * axis.dilation + 1;
    const std::uint32_t padded = input + axis.padding + random_.below(2);
    axis.output = (std::max(padded, span) - span) / axis.stride + 1;
    return axis;
  }

  void convolution() {
    core::Geometry g;
    g.input_channels = divisor(size());
    g.x = axis(divisor(size() / g.input_channels));
    g.y = axis(divisor(size() / g.input_channels / g.x.input));
    g.images = size() / g.input_channels / g.x.input / g.y.input;
    g.groups = random_.one_in(2) ? 1 : divisor(g.input_channels);
    g.output_channels = g.groups * random_.pick({1U, 1U, 2U, 3U, 9U});
    const std::uint32_t outputs = g.images * g.y.output * g.x.output * g.output_channels;
    if (outputs <= 150) {
      const auto values =
          std::make_shared<std::vector<float>>(weights(g.terms() * g.output_channels, g.terms()));
      const NodeId input = last();
      const NodeId first = network_.add(graph::Linear{g, values}, {input}, outputs);
      if (random_.one_in(8)) {
        const NodeId again = fit(earlier(), network_.size(input));
        network_.add(graph::Linear{g, values}, {again}, outputs);
        scale();
        network_.add(graph::Add{}, {first, last()}, outputs);
      }
    }
  }

  graph::Coefficients coefficients(const std::vector<float>& values) {
    graph::Coefficients made = {{values.begin(), values.end()}, random_.pick({0U, 0U, 1U, 4U})};
    for (double& value : made.values) {
      value *= made.roundings == 0 ? 1 : 1 - random_.between(0, 0x1p-20);
    }
    return made;
  }

  void scale() {
    const std::uint32_t period = random_.one_in(2) ? 1 : divisor(size());
    network_.then(graph::Scale{coefficients(numbers(period, magnitude()))});
  }

  /// A shift of any size, or one that cancels what is there.
  void shift() {
    const std::uint32_t period = divisor(size());
    std::vector<float> terms = numbers(period, magnitude() * random_.pick({1, 1, 1, 100}));
    if (random_.one_in(3)) {
      terms.clear();
      std::ranges::transform(typical(), std::back_inserter(terms),
                             [](long double x) { return to_float(-x); });
    }
    network_.then(graph::Shift{coefficients(terms)});
  }

  void constant(std::uint32_t count) {
    const double scale = magnitude();
    graph::Constant made = {numbers(count, scale), {}};
    if (random_.one_in(2)) {
      made.radius = numbers(count, scale * random_.power(-24, 0));
      std::ranges::for_each(made.radius, [](float& radius) { radius = std::abs(radius); });
    }
    network_.add(made, {}, count);
  }

  /// A second operand: a constant, or a branch from anywhere before.
  NodeId partner(std::uint32_t count) {
    if (random_.one_in(8)) {
      constant(count);
      return last();
    }
    const NodeId branch = fit(earlier(), count);
    if (branch == last() && random_.one_in(3)) {
      random_.one_in(2) ? scale() : shift();
      return last();
    }
    return branch;
  }

  void add() {
    std::vector<NodeId> inputs = {last()};
    inputs.push_back(partner(size()));
    random_.shuffle(inputs);
    network_.add(graph::Add{random_.one_in(3)}, inputs, network_.size(inputs[0]));
  }

  void concat() {
    std::vector<NodeId> inputs = {last()};
    std::uint32_t total = size();
    for (std::uint32_t more = random_.from(1, 2); more > 0 && total < 100; --more) {
      inputs.push_back(earlier());
      total += network_.size(inputs.back());
    }
    random_.shuffle(inputs);
    network_.add(graph::Concat{}, inputs, total);
  }

  template <class Reduction>
  void reduce() {
    const std::uint32_t width = random_.pick({1U, 2U, 2U, 3U, 4U, 9U, 40U});
    const std::uint32_t count = random_.from(1, 6);
    std::vector<std::uint32_t> index = index_map(size(), width * count, true);
    for (std::uint32_t j = 0; std::is_same_v<Reduction, graph::Max> && j < count; ++j) {
      index[j * width + random_.below(width)] = random_.below(size());
    }
    network_.add(Reduction{width, index}, {last()}, count);
  }

  void affine_step() {
    const std::uint32_t count = random_.pick({1U, 2U, 3U, 4U, 4U, 6U, 6U, 8U, 12U, 20U, 70U});
    // clang-format off
    switch (random_.below(14)) {
      case 0: case 1: case 2: dense(last(), count); break;
      case 3: case 4: convolution(); break;
      case 5: case 6: scale(); break;
      case 7: case 8: shift(); break;
      case 9: case 10: add(); break;
      case 11: concat(); break;
      case 12: reduce<graph::Sum>(); break;
      default: network_.add(graph::Gather{index_map(size(), count, true)}, {last()}, count);
    }
    // clang-format on
  }

  void activation() {
    core::Activation made;
    made.function = static_cast<Function>(random_.below(static_cast<int>(Function::Count)));
    made.first = random_.pick({0.2F, 1.0F, 1.702F, 3.0F});
    made.second = random_.pick({0.5F, 1.0F, 6.0F});
    if (made.function == Function::Round || made.function == Function::LooseRound) {
      made.first = -4;
      made.second = 7;
    }
    if (made.function >= Function::Log && made.function <= Function::Pow && !random_.one_in(4)) {
      network_.then(core::Activation{Function::Abs});
      network_.then(graph::Shift{{{0.25}}});
    }
    network_.then(made);
  }

  void product() {
    core::ProductShape shape = {size(), 1, 1, 1};
    if (random_.one_in(2)) {
      shape.depth = divisor(size());
      shape.rows = divisor(size() / shape.depth);
      shape.batch = size() / shape.depth / shape.rows;
      shape.columns = size() < 4 && random_.one_in(3) ? 70 : random_.from(1, 3);
    }
    multiply(shape);
  }

  void multiply(const core::ProductShape& shape) {
    const NodeId first = last();
    const NodeId second = partner(shape.batch * shape.depth * shape.columns);
    network_.add(graph::Product{shape, random_.below(2)}, {first, second},
                 shape.batch * shape.rows * shape.columns);
  }

  void softmax() {
    graph::Softmax made;
    made.width = divisor(size());
    made.logarithm = random_.one_in(4);
    made.guards_empty_rows = !made.logarithm && random_.one_in(2);
    made.spelled_out = random_.one_in(4);
    const std::uint32_t rows = size() / made.width;
    const double penalty = random_.pick({-HUGE_VAL, -HUGE_VAL, -3.0, -100.0, -1e4, -1e9, 7.1,
                                         -3.4028234663852886e38, -6.8e38, -3.5e30});
    const bool replaces = penalty > -3.5e38 && random_.one_in(3);
    made.mask.resize(random_.one_in(2) ? 0 : made.width * divisor(rows));
    for (graph::MaskEntry& entry : made.mask) {
      entry = random_.one_in(3) ? graph::MaskEntry{penalty, replaces} : graph::MaskEntry{};
    }
    network_.then(made);
    if (random_.one_in(2)) {
      multiply({1, rows, made.width, random_.from(1, 3)});
    }
  }

  void normalize() {
    const std::uint32_t width = random_.one_in(2) ? size() : divisor(size());
    const bool centers = !random_.one_in(3);
    network_.then(
        graph::Normalize{width, centers, random_.pick({0.0F, 1e-12F, 1e-5F, 1e-5F, 1.0F})});
  }

  void arg_max() {
    const std::vector<float> labels = numbers(divisor(size()), 10);
    network_.add(graph::ArgMax{labels}, {last()}, size() / labels.size());
  }

  void curved_step() {
    // clang-format off
    switch (random_.below(16)) {
      case 0: case 1: case 2: case 3: network_.then(core::Activation{}); break;
      case 4: case 5: case 6: activation(); break;
      case 7: case 8: product(); break;
      case 9: case 10: softmax(); break;
      case 11: case 12: normalize(); break;
      case 13: case 14: reduce<graph::Max>(); break;
      default: arg_max();
    }
    // clang-format on
  }

  const Recipe& recipe_;
  Random& random_;
  Network network_;
};

}  // namespace

Network::Network(std::vector<float> box_lower, std::vector<float> box_upper)
    : lower(std::move(box_lower)), upper(std::move(box_upper)) {
  add(graph::Input{}, {}, lower.size());
}

NodeId Network::add(graph::Operation operation, std::vector<NodeId> inputs, std::size_t size) {
  const std::string name = std::to_string(graph.nodes.size());
  return graph.output = graph.add(std::move(operation), std::move(inputs), size, name);
}

NodeId Network::then(graph::Operation operation) {
  return add(std::move(operation), {last()}, size(last()));
}

NodeId Network::dense(NodeId input, std::vector<float> weights) {
  core::Geometry geometry;
  geometry.input_channels = size(input);
  geometry.output_channels = static_cast<std::uint32_t>(weights.size() / size(input));
  return add(graph::Linear{geometry, std::make_shared<std::vector<float>>(std::move(weights))},
             {input}, geometry.output_channels);
}

NodeId Network::slice(NodeId input, std::uint32_t first, std::uint32_t count) {
  std::vector<std::uint32_t> index(count);
  std::iota(index.begin(), index.end(), first);
  return add(graph::Gather{index}, {input}, count);
}

reference::Tensor Network::sample(Random& random) const {
  const std::uint32_t kind = random.below(6);
  reference::Tensor point;
  for (std::size_t i = 0; i < lower.size(); ++i) {
    const float corner = kind == 0 || (kind > 1 && random.one_in(2)) ? lower[i] : upper[i];
    const auto inside = static_cast<float>(random.between(lower[i], upper[i]));
    point.push_back(kind < 4 ? corner : std::clamp(inside, lower[i], upper[i]));
  }
  return point;
}

std::string Network::describe() const {
  std::string text;
  for (const graph::Node& node : graph.nodes) {
    text += node.name + " = " + std::string(graph::primitive_name(node.operation)) + "[" +
            std::to_string(node.size) + "]";
    for (const NodeId input : node.inputs) {
      text += " " + std::to_string(input);
    }
    text += "\n";
  }
  return text;
}

Network random_network(const Recipe& recipe, Random& random) {
  return Builder(recipe, random).build();
}

spec::Query box_of(const Network& network) {
  spec::Case box{{}, {}, {spec::Clause()}};
  for (std::size_t i = 0; i < network.lower.size(); ++i) {
    box.lower.push_back({network.lower[i], network.lower[i]});
    box.upper.push_back({network.upper[i], network.upper[i]});
  }
  return {{}, {box}, false};
}

}  // namespace onnxverify::soundness
