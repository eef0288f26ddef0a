// A model and a region, bound into what search and the analyses work on: a Graph, its Plan and a
// Query. The Graph's input is in the region's units, so `normalize` is part of it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "api/loaded_model.h"
#include "onnxverify/onnxverify.h"
#include "spec/claims.h"
#include "spec/query.h"
#include "spec/region.h"
#include "spec/vnnlib.h"

namespace onnxverify::certificate {
class Recorder;
}

namespace onnxverify::api {

/// It never changes, and copies share their parts.
class Problem {
 public:
  Problem(const Networks& models, const Region& region);
  Problem(const Model& model, const Region& region) : Problem(Networks{{"", model}}, region) {}

  [[nodiscard]] const Networks& models() const { return models_; }
  [[nodiscard]] const graph::Graph& graph() const { return network_->graph; }
  /// In the Host layout.
  [[nodiscard]] const plan::CompiledPlan& plan() const { return network_->plan; }
  /// For a region file this builds it, and runs the centre if a claim is `stable`.
  [[nodiscard]] std::shared_ptr<const spec::Query> query(Arithmetic arithmetic) const;

  /// The same, with its time taken off the options. Null if that runs out.
  [[nodiscard]] std::shared_ptr<const spec::Query> query_in_time(Options& options) const;
  /// The outcome when time has run out before anything is known.
  [[nodiscard]] Outcome unanswered(const Options& options) const;

  /// The text of the region or property.
  [[nodiscard]] const spec::Source& source() const { return *source_; }
  /// Null unless it came from VNN-LIB.
  [[nodiscard]] const spec::Vnnlib* vnnlib() const { return vnnlib_.get(); }
  /// Both null if it came from VNN-LIB.
  [[nodiscard]] const spec::Region* region() const { return region_.get(); }
  [[nodiscard]] const spec::Claims* claims() const { return claims_.get(); }

  /// The same claims over `changed`, a copy of *region() with another centre, radius or corners:
  ///
  ///     spec::Region changed = *problem.region();
  ///     changed.set_center_row(3);
  ///     changed.scale_radius(0.5);
  ///     const Problem next = problem.with(std::move(changed));
  ///
  /// It compiles nothing unless a fixed input has changed.
  [[nodiscard]] Problem with(spec::Region changed) const;

  /// Searches on plan(). A counterexample comes back with every input that the user declared, also
  /// where the Graph has one for several that are asserted equal.
  [[nodiscard]] Outcome solve(const spec::Query& query, const Options& options,
                              certificate::Recorder* recorder = nullptr) const;
  /// Takes a counterexample from the Graph's inputs to those that the user declared, and names its
  /// classes.
  void declare_inputs(Counterexample& found) const;

 private:
  void bind_region(spec::Region region);
  [[nodiscard]] std::vector<std::uint32_t> central_classes(Arithmetic arithmetic) const;

  Networks models_;
  std::optional<Model> model_;
  std::shared_ptr<const spec::Source> source_;
  std::shared_ptr<const spec::Vnnlib> vnnlib_;
  std::shared_ptr<const spec::Region> region_;
  std::shared_ptr<const spec::Claims> claims_;
  std::vector<spec::Case> cases_;
  std::shared_ptr<const Network> network_;
};

}  // namespace onnxverify::api
