#include "analysis/budget.h"

#include <algorithm>
#include <cmath>

#include "analysis/linearize.h"
#include "proof/crown.h"
#include "proof/team.h"

namespace onnxverify::analysis {
namespace {

using core::Layer;
using core::Primitive;
using core::up;

/// Of the timeout. The passes through the difference network have the rest.
constexpr double kShareForValues = 0.4;

/// What rounding a real point to float32 can do to it. An input with one float32 value is exact.
std::vector<double> input_rounding(const core::Forward<double>& executed) {
  const Layer& input = executed.plan().layer(0);
  std::vector<double> rounding;
  for (std::uint32_t i = 0; i < input.size; ++i) {
    const Interval x = executed.bounds(input)[i];
    rounding.push_back(std::min(width_of(x), up(core::kUnit<float> * x.magnitude())));
  }
  return rounding;
}

double largest(std::span<const double> values) {
  double found = 0;
  for (const double value : values) {
    found = std::isnan(value) ? INFINITY : std::max(found, value);
  }
  return found;
}

/// Steps through a difference network, setting each noise from the differences before it.
///
/// The network is linear and every noise is symmetric, so the differences that it allows are
/// symmetric too, and a bound on one end of a neuron is a bound on its magnitude.
class DifferencePass {
 public:
  DifferencePass(const proof::Context& context, const core::Forward<double>& executed)
      : clock_(context),
        executed_(executed),
        network_(make_difference_network(executed, input_rounding(executed))),
        compiled_(network_.graph, plan::Layout::Host),
        options_(in_real_arithmetic(context.options())),
        context_(compiled_, options_),
        crown_(context_, context.threads()),
        layer_of_(network_.graph.nodes.size()) {
    for (std::uint32_t index = 0; index < plan().layer_count(); ++index) {
      layer_of_[compiled_.node(index)] = index;
    }
    crown_.forward().keep_relaxations(true);
    crown_.box().set(0, {0, 0});
  }

  /// Raises `layers` and `errors` to what this box needs. False if the bounds overflow.
  bool run(std::span<LayerBudget> layers, std::span<double> errors) {
    for (std::uint32_t index = 0; index < layers.size(); ++index) {
      if (!bound_layer(index, layers[index])) {
        return false;
      }
    }
    bound_outputs(layers);
    for (std::size_t j = 0; j < errors.size(); ++j) {
      errors[j] = std::max(errors[j], sizes(network_.graph.output)[j]);
    }
    return true;
  }

 private:
  static Options in_real_arithmetic(Options options) {
    options.semantics = Semantics::Real;
    return options;
  }

  [[nodiscard]] core::Plan plan() const { return compiled_.view(); }
  [[nodiscard]] const Layer& layer(graph::NodeId node) const {
    return plan().layer(layer_of_[node]);
  }
  [[nodiscard]] std::span<const double> sizes(graph::NodeId node) const {
    return {crown_.forward().bounds(layer(node)).upper, layer(node).size};
  }

  /// Leaves the neuron's bounds symmetric, and no wider than `size`.
  void limit(graph::NodeId node, std::uint32_t j, double size) const {
    const core::BoundArrays<double> bounds = crown_.forward().bounds(layer(node));
    const double kept = core::min(size, bounds[j].magnitude());
    bounds.set(j, {-kept, kept});
  }

  bool step_to(graph::NodeId node) {
    for (; next_ <= layer_of_[node]; ++next_) {
      if (crown_.forward().step(next_) != core::Fault::None) {
        return false;
      }
    }
    for (std::uint32_t j = 0; j < layer(node).size; ++j) {
      limit(node, j, INFINITY);
    }
    return true;
  }

  void set_size(graph::NodeId noise, std::uint32_t j, double size) {
    crown_.forward().bounds(layer(noise)).set(j, {-size, size});
    crown_.forward().note_magnitude(size);
  }

  /// Bounds on the differences of one input of a layer of the model.
  [[nodiscard]] const double* input_sizes(std::uint32_t index, std::uint32_t place) const {
    const core::Plan model = executed_.plan();
    return sizes(network_.layers[model.input_index(model.layer(index), place)].total).data();
  }

  bool bound_statistic(std::uint32_t index, const Statistic& statistic) {
    if (!step_to(statistic.linear)) {
      return false;
    }
    tighten(statistic.linear);
    if (!step_to(statistic.noise)) {
      return false;
    }
    const std::vector<double> noise = statistic.remainder(input_sizes(index, 0));
    for (std::uint32_t group = 0; group < noise.size(); ++group) {
      set_size(statistic.noise, group, noise[group]);
    }
    return step_to(statistic.total);
  }

  bool bound_layer(std::uint32_t index, LayerBudget& report) {
    const Linearized& made = network_.layers[index];
    if ((made.statistic && !bound_statistic(index, *made.statistic)) || !step_to(made.linear)) {
      return false;
    }
    if (made.rounding.empty()) {
      return true;
    }
    if (made.mixes) {
      tighten(made.linear);
    }
    if (!step_to(made.noise)) {
      return false;
    }
    set_noise(index, report);
    if (!step_to(made.total)) {
      return false;
    }
    for (std::uint32_t j = 0; j < layer(made.total).size; ++j) {
      limit(made.total, j, width(index, j));
    }
    report.error = std::max(report.error, largest(sizes(made.total)));
    return true;
  }

  /// The real and the executed value both lie in the bounds, so they are no farther apart.
  [[nodiscard]] double width(std::uint32_t index, std::uint32_t j) const {
    return width_of(executed_.bounds(executed_.plan().layer(index))[j]);
  }

  [[nodiscard]] std::vector<double> remainder_of(std::uint32_t index) const {
    const Linearized& made = network_.layers[index];
    std::vector<double> remainder(made.rounding.size());
    if (made.remainder) {
      const std::uint32_t last = executed_.plan().layer(index).input_count - 1;
      made.remainder({input_sizes(index, 0), input_sizes(index, last), sizes(made.linear).data(),
                      made.statistic ? sizes(made.statistic->total).data() : nullptr},
                     remainder);
    }
    return remainder;
  }

  void set_noise(std::uint32_t index, LayerBudget& report) {
    const Linearized& made = network_.layers[index];
    const std::span<const double> linear = sizes(made.linear);
    std::vector<double> shift = remainder_of(index);
    for (std::uint32_t j = 0; j < shift.size(); ++j) {
      // The second bound stands in for a first that is infinite or NaN.
      set_size(made.noise, j,
               core::min(up(made.rounding[j] + shift[j]), up(width(index, j) + linear[j])));
      shift[j] = up(shift[j] + linear[j]);
    }
    report.rounding = std::max(report.rounding, largest(made.rounding));
    report.input_shift = std::max(report.input_shift, largest(shift));
  }

  /// A backward pass from each neuron of the latest layer, which calls `watch(pass, layer, worker)`
  /// before each step. Past the deadline it does nothing, but for one tile of outputs.
  template <class Watch>
  void tighten(graph::NodeId node, Watch watch) {
    const std::uint32_t start = layer_of_[node];
    const std::uint32_t size = layer(node).size;
    const std::uint32_t lanes = crown_.max_lanes();
    const auto bound_tile = [&](std::size_t tile, unsigned worker) {
      if (clock_.must_stop() && (tile > 0 || node != network_.graph.output)) {
        return;
      }
      const auto first = static_cast<std::uint32_t>(tile * lanes);
      const std::uint32_t count = std::min(lanes, size - first);
      core::Backward<double>& pass = crown_.pass(worker);
      pass.begin(count, false);
      for (std::uint32_t lane = 0; lane < count; ++lane) {
        pass.add_term(layer(node), first + lane, lane, 1);
      }
      for (std::uint32_t index = start + 1; index-- > 0;) {
        watch(pass, index, worker);
        pass.substitute(index);
      }
      for (std::uint32_t lane = 0; lane < count; ++lane) {
        bounds_[first + lane] = -pass.lower_bound(lane);
      }
    };
    bounds_.assign(size, INFINITY);
    proof::parallel_for(crown_.threads_for(start, size), (size + lanes - 1) / lanes,
                        std::cref(bound_tile));
    for (std::uint32_t j = 0; j < size; ++j) {
      limit(node, j, bounds_[j]);
    }
  }

  void tighten(graph::NodeId node) {
    tighten(node, [](core::Backward<double>&, std::uint32_t, unsigned) {});
  }

  /// An output's bound is the sum of abs(coefficient) * noise, which gives each layer its share.
  void bound_outputs(std::span<LayerBudget> layers) {
    std::vector<std::uint32_t> owner(plan().layer_count(), core::kNoElement);
    for (std::uint32_t index = 0; index < layers.size(); ++index) {
      const Linearized& made = network_.layers[index];
      if (!made.rounding.empty()) {
        owner[layer_of_[made.noise]] = index;
      }
      if (made.statistic) {
        owner[layer_of_[made.statistic->noise]] = index;
      }
    }
    std::vector costs(crown_.threads(), std::vector<LayerBudget>(layers.size()));
    tighten(network_.graph.output,
            [&](const core::Backward<double>& pass, std::uint32_t index, unsigned worker) {
              if (owner[index] != core::kNoElement) {
                charge(pass, compiled_.node(index), network_.layers[owner[index]],
                       costs[worker][owner[index]]);
              }
            });
    for (const std::vector<LayerBudget>& of_worker : costs) {
      for (std::size_t index = 0; index < layers.size(); ++index) {
        layers[index].rounding_share += of_worker[index].rounding_share;
        layers[index].slope_share += of_worker[index].slope_share;
      }
    }
  }

  void charge(const core::Backward<double>& pass, graph::NodeId node, const Linearized& made,
              LayerBudget& cost) const {
    const core::Tile<double> tile = pass.tile(layer(node));
    const std::span<const double> noise = sizes(node);
    core::for_each_bit(tile.active, 0, tile.size, [&](std::uint32_t j) {
      double weight = 0;
      for (std::uint32_t lane = 0; lane < tile.lanes; ++lane) {
        weight += std::abs(tile.coefficients[std::size_t{j} * tile.lanes + lane]);
      }
      const double own = node == made.noise ? core::min(made.rounding[j], noise[j]) : 0;
      cost.rounding_share += weight * own;
      cost.slope_share += made.remainder ? weight * (noise[j] - own) : 0;
    });
  }

  const proof::Context& clock_;
  const core::Forward<double>& executed_;
  DifferenceNetwork network_;
  plan::CompiledPlan compiled_;
  Options options_;
  proof::Context context_;
  proof::Crown<double> crown_;
  /// By node of the difference network.
  std::vector<std::uint32_t> layer_of_;
  std::vector<double> bounds_;
  std::uint32_t next_ = 0;
};

std::string primitive_of(const graph::Graph& graph, const plan::CompiledPlan& compiled,
                         std::uint32_t index) {
  const Layer& layer = compiled.view().layer(index);
  if (layer.primitive == Primitive::ScaleShift) {
    return "ScaleShift";
  }
  // A Linear layer's node is the last of the scales and shifts that follow it.
  const graph::Node* node = &graph.nodes[compiled.node(index)];
  while (std::holds_alternative<graph::Scale>(node->operation) ||
         std::holds_alternative<graph::Shift>(node->operation)) {
    node = &graph.nodes[node->inputs[0]];
  }
  return std::string(graph::primitive_name(node->operation));
}

/// Names the layers, turns their costs into shares, and drops those that only move values.
void present(const graph::Graph& graph, const plan::CompiledPlan& compiled,
             std::vector<LayerBudget>& layers) {
  double total = 0;
  for (const LayerBudget& layer : layers) {
    total += layer.rounding_share + layer.slope_share;
  }
  for (std::uint32_t index = 0; index < layers.size(); ++index) {
    layers[index].name = index == 0 ? "input" : compiled.name(index);
    layers[index].primitive = primitive_of(graph, compiled, index);
    layers[index].rounding_share /= total > 0 ? total : 1;
    layers[index].slope_share /= total > 0 ? total : 1;
  }
  std::erase_if(layers, [](const LayerBudget& layer) {
    return layer.primitive == "Gather" || layer.primitive == "Concat";
  });
}

/// CROWN in double, leaving each Softmax as its interval step made it. A normalization's Jacobian
/// depends on its outputs, so those are tightened even where no relaxation has needed it.
bool bound_values(proof::Crown<double>& crown, const spec::Case& which) {
  const core::Plan plan = crown.forward().plan();
  crown.set_box(which);
  const bool has_bounds = crown.propagate([&](std::uint32_t index) {
    if (plan.layer(index).primitive != Primitive::Softmax) {
      crown.refine(index);
    }
  });
  for (std::uint32_t index = 0; has_bounds && index < plan.layer_count(); ++index) {
    const Layer& layer = plan.layer(index);
    if (layer.primitive == Primitive::Normalize && !layer.has(Layer::kRefined)) {
      crown.refine(index);
    }
  }
  return has_bounds;
}

double largest_output(proof::Crown<double>& crown) {
  crown.refine_outputs();
  const Layer& output = crown.forward().plan().output();
  double found = 0;
  for (std::uint32_t j = 0; j < output.size; ++j) {
    found = std::max(found, crown.forward().bounds(output)[j].magnitude());
  }
  return found;
}

}  // namespace

Budget find_budget(const graph::Graph& graph, const plan::CompiledPlan& compiled,
                   std::span<const spec::Case> cases, Options options) {
  options.semantics = Semantics::Float32;
  Options hurried = options;
  hurried.timeout_seconds *= cases.size() == 1 ? kShareForValues : 1;
  const proof::Context context(compiled, options);
  const proof::Context for_values(compiled, hurried);
  proof::Crown<double> crown(for_values, context.threads());
  const std::uint32_t outputs = compiled.view().output().size;
  const auto no_bound = [&](std::string reason) {
    return Budget{std::move(reason), std::vector<double>(outputs, INFINITY), INFINITY, {}, {}};
  };

  Budget budget;
  budget.error.assign(outputs, 0);
  budget.layers.resize(compiled.view().layer_count());
  bool was_hurried = false;
  for (const spec::Case& which : cases) {
    if (&which != cases.data() && context.must_stop()) {
      return no_bound(context.interrupted() ? "interrupted" : "out of time");
    }
    if (!bound_values(crown, which)) {
      return no_bound((for_values.must_stop() ? "out of time; " : "") +
                      context.describe(crown.fault(), crown.fault_layer()));
    }
    was_hurried = for_values.must_stop();
    if (!DifferencePass(context, crown.forward()).run(budget.layers, budget.error)) {
      return no_bound("the bound on the error overflows");
    }
    budget.largest_output = std::max(budget.largest_output, largest_output(crown));
  }
  if (was_hurried || context.must_stop()) {
    budget.warnings.emplace_back(
        "time ran short: the budget holds, but is looser than it could be");
  }
  present(graph, compiled, budget.layers);
  return budget;
}

}  // namespace onnxverify::analysis
