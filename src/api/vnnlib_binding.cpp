#include "api/vnnlib_binding.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "api/fixed_inputs.h"
#include "spec/ports.h"

namespace onnxverify::api {
namespace {

using spec::counted;
using spec::NetworkDeclaration;
using spec::quote;

class Binder {
 public:
  Binder(const Networks& models, const spec::Vnnlib& file, const spec::Source& source)
      : models_(models), file_(file), source_(source) {}

  std::shared_ptr<const Network> bind() {
    if (file_.networks.empty()) {
      add_scalar_network(only_model(models_, source_).loaded());
    }
    for (const NetworkDeclaration& declared : file_.networks) {
      const LoadedModel& model = model_for(declared).loaded();
      // The standard lists inputs that have an initializer too. Most queries leave them out.
      if (declared.inputs.size() > model.onnx().inputs().size() &&
          declared.inputs.size() == model.onnx().listed_inputs()) {
        add_network(declared, LoadedModel(model.onnx().without_defaults(), model.name()));
      } else {
        add_network(declared, model);
      }
    }
    check_all_models_used();
    if (networks_.size() == 1 && file_.input_places.empty()) {
      return networks_.front();
    }
    const auto inputs = static_cast<std::uint32_t>(file_.query.cases.front().lower.size());
    return std::make_shared<const Network>(join_graphs(parts_, inputs));
  }

 private:
  [[nodiscard]] const Model& model_for(const NetworkDeclaration& declared) const {
    const std::string& name = declared.equal_to.empty() ? declared.name : declared.equal_to;
    const auto own_models = std::ranges::count(file_.networks, "", &NetworkDeclaration::equal_to);
    const auto found = models_.find(own_models == 1 && models_.contains("") ? "" : name);
    if (found == models_.end()) {
      source_.fail(nullptr, fmt::format("the network {} needs a model: `onnxverify verify QUERY "
                                        "--network NAME=MODEL` takes one for each",
                                        quote(name)));
    }
    return found->second;
  }

  void check_all_models_used() const {
    for (const auto& [name, model] : models_) {
      const auto found = std::ranges::find(file_.networks, name, &NetworkDeclaration::name);
      const bool is_used = name.empty() ? models_.size() == 1
                                        : found != file_.networks.end() && found->equal_to.empty();
      if (!is_used) {
        source_.fail(nullptr, fmt::format("a model is given for {}, but no network of that name "
                                          "needs one",
                                          quote(name)));
      }
    }
  }

  /// Compiles `model` for the declared inputs from `first_input` on.
  const graph::Graph& compile(const LoadedModel& model, std::string name, std::uint32_t first_input,
                              std::vector<std::string> hidden) {
    const std::vector<graph::Port>& inputs = model.onnx().inputs();
    std::vector<std::uint32_t> places(spec::total_size(inputs));
    std::iota(places.begin(), places.end(), first_input);
    if (!file_.input_places.empty()) {
      std::ranges::transform(places, places.begin(),
                             [&](std::uint32_t declared) { return file_.input_places[declared]; });
    }
    const std::vector<bool> normalized(inputs.size());
    networks_.push_back(
        model.network({{find_fixed_inputs(inputs, file_.query.cases, places, normalized, source_),
                        std::move(hidden)},
                       {}}));
    parts_.push_back({&networks_.back()->graph, std::move(name), std::move(places)});
    return networks_.back()->graph;
  }

  void add_scalar_network(const LoadedModel& model) {
    check_count("input", file_.declared_inputs, spec::total_size(model.onnx().inputs()), model);
    const graph::Graph& graph = compile(model, "", 0, {});
    if (file_.declared_outputs > 0) {
      check_count("output", file_.declared_outputs, graph.output_size(), model);
    }
  }

  void add_network(const NetworkDeclaration& declared, const LoadedModel& model) {
    check_tensors("input tensor", declared.inputs, model.onnx().inputs(), model);
    std::vector<std::string> hidden(declared.hidden.size());
    std::ranges::transform(declared.hidden, hidden.begin(), &spec::Variable::onnx_name);
    const spec::Ports results =
        compile(model, declared.name, declared.inputs.front().port.offset, hidden).outputs;
    check_tensors("output tensor", declared.outputs, results.first(results.size() - hidden.size()),
                  model);
    check_tensors("hidden tensor", declared.hidden, results.last(hidden.size()), model);
  }

  void check_count(std::string_view noun, std::size_t declared, std::size_t actual,
                   const LoadedModel& model) const {
    if (declared != actual) {
      source_.fail(nullptr, fmt::format("it declares {}, but {} has {}", counted(declared, noun),
                                        model.name(), actual));
    }
  }

  void check_tensors(std::string_view noun, const std::vector<spec::Variable>& declared,
                     spec::Ports actual, const LoadedModel& model) const {
    check_count(noun, declared.size(), actual.size(), model);
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const graph::Port& port = declared[i].port;
      if (port.size != actual[i].size || spec::layouts_differ(port.shape, actual[i].shape)) {
        source_.fail(nullptr,
                     fmt::format("{} has the shape {}, but {} of {} has {}", quote(port.name),
                                 spec::shape_text(port.shape), quote(actual[i].name), model.name(),
                                 spec::shape_text(actual[i].shape)));
      }
      if (file_.semantics != Semantics::Real && port.type != actual[i].type) {
        source_.fail(nullptr, fmt::format("{} is declared {}, but {} of {} has another type",
                                          quote(port.name), declared[i].type, quote(actual[i].name),
                                          model.name()));
      }
    }
  }

  const Networks& models_;
  const spec::Vnnlib& file_;
  const spec::Source& source_;
  std::vector<std::shared_ptr<const Network>> networks_;
  std::vector<JoinedPart> parts_;
};

}  // namespace

const Model& only_model(const Networks& models, const spec::Source& source) {
  if (models.size() != 1 || !models.contains("")) {
    source.fail(nullptr, "it names no networks, so it takes one model, without a name");
  }
  return models.begin()->second;
}

std::shared_ptr<const Network> bind_vnnlib(const Networks& models, const spec::Vnnlib& file,
                                           const spec::Source& source) {
  return Binder(models, file, source).bind();
}

}  // namespace onnxverify::api
