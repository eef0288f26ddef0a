#include "search/relaxed.h"

#include <array>

#include "core/primitives/coupling.h"
#include "core/primitives/groups.h"
#include "core/primitives/product.h"

namespace onnxverify::search {
namespace {

using core::Layer;
using core::Primitive;

inline core::Line<float> middle_line(const core::LineArrays<float>& lines, std::uint32_t j) {
  return {(lines.lower_slope[j] + lines.upper_slope[j]) / 2,
          (lines.lower_intercept[j] + lines.upper_intercept[j]) / 2};
}

ONNXVERIFY_VECTORIZED void run_max(const LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const auto lines = core::line_arrays(net.forward().relaxation(layer), layer.size);
  const std::uint32_t* leaders = core::max_leaders(net.forward(), layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const core::Line<float> line = middle_line(lines, j);
    const float* x = net.read(net.plan().input_index(layer), leaders[j]);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = line.slope * x[lane] + line.intercept;
    }
  }
}

ONNXVERIFY_VECTORIZED void run_gated(const LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const core::GateRelaxation<float> kept(net.forward(), layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const core::Line<float> line = middle_line(kept.lines, j);
    const float anchor = kept.anchor[j];
    const float* p = net.read(net.plan().input_index(layer, kept.gate_place()), j);
    const float* q = net.read(net.plan().input_index(layer, 1 - kept.gate_place()), j);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = line.slope * p[lane] + line.intercept + anchor * q[lane];
    }
  }
}

ONNXVERIFY_VECTORIZED void run_product(const LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const core::ProductShape shape = net.plan().parameters<core::ProductParameters>(layer).shape;
  const core::ProductRelaxation<float> kept(net.forward(), layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const auto [first, second] = core::dot_start(shape, j);
    const float intercept = (kept.lower[j] + kept.upper[j]) / 2;
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = intercept;
    }
    for (std::uint32_t k = 0, at = second; k < shape.depth; ++k, at += shape.columns) {
      const float* p = net.read(net.plan().input_index(layer, 0), first + k);
      const float* q = net.read(net.plan().input_index(layer, 1), at);
      const float p0 = kept.first_center[first + k];
      const float q0 = kept.second_center[at];
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        y[lane] += q0 * p[lane] + p0 * q[lane];
      }
    }
  }
}

ONNXVERIFY_VECTORIZED void run_coupling(float* group, std::uint32_t width, std::size_t lanes,
                                        const core::Coupling<float>& coupling) {
  std::array<float, kMostLanes> z{};
  z.fill(coupling.offset.middle());
  for (std::uint32_t k = 0; k < width; ++k) {
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      z[lane] += coupling.gather[k] * group[k * lanes + lane];
    }
  }
  const float* upper = coupling.upper_spread != nullptr ? coupling.upper_spread : coupling.spread;
  for (std::uint32_t k = 0; k < width; ++k) {
    const float spread = (coupling.spread[k] + upper[k]) / 2;
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      group[k * lanes + lane] += spread * z[lane];
    }
  }
}

/// The steps of core::substitute_coupled, the other way round.
void run_coupled(const LaneNetwork& net, std::uint32_t index, std::uint32_t width,
                 bool lines_between) {
  const Layer& layer = net.plan().layer(index);
  const std::size_t lanes = net.lanes();
  for (std::uint32_t first = 0; first < layer.size; first += width) {
    if (!core::test_bit(net.tensor(index).present, first)) {
      continue;
    }
    const core::CoupledGroup<float> kept(net.forward(), layer, width, first);
    float* group = net.row(index, first);
    for (std::uint32_t k = 0; k < width; ++k) {
      __builtin_memmove(group + k * lanes, net.read(net.plan().input_index(layer), first + k),
                        lanes * sizeof(float));
    }
    run_coupling(group, width, lanes, kept.coupling(1));
    if (!lines_between) {
      run_coupling(group, width, lanes, kept.coupling(0));
    }
    for (std::uint32_t k = 0; k < width; ++k) {
      const core::Line<float> line = middle_line(kept.lines(), k);
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        group[k * lanes + lane] = line.slope * group[k * lanes + lane] + line.intercept;
      }
    }
    if (lines_between) {
      run_coupling(group, width, lanes, kept.coupling(0));
    }
  }
}

ONNXVERIFY_VECTORIZED void corner_of(const LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const core::BoundArrays<float> bounds = net.forward().bounds(layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const core::Interval<float> range = bounds[j];
    float* x = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      x[lane] = x[lane] > 0 ? range.lower : range.upper;
    }
  }
}

ONNXVERIFY_VECTORIZED void middle_lines_of(const LaneNetwork& net, std::uint32_t index,
                                           const std::vector<std::uint32_t>& skipped) {
  const Layer& layer = net.plan().layer(index);
  const auto lines = core::line_arrays(net.forward().relaxation(layer), layer.size);
  const std::uint32_t input = net.plan().input_index(layer);
  const std::size_t lanes = net.lanes();
  auto next_skipped = skipped.begin();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    if (next_skipped != skipped.end() && *next_skipped == j) {
      ++next_skipped;
      continue;
    }
    const core::Line<float> line = middle_line(lines, j);
    const float* x = net.read(input, j);
    float* y = net.row(index, j);
    if (x != y || line.slope != 1 || core::abs(line.intercept) > 1e-6F) {
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        y[lane] = line.slope * x[lane] + line.intercept;
      }
    }
  }
}

}  // namespace

void choose_corner(const LaneNetwork& net, std::uint32_t index) {
  corner_of(net, index);
}

void run_middle_lines(const LaneNetwork& net, std::uint32_t index,
                      const std::vector<std::uint32_t>& skipped) {
  middle_lines_of(net, index, skipped);
}

void run_relaxed(LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  switch (layer.primitive) {
    case Primitive::Activation:
      return run_middle_lines(net, index, {});
    case Primitive::Max:
      return run_max(net, index);
    case Primitive::Product:
      return net.plan().parameters<core::ProductParameters>(layer).shape.is_elementwise()
                 ? run_gated(net, index)
                 : run_product(net, index);
    case Primitive::Softmax:
      return run_coupled(net, index, net.plan().parameters<core::SoftmaxParameters>(layer).width,
                         true);
    case Primitive::Normalize:
      return run_coupled(net, index, net.plan().parameters<core::NormalizeParameters>(layer).width,
                         false);
    default:
      if (!net.run_affine(index)) {
        choose_corner(net, index);
      }
  }
}

}  // namespace onnxverify::search
