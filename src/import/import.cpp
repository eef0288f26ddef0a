#include "import/import.h"

#include <new>

#include "import/capacity.h"
#include "import/lowering.h"
#include "import/onnx_model.h"
#include "support/files.h"

namespace onnxverify::import {
namespace {

/// Runs a step, and puts the file's name before its errors.
template <class Step>
auto about(const std::string& name, Step step) {
  try {
    return step();
  } catch (const Error& error) {
    refuse("{}: {}", name, error.what());
  } catch (const std::bad_alloc&) {
    refuse("{}: there is not enough memory to load the model", name);
  }
}

}  // namespace

struct Model::Parsed {
  std::string name;
  OnnxModel model;
};

Model::Model(std::shared_ptr<const Parsed> parsed) : parsed_(std::move(parsed)) {}

Model Model::from_file(const std::filesystem::path& path) {
  std::string bytes = read_file(path, kMaxFileBytes);
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  OnnxModel model = about(path.string(), [&] { return parse_model(std::move(bytes), folder); });
  return Model(std::make_shared<const Parsed>(Parsed{path.string(), std::move(model)}));
}

Model Model::from_bytes(std::string bytes, std::string name) {
  OnnxModel model = about(name, [&] { return parse_model(std::move(bytes), std::nullopt); });
  return Model(std::make_shared<const Parsed>(Parsed{std::move(name), std::move(model)}));
}

const std::vector<graph::Port>& Model::inputs() const {
  return parsed_->model.inputs;
}

std::size_t Model::listed_inputs() const {
  return parsed_->model.listed_inputs.size();
}

Model Model::without_defaults() const {
  OnnxModel model = about(parsed_->name, [&] { return import::without_defaults(parsed_->model); });
  return Model(std::make_shared<const Parsed>(Parsed{parsed_->name, std::move(model)}));
}

const std::vector<std::filesystem::path>& Model::external_files() const {
  return parsed_->model.external_files;
}

graph::Graph Model::lower(const Options& options) const {
  Inspection lowered =
      about(parsed_->name, [&] { return lower_model(parsed_->model, options, false); });
  if (lowered.unsupported.size() == 1) {
    refuse("{}: {}", parsed_->name, lowered.unsupported[0]);
  }
  if (!lowered.unsupported.empty()) {
    std::string list;
    for (const std::string& problem : lowered.unsupported) {
      list += "\n  " + problem;
    }
    refuse("{}: {} nodes cannot be imported:{}", parsed_->name, lowered.unsupported.size(), list);
  }
  return std::move(lowered.graph);
}

Inspection Model::inspect(const Options& options) const {
  return about(parsed_->name, [&] { return lower_model(parsed_->model, options, true); });
}

}  // namespace onnxverify::import
