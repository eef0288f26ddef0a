// The C++ interface of onnxverify.
//
//     const auto model = onnxverify::Model::from_file("model.onnx");
//     const auto region = onnxverify::Region::from_text("center 0.5 0.8\nradius 0.1\nprove y[0]
//     <= 2.3"); const onnxverify::Outcome outcome = onnxverify::verify(model, region);
//
// Faults in what was supplied are thrown as onnxverify::Error; nothing prints or exits. Models,
// regions and verifiers never change: copies are cheap, and threads may share them. Tensors are
// flat and row-major, and several inputs or outputs are joined in graph order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxverify/error.h"
#include "onnxverify/options.h"
#include "onnxverify/outcome.h"

namespace onnxverify {

namespace api {
class LoadedModel;
struct LoadedRegion;
class Problem;
}  // namespace api

std::string_view version();

/// An input or an output.
struct Tensor {
  std::string name;
  /// "float", "integer" or "bool".
  std::string type;
  /// A dynamic batch axis is 1.
  std::vector<std::int64_t> shape;
  /// Its place among the joined inputs or outputs.
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct Inspection {
  struct Node {
    std::string name;
    std::string op_type;
    /// The primitives that it became, or why it became none.
    std::string lowering;
  };
  /// What a device needs for the model itself, without the core's code.
  struct Footprint {
    std::size_t flash_bytes = 0;
    std::size_t interval_ram_bytes = 0;
    std::size_t crown_ram_bytes = 0;
    /// The most work, in the units of a device's budget. Each claim's row takes as much as the
    /// intervals do, and CROWN's figure is without those rows.
    double interval_work = 0;
    double crown_work = 0;
  };

  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Node> nodes;
  /// A sentence for each node that is not supported. If there is any, there are no outputs.
  std::vector<std::string> unsupported;
  /// Absent too if no device could hold the model.
  std::optional<Footprint> footprint;
};

/// An ONNX model. It keeps what it compiles, so only the first call on it pays for that.
class Model {
 public:
  /// The file may be gzip. External data is read from inside its folder only.
  static Model from_file(const std::filesystem::path& path);
  /// `name` stands for the file in messages.
  static Model from_bytes(std::string bytes, std::string name = "model");

  [[nodiscard]] std::vector<Tensor> inputs() const;
  /// The float32 outputs for one input.
  [[nodiscard]] std::vector<float> evaluate(std::span<const float> input,
                                            Arithmetic arithmetic = Arithmetic::Native) const;
  [[nodiscard]] Inspection inspect() const;
  /// The files of external data that were read, as canonical paths.
  [[nodiscard]] std::vector<std::filesystem::path> external_files() const;

  /// For the library's own use.
  [[nodiscard]] const api::LoadedModel& loaded() const { return *loaded_; }

 private:
  explicit Model(std::shared_ptr<const api::LoadedModel> loaded);

  std::shared_ptr<const api::LoadedModel> loaded_;
};

/// A set of inputs, and perhaps a property: a region file, or VNN-LIB 1.0 or 2.0.
/// A region file names a model's tensors, so its faults show only when it meets a model.
class Region {
 public:
  /// The file may be gzip.
  static Region from_file(const std::filesystem::path& path);
  /// Files that the text names are read relative to `folder`. `name` stands for it in messages.
  static Region from_text(std::string text, std::string name = "region",
                          std::filesystem::path folder = {});
  /// `statements` are further lines of a region file, such as "prove argmax(y) == 3".
  static Region between(std::span<const double> lower, std::span<const double> upper,
                        std::string statements = {});
  /// `radius` has one value, or one for each input.
  static Region around(std::span<const double> center, std::span<const double> radius,
                       std::string statements = {});

  /// What the element types of a VNN-LIB 2.0 query ask for. Pass it on in Options to follow them.
  [[nodiscard]] std::optional<Semantics> semantics() const;

  /// For the library's own use.
  [[nodiscard]] const api::LoadedRegion& loaded() const { return *loaded_; }

 private:
  explicit Region(api::LoadedRegion loaded);

  std::shared_ptr<const api::LoadedRegion> loaded_;
};

/// The model for each network that a VNN-LIB 2.0 query declares. If the query needs only one, its
/// name may be empty.
using Networks = std::map<std::string, Model>;

/// A model and a region, matched and compiled. Making one is loading; what it does is solving.
class Verifier {
 public:
  Verifier(const Model& model, const Region& region);
  Verifier(const Networks& networks, const Region& region);

  [[nodiscard]] Outcome verify(const Options& options = {}) const;
  /// Output bounds alone, whether or not the region has a property.
  [[nodiscard]] Outcome bounds(const Options& options = {}) const;
  /// CROWN's width after each layer over the region's first box, beside what samples reach.
  [[nodiscard]] std::vector<LayerWidth> layer_widths(const Options& options = {}) const;

  /// Like Model::evaluate, for an input in the region's units, such as a counterexample. Inputs
  /// that the region fixes keep its values.
  [[nodiscard]] std::vector<float> evaluate(std::span<const float> input,
                                            Arithmetic arithmetic = Arithmetic::Native) const;

  /// As the model names them, or as a VNN-LIB 2.0 query does.
  [[nodiscard]] std::vector<Tensor> inputs() const;
  [[nodiscard]] std::vector<Tensor> outputs() const;
  /// The units of the region and of counterexamples, in words.
  [[nodiscard]] std::string coordinates() const;

  /// For the library's own use.
  [[nodiscard]] const api::Problem& problem() const { return *problem_; }

 private:
  std::shared_ptr<const api::Problem> problem_;
};

inline Outcome verify(const Model& model, const Region& region, const Options& options = {}) {
  return Verifier(model, region).verify(options);
}

inline Outcome bounds(const Model& model, const Region& region, const Options& options = {}) {
  return Verifier(model, region).bounds(options);
}

}  // namespace onnxverify
