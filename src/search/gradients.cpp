#include "search/gradients.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/elementary.h"
#include "core/primitives/groups.h"
#include "core/primitives/product.h"
#include "core/primitives/softmax.h"

namespace onnxverify::search {
namespace {

using core::Layer;
using core::Primitive;
using Pass = core::Backward<float>;
using PerLane = std::array<float, kMostLanes>;

bool is_relu(core::Plan plan, const Layer& layer) {
  return layer.primitive == Primitive::Activation &&
         plan.parameters<core::Activation>(layer).function == core::Function::Relu;
}

ONNXVERIFY_VECTORIZED void run_relu(const LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const float* x = net.read(net.plan().input_index(layer), j);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = core::max(x[lane], 0.0F);
    }
  }
}

ONNXVERIFY_VECTORIZED void run_product(const LaneNetwork& net, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const core::ProductShape shape = net.plan().parameters<core::ProductParameters>(layer).shape;
  const std::size_t lanes = net.lanes();
  for (std::uint32_t j = 0; j < layer.size; ++j) {
    const core::DotStart start = core::dot_start(shape, j);
    float* y = net.row(index, j);
    for (std::uint32_t k = 0; k < shape.depth; ++k) {
      const float* p = net.read(net.plan().input_index(layer, 0), start.first + k);
      const float* q = net.read(net.plan().input_index(layer, 1), start.second + k * shape.columns);
      const float* before = k == 0 ? net.zeros() : y;
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        y[lane] = before[lane] + p[lane] * q[lane];
      }
    }
  }
}

/// The gradient so far on a neuron, to be added to.
float* gradient_of(const Pass& pass, const Layer& layer, std::uint32_t j) {
  pass.activate(layer, j);
  return pass.coefficients(layer) + std::size_t{j} * pass.lanes();
}

ONNXVERIFY_VECTORIZED void through_activation(const LaneNetwork& net, const Pass& pass,
                                              const Layer& layer) {
  const auto& activation = net.plan().parameters<core::Activation>(layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, pass.active(layer), layer.size) {
    const float* x = net.read(net.plan().input_index(layer), j);
    float* a = pass.coefficients(layer) + j * lanes;
    if (activation.function == core::Function::Relu) {
      // A slight slope on the flat side lets the search find its way out of a dead region.
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        a[lane] *= x[lane] > 0 ? 1 : 0x1p-20F;
      }
    } else {
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        a[lane] *= core::gradient(activation, x[lane]);
      }
    }
  }
  pass.send(layer, net.plan().input(layer));
}

ONNXVERIFY_VECTORIZED void through_max(const LaneNetwork& net, const Pass& pass,
                                       std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const core::Groups groups(net.plan(), layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, pass.active(layer), layer.size) {
    const float* a = pass.coefficients(layer) + j * lanes;
    const float* y = net.row(index, j);
    for (std::uint32_t k = 0; k < groups.width; ++k) {
      const std::uint32_t i = groups.index[std::size_t{j} * groups.width + k];
      if (i != core::kNoElement && core::test_bit(net.forward().live(net.plan().input(layer)), i)) {
        const float* x = net.read(net.plan().input_index(layer), i);
        float* target = gradient_of(pass, net.plan().input(layer), i);
        ONNXVERIFY_EACH_LANE(lane, lanes) {
          target[lane] += x[lane] == y[lane] ? a[lane] : 0;
        }
      }
    }
  }
}

ONNXVERIFY_VECTORIZED void through_product(const LaneNetwork& net, const Pass& pass,
                                           const Layer& layer) {
  const core::ProductShape shape = net.plan().parameters<core::ProductParameters>(layer).shape;
  const std::size_t lanes = net.lanes();
  for (std::uint32_t place = 0; place < 2; ++place) {
    const Layer& input = net.plan().input(layer, place);
    const std::uint32_t other = net.plan().input_index(layer, 1 - place);
    for (std::uint32_t i = 0; i < input.size; ++i) {
      pass.activate(input, i);
    }
    float* const targets = pass.coefficients(input);
    ONNXVERIFY_EACH_NEURON(j, pass.active(layer), layer.size) {
      const core::DotStart start = core::dot_start(shape, j);
      const float* a = pass.coefficients(layer) + j * lanes;
      for (std::uint32_t k = 0; k < shape.depth; ++k) {
        const std::uint32_t first = start.first + k;
        const std::uint32_t second = start.second + k * shape.columns;
        const float* factor = net.read(other, place == 0 ? second : first);
        float* target = targets + (place == 0 ? first : second) * lanes;
        ONNXVERIFY_EACH_LANE(lane, lanes) {
          target[lane] += a[lane] * factor[lane];
        }
      }
    }
  }
}

void through_softmax(const LaneNetwork& net, const Pass& pass, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const auto& softmax = net.plan().parameters<core::SoftmaxParameters>(layer);
  const bool logs = softmax.logarithm != 0;
  const std::size_t lanes = net.lanes();
  for (std::uint32_t first = 0; first < layer.size; first += softmax.width) {
    PerLane total{};
    for (std::uint32_t j = first; j < first + softmax.width; ++j) {
      float* a = gradient_of(pass, layer, j);
      const float* y = net.read(index, j);
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        total[lane] += a[lane] *= logs ? 1 : y[lane];
      }
    }
    for (std::uint32_t j = first; j < first + softmax.width; ++j) {
      float* a = gradient_of(pass, layer, j);
      const float* y = net.read(index, j);
      const float follows =
          core::mask_of(net.plan(), softmax, j).kind == core::MaskEntry::Kind::Adds ? 1 : 0;
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        a[lane] = follows * (a[lane] - total[lane] * (logs ? core::exp_value(y[lane]) : y[lane]));
      }
    }
  }
  pass.send(layer, net.plan().input(layer));
}

void through_normalize(const LaneNetwork& net, const Pass& pass, std::uint32_t index) {
  const Layer& layer = net.plan().layer(index);
  const auto& normalize = net.plan().parameters<core::NormalizeParameters>(layer);
  const float share = 1 / static_cast<float>(normalize.width);
  const float centers = normalize.centers != 0 ? share : 0;
  const std::size_t lanes = net.lanes();
  for (std::uint32_t first = 0; first < layer.size; first += normalize.width) {
    PerLane mean{};
    PerLane along{};
    // The mean of x * y is the root of the variance, times the mean of y^2.
    PerLane spread{};
    PerLane square{};
    for (std::uint32_t j = first; j < first + normalize.width; ++j) {
      const float* a = gradient_of(pass, layer, j);
      const float* x = net.read(net.plan().input_index(layer), j);
      const float* y = net.read(index, j);
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        mean[lane] += centers * a[lane];
        along[lane] += share * a[lane] * y[lane];
        spread[lane] += x[lane] * y[lane];
        square[lane] += y[lane] * y[lane];
      }
    }
    for (std::uint32_t j = first; j < first + normalize.width; ++j) {
      float* a = gradient_of(pass, layer, j);
      const float* y = net.read(index, j);
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        a[lane] = (a[lane] - mean[lane] - along[lane] * y[lane]) *
                  (spread[lane] > 0 ? square[lane] / spread[lane] : 1);
      }
    }
  }
  pass.send(layer, net.plan().input(layer));
}

}  // namespace

Gradients::Gradients(const Context& context, std::uint32_t lanes)
    : context_(context),
      lanes_(lanes),
      forward_(context.plan(), context.kernels<float>(), context.semantics()),
      backward_(forward_, lanes),
      net_(forward_) {
  const core::Plan plan = context.plan();
  forward_.clear();
  std::size_t neurons = 0;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    neurons += plan.layer(index).size;
  }
  values_ = plan::Buffer<float>(neurons * lanes);
  net_.set_lanes(lanes);
  float* next = values_.data();
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    net_.tensor(index) = {next, forward_.live(plan.layer(index))};
    next += std::size_t{plan.layer(index).size} * lanes;
  }
  keep_to(nullptr);
}

void Gradients::keep_to(const core::Forward<float>* bounds) {
  const core::Plan plan = forward_.plan();
  std::vector<std::uint32_t> readers(plan.layer_count());
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const Layer& layer = plan.layer(index);
    forward_.set_live(layer, bounds != nullptr && index > 0 ? bounds->live(layer) : nullptr);
    for (std::uint32_t place = 0; place < layer.input_count; ++place) {
      ++readers[plan.input_index(layer, place)];
    }
  }
  // The input of a dead ReLU is not wanted either.
  for (std::uint32_t index = 1; index < plan.layer_count(); ++index) {
    const Layer& layer = plan.layer(index);
    if (is_relu(plan, layer) && readers[plan.input_index(layer)] == 1 &&
        plan.input(layer).primitive == Primitive::Linear) {
      forward_.set_live(plan.input(layer), forward_.live(layer));
    }
  }
}

void Gradients::run_one_by_one(std::uint32_t index) {
  const core::Plan plan = forward_.plan();
  const Layer& layer = plan.layer(index);
  float* const x = forward_.input_bounds(layer).lower;
  const float* const y = forward_.bounds(layer).lower;
  for (std::uint32_t lane = 0; lane < lanes_; ++lane) {
    for (std::uint32_t i = 0; i < plan.input(layer).size; ++i) {
      x[i] = value(plan.input_index(layer), i, lane);
    }
    core::evaluate_layer(forward_, index);
    for (std::uint32_t j = 0; j < layer.size; ++j) {
      values(index, j)[lane] = y[j];
    }
  }
}

bool Gradients::must_stop_before(const Layer& layer) const {
  constexpr std::uint32_t kLongLayer = 4096;
  return layer.size >= kLongLayer && context_.must_stop();
}

bool Gradients::run() {
  const core::Plan plan = forward_.plan();
  for (std::uint32_t index = 1; index < plan.layer_count(); ++index) {
    if (must_stop_before(plan.layer(index))) {
      return false;
    }
    if (is_relu(plan, plan.layer(index))) {
      run_relu(net_, index);
    } else if (plan.layer(index).primitive == Primitive::Product) {
      run_product(net_, index);
    } else if (!net_.run_affine(index)) {
      run_one_by_one(index);
    }
  }
  return true;
}

void Gradients::differentiate_layer(std::uint32_t index) {
  const Layer& layer = forward_.plan().layer(index);
  switch (layer.primitive) {
    case Primitive::Activation:
      return through_activation(net_, backward_, layer);
    case Primitive::Max:
      return through_max(net_, backward_, index);
    case Primitive::Product:
      return through_product(net_, backward_, layer);
    case Primitive::Softmax:
      return through_softmax(net_, backward_, index);
    case Primitive::Normalize:
      return through_normalize(net_, backward_, index);
    default:
      return backward_.substitute(index);
  }
}

void Gradients::differentiate(std::span<Seed> seeds) {
  std::ranges::stable_sort(seeds, std::ranges::greater(), &Seed::layer);
  backward_.begin(lanes_, false);
  auto seed = seeds.begin();
  for (std::uint32_t index = forward_.plan().layer_count(); index-- > 0;) {
    const Layer& layer = forward_.plan().layer(index);
    for (; seed != seeds.end() && seed->layer == index; ++seed) {
      gradient_of(backward_, layer, seed->neuron)[seed->lane] += seed->coefficient;
    }
    if (index > 0 && backward_.is_active(layer) && !must_stop_before(layer)) {
      differentiate_layer(index);
    }
  }
}

const float* Gradients::gradient(std::uint32_t element) const {
  const Layer& input = forward_.plan().layer(0);
  return core::test_bit(backward_.active(input), element)
             ? backward_.coefficients(input) + std::size_t{element} * lanes_
             : net_.zeros();
}

}  // namespace onnxverify::search
