#include <fmt/format.h>

#include "api/problem.h"
#include "api/tensors.h"
#include "onnxverify/onnxverify.h"
#include "search/verify.h"

namespace onnxverify {
namespace {

/// The tensors that a VNN-LIB 2.0 query declares on one side. Empty for any other region.
std::vector<graph::Port> declared_ports(const spec::Vnnlib* file, spec::Term::Side side) {
  std::vector<graph::Port> ports;
  const auto add = [&](const std::vector<spec::Variable>& variables) {
    for (const spec::Variable& variable : variables) {
      ports.push_back(variable.port);
    }
  };
  for (std::size_t i = 0; file != nullptr && i < file->networks.size(); ++i) {
    if (side == spec::Term::Side::Input) {
      add(file->networks[i].inputs);
    } else {
      add(file->networks[i].outputs);
      add(file->networks[i].hidden);
    }
  }
  return ports;
}

}  // namespace

Verifier::Verifier(const Model& model, const Region& region)
    : Verifier(Networks{{"", model}}, region) {}

Verifier::Verifier(const Networks& networks, const Region& region)
    : problem_(std::make_shared<const api::Problem>(networks, region)) {
  if (const spec::Region* file = problem_->region(); file != nullptr && file->center_rows) {
    file->source->fail(file->center_rows->place,
                       fmt::format("this file has {} rows: choose one with `row N`, or run "
                                   "`onnxverify radius` on them all",
                                   file->center_rows->count));
  }
}

Outcome Verifier::verify(const Options& options) const {
  Options rest = options;
  const std::shared_ptr<const spec::Query> query = problem_->query_in_time(rest);
  return query ? problem_->solve(*query, rest) : problem_->unanswered(options);
}

Outcome Verifier::bounds(const Options& options) const {
  spec::Query boxes;
  const std::shared_ptr<const spec::Query> query = problem_->query(options.arithmetic);
  for (const spec::Case& each : query->cases) {
    boxes.cases.push_back({each.lower, each.upper, {}});
  }
  Options with_bounds = options;
  with_bounds.output_bounds = true;
  return problem_->solve(boxes, with_bounds);
}

std::vector<LayerWidth> Verifier::layer_widths(const Options& options) const {
  return search::layer_widths(problem_->plan(), *problem_->query(options.arithmetic), options);
}

std::vector<float> Verifier::evaluate(std::span<const float> input, Arithmetic arithmetic) const {
  const spec::Vnnlib* file = problem_->vnnlib();
  const bool shares = file != nullptr && !file->input_places.empty();
  std::vector<float> point(problem_->graph().input_size());
  if (const std::size_t wanted = shares ? file->input_places.size() : point.size();
      input.size() != wanted) {
    throw Error(fmt::format("the input has {} values, not {}", input.size(), wanted));
  }
  for (std::size_t i = 0; i < input.size(); ++i) {
    point[shares ? file->input_places[i] : i] = input[i];
  }
  return search::evaluate(problem_->plan(), point, arithmetic);
}

std::vector<Tensor> Verifier::inputs() const {
  const auto declared = declared_ports(problem_->vnnlib(), spec::Term::Side::Input);
  if (!declared.empty()) {
    return api::to_tensors(declared);
  }
  if (const spec::Vnnlib* file = problem_->vnnlib();
      file != nullptr && !file->input_places.empty()) {
    return {{"X", "float", {file->declared_inputs}, 0, file->declared_inputs}};
  }
  return api::to_tensors(problem_->graph().inputs);
}

std::vector<Tensor> Verifier::outputs() const {
  const auto declared = declared_ports(problem_->vnnlib(), spec::Term::Side::Output);
  return api::to_tensors(declared.empty() ? problem_->graph().outputs : declared);
}

std::string Verifier::coordinates() const {
  const spec::Region* region = problem_->region();
  return region != nullptr && !region->mean.empty()
             ? "raw units, which the region normalizes as (x - mean) / std"
             : "the units of the model's own inputs";
}

}  // namespace onnxverify
