#include "search/lanes.h"

#include <algorithm>

#include "core/primitives/groups.h"
#include "core/primitives/window.h"

namespace onnxverify::search {
namespace {

using core::Layer;
using core::Primitive;

/// y = values, repeating with `period`.
ONNXVERIFY_VECTORIZED void fill(const LaneNetwork& net, std::uint32_t index, const float* values,
                                std::uint32_t period) {
  const std::uint32_t size = net.plan().layer(index).size;
  const std::size_t lanes = net.lanes();
  std::uint32_t start = 0;
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, size) {
    start = j - start < period ? start : j - j % period;
    float* y = net.row(index, j);
    const float value = values[j - start];
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = value;
    }
  }
}

ONNXVERIFY_VECTORIZED void run_scale_shift(const LaneNetwork& net, std::uint32_t index) {
  const core::Plan plan = net.plan();
  const Layer& layer = plan.layer(index);
  const auto& affine = plan.parameters<core::AffineParameters>(layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const float scale = plan.at<float>(affine.scale_at)[j % affine.period];
    const float shift = plan.at<float>(affine.shift_at)[j % affine.period];
    const float* x = net.read(plan.input_index(layer), j);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = scale * x[lane] + shift;
    }
  }
}

ONNXVERIFY_VECTORIZED void run_add(const LaneNetwork& net, std::uint32_t index) {
  const core::Plan plan = net.plan();
  const Layer& layer = plan.layer(index);
  const float sign = plan.parameters<core::AddParameters>(layer).subtract != 0 ? -1 : 1;
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    const float* first = net.read(plan.input_index(layer, 0), j);
    const float* second = net.read(plan.input_index(layer, 1), j);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = first[lane] + sign * second[lane];
    }
  }
}

ONNXVERIFY_VECTORIZED void run_concat(const LaneNetwork& net, std::uint32_t index) {
  const core::Plan plan = net.plan();
  const Layer& layer = plan.layer(index);
  const std::size_t lanes = net.lanes();
  std::uint32_t place = 0;
  std::uint32_t first = 0;
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    for (; j - first >= plan.input(layer, place).size; ++place) {
      first += plan.input(layer, place).size;
    }
    const float* x = net.read(plan.input_index(layer, place), j - first);
    float* y = net.row(index, j);
    ONNXVERIFY_EACH_LANE(lane, lanes) {
      y[lane] = x[lane];
    }
  }
}

ONNXVERIFY_VECTORIZED void run_sum(const LaneNetwork& net, std::uint32_t index) {
  const core::Plan plan = net.plan();
  const Layer& layer = plan.layer(index);
  const core::Groups groups(plan, layer);
  const std::size_t lanes = net.lanes();
  ONNXVERIFY_EACH_NEURON(j, net.tensor(index).present, layer.size) {
    float* y = net.row(index, j);
    for (std::uint32_t k = 0; k < groups.width; ++k) {
      const std::uint32_t i = groups.index[std::size_t{j} * groups.width + k];
      const float* x = i == core::kNoElement ? net.zeros() : net.read(plan.input_index(layer), i);
      const float* before = k == 0 ? net.zeros() : y;
      ONNXVERIFY_EACH_LANE(lane, lanes) {
        y[lane] = before[lane] + x[lane];
      }
    }
  }
}

}  // namespace

LaneNetwork::LaneNetwork(const core::Forward<float>& forward)
    : forward_(forward), tensors_(forward.plan().layer_count()), zeros_(kMostLanes) {}

void LaneNetwork::run_linear(std::uint32_t index) {
  const Layer& layer = plan().layer(index);
  const auto& linear = plan().parameters<core::LinearParameters>(layer);
  const core::Geometry geometry = linear.geometry;
  const std::uint32_t inputs = geometry.group_inputs();
  const std::uint32_t outputs = geometry.group_outputs();
  const LaneTensor x = tensors_[plan().input_index(layer)];
  fill(*this, index, plan().at<float>(linear.bias.shift_at), linear.bias.period);
  const std::uint32_t chunk = 2 * plan().header().chunk;
  if (forward_.kernels().sweeps(geometry)) {
    const LaneTensor y = tensors_[index];
    if (const core::Window window(geometry, y.present, layer.size); !window.is_empty()) {
      forward_.kernels().sweep({&geometry, plan().at<float>(linear.weights_at), window, true,
                                x.values, x.present, y.values, y.present, nullptr,
                                static_cast<std::uint32_t>(lanes_), chunk});
    }
    return;
  }

  terms_.resize(std::max<std::size_t>(terms_.size(), geometry.terms()));
  columns_.resize(std::max<std::size_t>(columns_.size(), outputs));
  core::CombineTerm* const terms = terms_.data();
  std::uint32_t* const columns = columns_.data();
  core::Combine<float> job = {terms, 0,        columns, 0, nullptr,
                              1,     x.values, nullptr, 1, static_cast<std::uint32_t>(lanes_),
                              true,  0};
  core::for_each_output(geometry, [&](core::Position at, std::uint32_t position) {
    for (std::uint32_t group = 0; group < geometry.groups; ++group) {
      const std::uint32_t first_output = position * geometry.output_channels + group * outputs;
      std::uint32_t wanted = 0;
      core::for_each_bit(tensors_[index].present, first_output, first_output + outputs,
                         [&](std::uint32_t j) { columns[wanted++] = j - first_output; });
      if (wanted == 0) {
        continue;
      }
      std::uint32_t count = 0;
      core::for_each_source(geometry, at, [&](std::uint32_t source, std::uint32_t tap) {
        const std::uint32_t first = source * geometry.input_channels + group * inputs;
        core::for_each_bit(x.present, first, first + inputs, [&](std::uint32_t i) {
          terms[count++] = {i, (tap * inputs + i - first) * geometry.output_channels};
        });
      });
      job.column_count = wanted;
      job.weights = plan().at<float>(linear.weights_at) + std::size_t{group} * outputs;
      job.target = row(index, first_output);
      for (std::uint32_t done = 0; done < count; done += chunk) {
        job.terms = terms + done;
        job.count = std::min(chunk, count - done);
        forward_.kernels().combine(job);
      }
    }
  });
}

bool LaneNetwork::run_affine(std::uint32_t index) {
  const Layer& layer = plan().layer(index);
  switch (layer.primitive) {
    case Primitive::Constant:
      fill(*this, index,
           plan().at<float>(plan().parameters<core::ConstantParameters>(layer).values_at),
           layer.size);
      return true;
    case Primitive::Linear:
      run_linear(index);
      return true;
    case Primitive::ScaleShift:
      run_scale_shift(*this, index);
      return true;
    case Primitive::Add:
      run_add(*this, index);
      return true;
    case Primitive::Concat:
      run_concat(*this, index);
      return true;
    case Primitive::Sum:
      run_sum(*this, index);
      return true;
    default:
      return false;
  }
}

}  // namespace onnxverify::search
