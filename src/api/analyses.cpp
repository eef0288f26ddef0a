// masks, budget and radius: from models and regions to what src/analysis works on.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "analysis/budget.h"
#include "analysis/masks.h"
#include "analysis/probe.h"
#include "analysis/radius.h"
#include "api/problem.h"
#include "api/tensors.h"
#include "search/verify.h"

namespace onnxverify {
namespace {

/// The region without its property: clauses keep only the constraints between inputs.
spec::Query domain_of(const api::Problem& problem) {
  if (const spec::Region* region = problem.region()) {
    return {region->formula.rows(), region->cases(), false};
  }
  spec::Query domain = problem.vnnlib()->query;
  for (spec::Case& which : domain.cases) {
    for (spec::Clause& clause : which.clauses) {
      std::erase_if(clause, [&](std::uint32_t row) {
        return !analysis::constrains_inputs(domain.rows[row]);
      });
    }
  }
  return domain;
}

MaskReport check_masks(const graph::Graph& graph, const plan::CompiledPlan& compiled,
                       const spec::Query* region, std::optional<std::size_t> causal_axis,
                       const Options& options) {
  MaskReport report = analysis::check_masks(graph, compiled, region, causal_axis, options);
  report.outputs = api::to_tensors(graph.outputs);
  return report;
}

/// A region's centres, each with the class that it is to keep.
class Centers {
 public:
  Centers(const Model& model, const Region& region, std::span<const std::uint32_t> labels)
      : problem_(model, region), labels_(labels) {
    const spec::Region* file = problem_.region();
    if (file == nullptr || file->center.empty() || file->claims.empty() ||
        std::ranges::none_of(file->radius,
                             [](const auto& each) { return each && each->sign() > 0; })) {
      fail("expected a region file with a `center`, a `radius` above 0 and something to `prove`");
    }
    if (!labels.empty()) {
      check_labels();
    }
  }

  [[nodiscard]] std::size_t count() const {
    const auto& rows = problem_.region()->center_rows;
    return rows ? rows->count : 1;
  }

  Outcome operator()(std::size_t center, double multiple, const Options& options) const {
    spec::Region changed = around(center);
    changed.scale_radius(multiple);
    const api::Problem next = problem_.with(std::move(changed));
    if (labels_.empty()) {
      return search::verify(next.plan(), *next.query(options.arithmetic), options);
    }
    const spec::Query query = spec::make_query(*next.region(), next.region()->cases(),
                                               *next.claims(), labels_.subspan(center, 1));
    return search::verify(next.plan(), query, options);
  }

  /// Whether the centre's label beats every other class. A tie does not.
  [[nodiscard]] bool is_correct(std::size_t center, Arithmetic arithmetic) const {
    const api::Problem next = problem_.with(around(center));
    const std::vector<float> outputs = search::evaluate(
        next.plan(), next.region()->central_point(next.region()->cases().front()), arithmetic);
    const auto scores = std::span(outputs).subspan(contest().offset, contest().size);
    const float own = scores[labels_[center]];
    return std::ranges::count_if(
               scores,
               [&](float score) { return contest().greatest ? own > score : own < score; }) +
               1 ==
           contest().size;
  }

 private:
  [[noreturn]] void fail(std::string_view message) const {
    problem_.source().fail(nullptr, message);
  }
  [[nodiscard]] const spec::Contest& contest() const {
    return problem_.claims()->stable.front().contest;
  }

  [[nodiscard]] spec::Region around(std::size_t center) const {
    spec::Region region = *problem_.region();
    if (region.center_rows) {
      region.set_center_row(center);
    }
    return region;
  }

  void check_labels() const {
    if (problem_.claims()->stable.size() != 1) {
      fail("with labels, the region needs one claim such as `prove argmax(y) stable`");
    }
    if (labels_.size() != count()) {
      throw Error(fmt::format("found {} for {}", spec::counted(labels_.size(), "label"),
                              spec::counted(count(), "center")));
    }
    for (std::size_t row = 0; row < labels_.size(); ++row) {
      if (labels_[row] >= contest().size) {
        throw Error(fmt::format("the label of row {} (from 0) is {}, but classes run from 0 to {}",
                                row, labels_[row], contest().size - 1));
      }
    }
  }

  api::Problem problem_;
  std::span<const std::uint32_t> labels_;
};

}  // namespace

Budget budget(const Verifier& verifier, const Options& options) {
  const api::Problem& problem = verifier.problem();
  return analysis::find_budget(problem.graph(), problem.plan(), domain_of(problem).cases, options);
}

MaskReport masks(const Verifier& verifier, std::optional<std::size_t> causal_axis,
                 const Options& options) {
  const api::Problem& problem = verifier.problem();
  const spec::Vnnlib* file = problem.vnnlib();
  if (file != nullptr && (file->networks.size() > 1 || !file->input_places.empty())) {
    problem.source().fail(nullptr, "masks needs one network, with no inputs asserted equal");
  }
  const spec::Query domain = domain_of(problem);
  return check_masks(problem.graph(), problem.plan(), &domain, causal_axis, options);
}

MaskReport masks(const Model& model, std::optional<std::size_t> causal_axis,
                 const Options& options) {
  for (const Tensor& input : model.inputs()) {
    if (input.type != "float") {
      throw Error(fmt::format("the input {} is not a float: give a region that fixes its values",
                              spec::quote(input.name)));
    }
  }
  const std::shared_ptr<const api::Network> network = model.loaded().network({});
  return check_masks(network->graph, network->plan, nullptr, causal_axis, options);
}

std::vector<Radius> radius(const Model& model, const Region& region,
                           std::span<const std::uint32_t> labels, const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const Centers centers(model, region, labels);
  std::vector<bool> correct(labels.size());
  for (std::size_t center = 0; center < correct.size(); ++center) {
    correct[center] = centers.is_correct(center, options.arithmetic);
  }
  Options rest = options;
  rest.timeout_seconds -=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  std::vector<Radius> radii = analysis::find_radii(centers.count(), std::cref(centers), rest);
  for (std::size_t center = 0; center < correct.size(); ++center) {
    radii[center].correct = correct[center];
  }
  return radii;
}

}  // namespace onnxverify
