#include "analysis/difference_pass.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/linearize.h"
#include "proof/team.h"

namespace onnxverify::analysis {
namespace {

using core::Layer;
using core::up;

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

Options in_real_arithmetic(Options options) {
  options.semantics = Semantics::Real;
  return options;
}

}  // namespace

double largest(std::span<const double> values) {
  double found = 0;
  for (const double value : values) {
    found = std::isnan(value) ? INFINITY : std::max(found, value);
  }
  return found;
}

DifferencePass::DifferencePass(const proof::Context& context, const core::Forward<double>& executed)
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

/// Leaves the neuron's bounds symmetric, and no wider than `size`.
void DifferencePass::limit(graph::NodeId node, std::uint32_t j, double size) const {
  const core::BoundArrays<double> bounds = crown_.forward().bounds(layer(node));
  const double kept = core::min(size, bounds[j].magnitude());
  bounds.set(j, {-kept, kept});
}

bool DifferencePass::step_to(graph::NodeId node) {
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

void DifferencePass::set_size(graph::NodeId noise, std::uint32_t j, double size) {
  crown_.forward().bounds(layer(noise)).set(j, {-size, size});
  crown_.forward().note_magnitude(size);
}

/// Bounds on the differences of one input of a layer of the model.
const double* DifferencePass::input_sizes(std::uint32_t index, std::uint32_t place) const {
  const core::Plan model = executed_.plan();
  return sizes(network_.layers[model.input_index(model.layer(index), place)].total).data();
}

bool DifferencePass::bound_statistic(std::uint32_t index, const Statistic& statistic) {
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

bool DifferencePass::bound_layer(std::uint32_t index, LayerBudget& report) {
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
double DifferencePass::width(std::uint32_t index, std::uint32_t j) const {
  return width_of(executed_.bounds(executed_.plan().layer(index))[j]);
}

std::vector<double> DifferencePass::remainder_of(std::uint32_t index) const {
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

void DifferencePass::set_noise(std::uint32_t index, LayerBudget& report) {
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

core::Backward<double>& DifferencePass::seed(graph::NodeId node, std::uint32_t first,
                                             std::uint32_t count, unsigned worker) {
  core::Backward<double>& pass = crown_.pass(worker);
  pass.begin(count, false);
  for (std::uint32_t lane = 0; lane < count; ++lane) {
    pass.add_term(layer(node), first + lane, lane, 1);
  }
  return pass;
}

/// A backward pass from each neuron of the latest layer, which calls `watch(pass, layer, worker)`
/// before each step. Past the deadline it does nothing, but for one tile of outputs.
template <class Watch>
void DifferencePass::tighten(graph::NodeId node, Watch watch) {
  const std::uint32_t start = layer_of_[node];
  const std::uint32_t size = layer(node).size;
  const std::uint32_t lanes = crown_.max_lanes();
  const auto bound_tile = [&](std::size_t tile, unsigned worker) {
    if (clock_.must_stop() && (tile > 0 || node != network_.graph.output)) {
      return;
    }
    const auto first = static_cast<std::uint32_t>(tile * lanes);
    const std::uint32_t count = std::min(lanes, size - first);
    core::Backward<double>& pass = seed(node, first, count, worker);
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

void DifferencePass::tighten(graph::NodeId node) {
  tighten(node, [](core::Backward<double>&, std::uint32_t, unsigned) {});
}

/// An output's bound is the sum of abs(coefficient) * noise, which gives each layer its share.
void DifferencePass::bound_outputs(std::span<LayerBudget> layers) {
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

void DifferencePass::charge(const core::Backward<double>& pass, graph::NodeId node,
                            const Linearized& made, LayerBudget& cost) const {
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

bool DifferencePass::run(std::span<LayerBudget> layers) {
  for (std::uint32_t index = 0; index < layers.size(); ++index) {
    if (!bound_layer(index, layers[index])) {
      return false;
    }
  }
  bound_outputs(layers);
  return true;
}

/// A backward pass through the layer's own nodes, which come after those of the layer before it.
std::vector<double> DifferencePass::linear_part(std::uint32_t index, const UseTerm& use) {
  const Layer& own = model().layer(index);
  std::vector<double> errors(own.size);
  std::set<std::uint32_t> inputs;
  for (std::uint32_t place = 0; place < own.input_count; ++place) {
    inputs.insert(model().input_index(own, place));
  }
  for (std::uint32_t first = 0; !inputs.empty() && first < own.size; first += crown_.max_lanes()) {
    const std::uint32_t count = std::min(crown_.max_lanes(), own.size - first);
    core::Backward<double>& pass = seed(linearized(index).linear, first, count, 0);
    for (std::uint32_t at = layer_of_[linearized(index).linear];
         at > layer_of_[linearized(index - 1).total]; --at) {
      pass.substitute(at);
    }
    for (const std::uint32_t input : inputs) {
      const core::Tile<double> tile = pass.tile(layer(linearized(input).total));
      core::for_each_bit(tile.active, 0, tile.size, [&](std::uint32_t neuron) {
        for (std::uint32_t lane = 0; lane < count; ++lane) {
          if (const double weight = tile.coefficients[std::size_t{neuron} * tile.lanes + lane]) {
            use(first + lane, input, neuron, weight);
          }
        }
      });
    }
    for (std::uint32_t lane = 0; lane < count; ++lane) {
      errors[first + lane] = -pass.lower_bound(lane);
    }
  }
  return errors;
}

}  // namespace onnxverify::analysis
