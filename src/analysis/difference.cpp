#include "analysis/difference.h"

#include <algorithm>
#include <map>

#include "analysis/linearize.h"
#include "core/primitives/groups.h"
#include "core/primitives/product.h"
#include "plan/workspace.h"

namespace onnxverify::analysis {
namespace {

using core::Layer;
using core::Primitive;

std::vector<double> widths_of(const Site& site) {
  std::vector<double> widths(site.layer.size);
  for (std::uint32_t j = 0; j < site.layer.size; ++j) {
    widths[j] = width_of(site.executed.bounds(site.layer)[j]);
  }
  return widths;
}

/// A layer with L = 0. It still reads the node `before`, or the planner would drop that.
Linearized flat(const Site& site, graph::NodeId before, std::vector<double> rounding) {
  Linearized made;
  made.linear = site.add(graph::Gather{std::vector(site.layer.size, graph::kNoElement)}, {before});
  made.rounding = std::move(rounding);
  return made;
}

/// Both labels lie in the layer's bounds, and nothing more is known.
Linearized linearize_argmax(const Site& site) {
  Linearized made = flat(site, site.inputs[0], std::vector(site.layer.size, 0.0));
  made.remainder = [widths = widths_of(site)](const Differences&, std::span<double> out) {
    std::ranges::copy(widths, out.begin());
  };
  return made;
}

Linearized linearize_activation(const Site& site) {
  Linearized made;
  Balls slopes;
  for (std::uint32_t j = 0; j < site.layer.size; ++j) {
    const core::Sensitivity<double> found = core::sensitivity(
        site.parameters<core::Activation>(), site.executed.input_bounds(site.layer)[j]);
    slopes.add(found.slope);
    made.rounding.push_back(found.error);
  }
  made.linear = site.scaled(site.inputs[0], std::move(slopes.center));
  made.slope_radius = slopes.radius;
  made.remainder = [radius = std::move(slopes.radius)](const Differences& known,
                                                       std::span<double> out) {
    for (std::size_t j = 0; j < out.size(); ++j) {
      out[j] = core::up(radius[j] * known.first[j]);
    }
  };
  return made;
}

/// A maximum moves as its one contender does, or by no more than the farthest of several.
Linearized linearize_max(const Site& site) {
  const core::Groups groups(site.executed.plan(), site.layer);
  const core::BoundArrays<double> x = site.executed.input_bounds(site.layer);
  std::vector<std::uint32_t> leaders(site.layer.size, graph::kNoElement);
  std::vector<std::pair<std::uint32_t, std::uint32_t>> contested;
  for (std::uint32_t j = 0; j < site.layer.size; ++j) {
    double floor = -core::kInfinity<double>;
    groups.for_each(j, [&](std::uint32_t i) { floor = std::max(floor, x.lower[i]); });
    const std::size_t before = contested.size();
    groups.for_each(j, [&](std::uint32_t i) {
      if (x.upper[i] >= floor) {
        contested.emplace_back(j, i);
      }
    });
    if (contested.size() == before + 1) {
      leaders[j] = contested.back().second;
      contested.pop_back();
    }
  }
  Linearized made;
  made.linear = site.add(graph::Gather{std::move(leaders)}, site.inputs);
  // A subnormal number may be read as 0.
  made.rounding.assign(site.layer.size, core::kDust<double>);
  made.remainder = [contested](const Differences& known, std::span<double> out) {
    std::ranges::fill(out, 0);
    for (const auto& [j, i] : contested) {
      out[j] = std::max(out[j], known.first[i]);
    }
  };
  return made;
}

/// p' q' - p q = (p' - p) (q + q') / 2 + (p + p') / 2 (q' - q), and both means lie in the bounds.
Linearized linearize_product(const Site& site) {
  const core::ProductShape shape = site.parameters<core::ProductParameters>().shape;
  const auto add_centers = [&](std::uint32_t place, Balls& balls) {
    const Layer& input = site.executed.plan().input(site.layer, place);
    for (std::uint32_t i = 0; i < input.size; ++i) {
      balls.add(site.executed.bounds(input)[i]);
    }
    return site.graph.add(graph::Constant{{balls.center.begin(), balls.center.end()}, {}}, {},
                          input.size, {});
  };
  Balls p;
  Balls q;
  const graph::NodeId by_first =
      site.add(graph::Product{shape}, {site.inputs[0], add_centers(1, q)});
  const graph::NodeId by_second =
      site.add(graph::Product{shape}, {add_centers(0, p), site.inputs[1]});
  Linearized made;
  made.linear = site.add(graph::Add{}, {by_first, by_second});
  made.mixes = true;
  for (std::uint32_t j = 0; j < site.layer.size; ++j) {
    made.rounding.push_back(core::product_slack(site.executed, site.layer, j));
  }
  made.remainder = [shape, p, q](const Differences& known, std::span<double> out) {
    core::for_each_dot(shape, [&](std::uint32_t j, std::uint32_t first, std::uint32_t second) {
      out[j] = 0;
      for (std::uint32_t k = 0; k < shape.depth; ++k, ++first, second += shape.columns) {
        out[j] = add_product(out[j], known.first[first], q.radius[second]);
        out[j] = add_product(out[j], p.radius[first], known.second[second]);
      }
    });
  };
  return made;
}

class Linearizer {
 public:
  explicit Linearizer(const core::Forward<double>& executed)
      : executed_(executed),
        plan_(executed.plan()),
        real_(plan_, executed.kernels(), core::Semantics::Real) {
    real_.keep_relaxations(true);
    real_.note_magnitude(executed.largest());
  }

  DifferenceNetwork run(std::vector<double> input_rounding) {
    made_.graph.add(graph::Input{}, {}, 1, {});
    append(site_of(0), flat(site_of(0), 0, std::move(input_rounding)));
    for (std::uint32_t index = 1; index < plan_.layer_count(); ++index) {
      append(site_of(index), linearize(index));
    }
    made_.graph.output = made_.layers.back().total;
    return std::move(made_);
  }

 private:
  Site site_of(std::uint32_t index) {
    Site site{executed_, plan_.layer(index), made_.graph, {}};
    for (std::uint32_t place = 0; place < site.layer.input_count; ++place) {
      site.inputs.push_back(made_.layers[plan_.input_index(site.layer, place)].total);
    }
    return site;
  }

  void append(const Site& site, Linearized layer) {
    layer.total = layer.linear;
    if (!layer.rounding.empty()) {
      layer.noise = add_noise(site.graph, site.layer.size);
      layer.total = site.add(graph::Add{}, {layer.linear, layer.noise});
    }
    made_.layers.push_back(std::move(layer));
  }

  Linearized linearize(std::uint32_t index) {
    const Site site = site_of(index);
    switch (site.layer.primitive) {
      case Primitive::Constant:
        // A Plan keeps its input even if the outputs are made of constants alone.
        return flat(site, made_.layers[0].total, widths_of(site));
      case Primitive::Max:
        return linearize_max(site);
      case Primitive::ArgMax:
        return linearize_argmax(site);
      case Primitive::Activation:
        return linearize_activation(site);
      case Primitive::Product:
        return linearize_product(site);
      case Primitive::Softmax:
        return linearize_softmax(site);
      case Primitive::Normalize:
        return linearize_normalize(site);
      default:
        return linearize_affine(site, index);
    }
  }

  /// L is the layer itself, without its shift.
  Linearized linearize_affine(const Site& site, std::uint32_t index) {
    graph::Operation operation = linear_part(site);
    const bool moves = std::holds_alternative<graph::Concat>(operation) ||
                       std::holds_alternative<graph::Gather>(operation);
    Linearized made;
    made.linear = site.add(std::move(operation), site.inputs);
    made.mixes = !moves && site.layer.primitive != Primitive::ScaleShift;
    if (!moves) {
      made.rounding = slack_of(index);
    }
    return made;
  }

  graph::Operation linear_part(const Site& site) {
    switch (site.layer.primitive) {
      case Primitive::Linear:
        return stored_weights(site.parameters<core::LinearParameters>());
      case Primitive::ScaleShift: {
        const auto& affine = site.parameters<core::AffineParameters>();
        const auto* scale = plan_.at<float>(affine.scale_at);
        return graph::Scale{{{scale, scale + affine.period}}};
      }
      case Primitive::Add:
        return graph::Add{site.parameters<core::AddParameters>().subtract != 0};
      case Primitive::Sum: {
        const core::Groups groups(plan_, site.layer);
        std::vector index(groups.index, groups.index + std::size_t{groups.width} * site.layer.size);
        if (groups.width == 1) {
          return graph::Gather{std::move(index)};
        }
        return graph::Sum{groups.width, std::move(index)};
      }
      default:
        return graph::Concat{};
    }
  }

  graph::Linear stored_weights(const core::LinearParameters& linear) {
    std::shared_ptr<const std::vector<float>>& weights = weights_[linear.weights_at];
    if (!weights) {
      const auto* first = plan_.at<float>(linear.weights_at);
      weights = std::make_shared<const std::vector<float>>(
          first, first + std::size_t{linear.geometry.terms()} * linear.geometry.output_channels);
    }
    return {linear.geometry, weights};
  }

  /// An execution is within its slack of the Plan's stored map. Where folding has rounded the
  /// constants of that map, the real function is off it too, by the slack of real semantics.
  std::vector<double> slack_of(std::uint32_t index) {
    const Layer& layer = plan_.layer(index);
    std::vector slack(executed_.relaxation(layer), executed_.relaxation(layer) + layer.size);
    if (layer.rounding.stored == 0) {
      return slack;
    }
    const Layer& input = plan_.input(layer);
    std::copy_n(executed_.bounds(input).lower, 2 * std::size_t{input.size},
                real_.bounds(input).lower);
    real_.set_live(input, executed_.live(input));
    const bool stepped = real_.step(index) == core::Fault::None;
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      slack[j] =
          stepped ? core::up(slack[j] + real_.relaxation(layer)[j]) : core::kInfinity<double>;
    }
    return slack;
  }

  const core::Forward<double>& executed_;
  core::Plan plan_;
  plan::OwnedForward<double> real_;
  std::map<std::uint32_t, std::shared_ptr<const std::vector<float>>> weights_;
  DifferenceNetwork made_;
};

}  // namespace

DifferenceNetwork make_difference_network(const core::Forward<double>& executed,
                                          std::vector<double> input_rounding) {
  return Linearizer(executed).run(std::move(input_rounding));
}

}  // namespace onnxverify::analysis
