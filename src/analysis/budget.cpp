#include "analysis/budget.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/difference_pass.h"
#include "analysis/ellipsoid.h"
#include "sdp/second_order.h"

namespace onnxverify::analysis {
namespace {

using core::Layer;
using core::Primitive;

/// Of the timeout. The passes through the difference network have the rest.
constexpr double kShareForValues = 0.4;
constexpr double kShareForEllipsoids = 0.6;
/// An uncertain gain costs a budget more than it costs the values.
constexpr double kLostGain = 1.125;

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
void bound_values(proof::Crown<double>& crown, const spec::Case& which) {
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
}

/// The same to second order.
struct SharperValues {
  SharperValues(const proof::Context& context, const spec::Case& which)
      : crown(context, context.threads()), second_order(crown) {
    crown.set_box(which);
    has_bounds = second_order.propagate();
  }

  proof::Crown<double> crown;
  sdp::SecondOrder second_order;
  bool has_bounds = false;
};

/// Layers as DifferencePass::run gives them, and the rest of a Budget, for one box.
struct BoxBudget {
  std::vector<LayerBudget> layers;
  std::vector<double> errors;
  double largest_output = 0;
};

/// Otherwise an ellipsoid has little to gain.
bool slopes_cost_most(std::span<const LayerBudget> layers) {
  double lead = 0;
  for (const LayerBudget& layer : layers) {
    lead += layer.slope_share - layer.rounding_share;
  }
  return lead > 0;
}

/// What the slopes cost is then whatever the roundings leave, shared out by their leverage.
void share_out_slopes(std::span<const Stage> stages, std::span<const Leverage> leverage,
                      BoxBudget& budget) {
  double left = std::accumulate(budget.errors.begin(), budget.errors.end(), 0.0);
  for (LayerBudget& layer : budget.layers) {
    left -= layer.rounding_share;
    layer.slope_share = 0;
  }
  double total = 0;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    for (std::size_t g = 0; g < stages[s].doubt.size(); ++g) {
      const double cost =
          stages[s].doubt[g] * leverage[s].source_length[g] * leverage[s].of_remainder[g];
      budget.layers[stages[s].layer].slope_share += cost;
      total += cost;
    }
  }
  for (LayerBudget& layer : budget.layers) {
    layer.slope_share *= total > 0 ? std::max(left, 0.0) / total : 0;
  }
}

void tighten_by_ellipsoid(const proof::Context& context, std::span<const Stage> stages,
                          BoxBudget& budget) {
  if (!fits_an_ellipsoid(stages)) {
    return;
  }
  const std::vector<Leverage> leverage = find_leverage(stages);
  const std::vector<std::vector<double>> bounds = bound_by_ellipsoid(context, stages, leverage);
  for (std::size_t s = 0; s < bounds.size(); ++s) {
    if (s + 1 == stages.size() || stages[s + 1].layer != stages[s].layer) {
      LayerBudget& layer = budget.layers[stages[s].layer];
      layer.error = std::min(layer.error, largest(bounds[s]));
      layer.input_shift = std::min(layer.input_shift, core::up(layer.error + layer.rounding));
    }
  }
  if (bounds.size() == stages.size() && largest(bounds.back()) < largest(budget.errors)) {
    std::ranges::transform(bounds.back(), budget.errors, budget.errors.begin(), core::min<double>);
    share_out_slopes(stages, leverage, budget);
  }
}

/// `crown` has bounded the values, with the help of `second_order` if that is given. Empty if the
/// differences overflow.
std::optional<BoxBudget> bound_differences(const proof::Context& context,
                                           proof::Crown<double>& crown,
                                           sdp::SecondOrder* second_order) {
  const core::Plan plan = context.plan();
  BoxBudget budget = {std::vector<LayerBudget>(plan.layer_count()), {}};
  DifferencePass boxes(context, crown.forward());
  if (!boxes.run(budget.layers)) {
    return std::nullopt;
  }
  std::ranges::copy(boxes.sizes_of(plan.output_index()), std::back_inserter(budget.errors));
  // A region of many boxes must not spend on the first ones the time that the last ones need.
  const bool has_time = context.seconds() < kShareForEllipsoids * context.options().timeout_seconds;
  if (has_time && slopes_cost_most(budget.layers) && may_fit_an_ellipsoid(plan)) {
    const sdp::Symbols none;
    tighten_by_ellipsoid(
        context, make_stages(boxes, second_order != nullptr ? second_order->symbols() : none),
        budget);
  }
  second_order != nullptr ? second_order->refine_outputs() : crown.refine_outputs();
  for (std::uint32_t j = 0; j < plan.output().size; ++j) {
    budget.largest_output =
        std::max(budget.largest_output, crown.forward().bounds(plan.output())[j].magnitude());
  }
  return budget;
}

void include(const BoxBudget& box, Budget& budget) {
  std::ranges::transform(box.errors, budget.error, budget.error.begin(), core::max<double>);
  budget.largest_output = std::max(budget.largest_output, box.largest_output);
  for (std::size_t index = 0; index < box.layers.size(); ++index) {
    LayerBudget& layer = budget.layers[index];
    layer.rounding = std::max(layer.rounding, box.layers[index].rounding);
    layer.input_shift = std::max(layer.input_shift, box.layers[index].input_shift);
    layer.error = std::max(layer.error, box.layers[index].error);
    layer.rounding_share += box.layers[index].rounding_share;
    layer.slope_share += box.layers[index].slope_share;
  }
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
    bound_values(crown, which);
    std::optional<SharperValues> sharper;
    if (sdp::lost_track_of_a_gain(crown, kLostGain) && sdp::is_small_enough(crown) &&
        !for_values.must_stop()) {
      // A pass that runs out of time may be looser than the one before it.
      if (!sharper.emplace(for_values, which).has_bounds ||
          (for_values.must_stop() && crown.has_bounds())) {
        sharper.reset();
      }
    }
    if (!sharper && !crown.has_bounds()) {
      return no_bound((for_values.must_stop() ? "out of time; " : "") +
                      context.describe(crown.fault(), crown.fault_layer()));
    }
    was_hurried = for_values.must_stop();
    const auto box = sharper ? bound_differences(context, sharper->crown, &sharper->second_order)
                             : bound_differences(context, crown, nullptr);
    if (!box) {
      return no_bound("the bound on the error overflows");
    }
    include(*box, budget);
  }
  if (was_hurried || context.must_stop()) {
    budget.warnings.emplace_back(
        "time ran short: the budget holds, but is looser than it could be");
  }
  present(graph, compiled, budget.layers);
  return budget;
}

}  // namespace onnxverify::analysis
