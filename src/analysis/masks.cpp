#include "analysis/masks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/leaks.h"
#include "analysis/soft_masks.h"
#include "core/primitives/softmax.h"

namespace onnxverify::analysis {
namespace {

/// Of the timeout, so that a leak can still be looked for when bounds are slow.
constexpr double kShareForBounds = 0.7;

/// One Softmax layer's mask, as the Graph and the Plan have it.
class MaskReader {
 public:
  MaskReader(const graph::Graph& graph, const plan::CompiledPlan& compiled, std::uint32_t index)
      : plan_(compiled.view()),
        node_(graph.nodes[compiled.node(index)]),
        softmax_(std::get<graph::Softmax>(node_.operation)),
        parameters_(plan_.parameters<core::SoftmaxParameters>(plan_.layer(index))) {}

  [[nodiscard]] Mask describe() const {
    Mask mask;
    mask.name = node_.name;
    mask.queries = softmax_.queries;
    mask.keys = softmax_.width;
    mask.pattern = pattern();
    mask.empty_rows = count_rows([](char cell) { return cell != Mask::kVisible; });
    if (mask.pattern != Mask::Pattern::Open) {
      mask.kind = Mask::Kind::Hard;
      mask.grid = grid();
      add_penalty(mask);
    }
    return mask;
  }

  /// Runtimes disagree about such a row: some give NaN, and some a uniform one.
  [[nodiscard]] bool has_unguarded_empty_row() const {
    return !softmax_.guards_empty_rows &&
           count_rows([](char cell) { return cell == Mask::kHard; }) > 0;
  }

 private:
  [[nodiscard]] char cell(std::uint32_t j) const {
    const core::MaskEntry entry = core::mask_of(plan_, parameters_, j);
    if (entry.kind == core::MaskEntry::Kind::Blocks) {
      return Mask::kHard;
    }
    return is_soft(entry) ? Mask::kSoft : Mask::kVisible;
  }

  /// Whether every matrix admits key j for query i exactly when `admits(i, j)`.
  template <class Admits>
  [[nodiscard]] bool follows(Admits admits) const {
    for (std::uint32_t j = 0; j < node_.size; ++j) {
      const std::uint32_t query = j / softmax_.width % softmax_.queries;
      if ((cell(j) == Mask::kVisible) != admits(query, j % softmax_.width)) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] Mask::Pattern pattern() const {
    if (follows([](std::uint32_t, std::uint32_t) { return true; })) {
      return Mask::Pattern::Open;
    }
    if (follows(std::greater_equal<>())) {
      return Mask::Pattern::Causal;
    }
    return follows(std::less<>()) ? Mask::Pattern::Future : Mask::Pattern::Other;
  }

  /// The rows in which every cell meets `test`.
  template <class Test>
  [[nodiscard]] std::uint32_t count_rows(Test test) const {
    std::uint32_t rows = 0;
    for (std::uint32_t first = 0; first < node_.size; first += softmax_.width) {
      std::uint32_t k = 0;
      while (k < softmax_.width && test(cell(first + k))) {
        ++k;
      }
      rows += k == softmax_.width ? 1 : 0;
    }
    return rows;
  }

  [[nodiscard]] std::vector<std::string> grid() const {
    std::vector<std::string> rows(std::min(softmax_.queries, Mask::kLargestGrid));
    for (std::uint32_t i = 0; i < rows.size(); ++i) {
      for (std::uint32_t k = 0; k < std::min(softmax_.width, Mask::kLargestGrid); ++k) {
        rows[i] += cell(i * softmax_.width + k);
      }
    }
    return rows;
  }

  void add_penalty(Mask& mask) const {
    for (std::uint32_t j = 0; j < softmax_.mask.size(); ++j) {
      const graph::MaskEntry& entry = softmax_.mask[j];
      if (cell(j) == Mask::kSoft &&
          (mask.kind != Mask::Kind::Soft || -entry.offset < mask.beating_gap)) {
        mask.kind = Mask::Kind::Soft;
        mask.beating_gap = -entry.offset;
        mask.fills = entry.replaces;
        mask.vanishes = false;
        mask.real_leak = 1;
      }
    }
  }

  core::Plan plan_;
  const graph::Node& node_;
  const graph::Softmax& softmax_;
  const core::SoftmaxParameters& parameters_;
};

/// Boxes around 0 to look for a leak in, where no region gives one. Large values beat soft masks.
spec::Query boxes_around_zero(std::uint32_t size) {
  spec::Query boxes;
  for (const double reach : {1.0, 1e3, 1e6}) {
    boxes.cases.push_back({std::vector(size, spec::Enclosure{-reach, -reach}),
                           std::vector(size, spec::Enclosure{reach, reach}),
                           {spec::Clause()}});
  }
  return boxes;
}

class MaskCheck {
 public:
  MaskCheck(const graph::Graph& graph, const plan::CompiledPlan& compiled,
            const spec::Query* region, const Options& options)
      : graph_(graph), region_(region), context_(compiled, options) {
    report_.assumes_finite = region == nullptr;
  }

  MaskReport run(std::optional<std::size_t> axis) {
    if (axis) {
      find_positions(*axis);
    }
    if (region_ != nullptr) {
      Options hurried = context_.options();
      hurried.timeout_seconds *= kShareForBounds;
      const proof::Context for_bounds(context_.compiled(), hurried);
      bounds_ = bound_masks(for_bounds, region_->cases);
      was_hurried_ = for_bounds.must_stop();
    }
    describe_masks();
    if (axis) {
      decide();
    } else if (!bounds_.fault.empty()) {
      report_.warnings.push_back(bounds_.fault);
    }
    return std::move(report_);
  }

 private:
  void find_positions(std::size_t axis) {
    suspects_.input_positions = positions_along(graph_.inputs, axis);
    suspects_.output_positions = positions_along(graph_.outputs, axis);
    if (std::ranges::max(suspects_.input_positions) < 1) {
      throw Error(fmt::format("no input has several positions along axis {} (from 0)", axis));
    }
    if (std::ranges::max(suspects_.output_positions) < 0) {
      throw Error(fmt::format("no output has an axis {} (from 0)", axis));
    }
    for (const auto* ports : {&graph_.inputs, &graph_.outputs}) {
      for (const graph::Port& port : *ports) {
        if (axis >= port.shape.size()) {
          report_.warnings.push_back(
              fmt::format("`{}` has no axis {}, so the verdict is not about it", port.name, axis));
        }
      }
    }
  }

  void describe_masks() {
    for (std::uint32_t index = 0; index < context_.plan().layer_count(); ++index) {
      if (context_.plan().layer(index).primitive != core::Primitive::Softmax) {
        continue;
      }
      const MaskReader reader(graph_, context_.compiled(), index);
      Mask& mask = report_.masks.emplace_back(reader.describe());
      if (reader.has_unguarded_empty_row() && bounds_.fault.empty()) {
        bounds_.fault = context_.describe(core::Fault::EmptyRow, index);
      }
      const auto soft = std::ranges::find(bounds_.soft, index, &SoftMaskBounds::layer);
      if (soft != bounds_.soft.end()) {
        mask.vanishes = soft->all_vanish;
        mask.real_leak = soft->real_leak;
        mask.headroom = std::isfinite(soft->lead) ? std::optional(-soft->lead) : std::nullopt;
      }
      report_.real_leak = std::max(report_.real_leak, mask.real_leak);
    }
  }

  /// In real arithmetic no finite gap makes a weight 0.
  [[nodiscard]] Cuts proved_cuts() const {
    Cuts cuts;
    for (const SoftMaskBounds& soft : bounds_.soft) {
      if (context_.semantics() == core::Semantics::Float32) {
        cuts[context_.compiled().node(soft.layer)] = soft.vanishing;
      }
    }
    return cuts;
  }

  void decide() {
    const Dependence dependence(graph_, suspects_.input_positions, proved_cuts());
    for (std::uint32_t j = 0; j < suspects_.output_positions.size(); ++j) {
      const Position position = suspects_.output_positions[j];
      if (position >= 0 && dependence.of_outputs()[j] > position) {
        suspects_.outputs.push_back(j);
      }
    }
    if (suspects_.outputs.empty() && bounds_.fault.empty()) {
      report_.verdict = Verdict::Verified;
      return;
    }
    if (!suspects_.outputs.empty()) {
      look_for_leak(region_ != nullptr ? *region_ : boxes_around_zero(graph_.input_size()));
    }
    report_.verdict = report_.leak ? Verdict::Violated : Verdict::Unknown;
    if (!report_.leak) {
      const char* stop = context_.interrupted() ? "interrupted; " : "out of time; ";
      report_.reason = (was_hurried_ || context_.must_stop() ? stop : "") + doubt(dependence);
    }
  }

  void look_for_leak(const spec::Query& domain) {
    for (std::size_t i = 0; i < domain.cases.size() && !report_.leak && !context_.must_stop();
         ++i) {
      Options share = context_.options();
      share.timeout_seconds = (share.timeout_seconds - context_.seconds()) /
                              static_cast<double>(domain.cases.size() - i);
      report_.leak = find_leak(proof::Context(context_.compiled(), share), graph_, suspects_,
                               domain, domain.cases[i]);
    }
  }

  /// Why there is no proof.
  [[nodiscard]] std::string doubt(const Dependence& dependence) const {
    if (!bounds_.fault.empty()) {
      return "values are not shown to stay finite, and a NaN crosses any mask: " + bounds_.fault;
    }
    const std::uint32_t j = suspects_.outputs.front();
    const Position position = suspects_.output_positions[j];
    const std::string& name = graph_.nodes[dependence.entry(j, position)].name;
    const auto mask = std::ranges::find(report_.masks, name, &Mask::name);
    if (mask == report_.masks.end() || mask->kind != Mask::Kind::Soft) {
      return fmt::format(
          "output position {} may depend on input position {} by way of node `{}`, "
          "but no two inputs were found that show it",
          position, dependence.of_outputs()[j], name);
    }
    const char* why = "the bounds on its scores do not show that it holds";
    if (context_.semantics() == core::Semantics::Real) {
      why = "in real arithmetic a blocked key keeps some weight";
    } else if (region_ == nullptr) {
      why = "only a region can show that it holds";
    }
    return fmt::format("the mask at node `{}` is soft, and {}", name, why);
  }

  const graph::Graph& graph_;
  const spec::Query* region_;
  proof::Context context_;
  MaskBounds bounds_;
  bool was_hurried_ = false;
  Suspects suspects_;
  MaskReport report_;
};

}  // namespace

MaskReport check_masks(const graph::Graph& graph, const plan::CompiledPlan& compiled,
                       const spec::Query* region, std::optional<std::size_t> causal_axis,
                       const Options& options) {
  return MaskCheck(graph, compiled, region, options).run(causal_axis);
}

}  // namespace onnxverify::analysis
