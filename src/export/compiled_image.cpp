#include "export/compiled_image.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/functions/floats.h"
#include "device/state.h"
#include "device/validate_plan.h"
#include "onnxverify/error.h"
#include "plan/claims.h"
#include "proof/context.h"

namespace onnxverify::exporter {
namespace {

using Term = core::RowTerm<float>;
using Words = std::vector<std::uint32_t>;
constexpr auto kSemantics = core::Semantics::Float32;

template <class Items>
std::uint32_t append(Words& words, const Items& items) {
  const std::size_t at = words.size();
  const auto bytes = std::as_bytes(std::span(items));
  words.resize(at + bytes.size() / sizeof(std::uint32_t));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(words).subspan(at)).begin());
  return static_cast<std::uint32_t>(at);
}

/// The least bound, zero or normal, that excludes the row.
float threshold_of(const plan::ClaimRow<float>& row) {
  const auto least = plan::round_up<float>(row.limit);
  return core::normal_above(
      row.is_excluded_by(least) ? least : std::nextafter(least, core::kInfinity<float>));
}

/// "Some class ties with class 0 or beats it", as the host would check it.
std::vector<plan::ClaimRow<float>> rows_against_first(core::Plan plan,
                                                      const spec::Contest& contest) {
  spec::Formula formula;
  spec::beaten(formula, contest, 0);
  spec::Query query{std::move(formula).take_rows(), {{}}, true};
  for (std::uint32_t row = 0; row < query.rows.size(); ++row) {
    query.cases[0].clauses.push_back({row});
  }
  return plan::lower_claims<float>(plan, query, query.cases[0], kSemantics).rows;
}

/// Each class's term as a rival, and the threshold. Where the host would compare the scores of a
/// Softmax for all of class 0's rivals, it would for any other winner's.
std::pair<std::vector<Term>, float> classes_of(core::Plan plan, const spec::Contest& contest) {
  const float sign = contest.greatest ? 1 : -1;
  const std::vector<plan::ClaimRow<float>> rows = rows_against_first(plan, contest);
  const bool on_scores = !rows.empty() && std::ranges::all_of(rows, [&](const auto& row) {
    return row.terms[0].layer != plan.output_index();
  });
  std::vector<Term> terms;
  for (std::uint32_t k = 0; k < contest.size; ++k) {
    Term term = {plan.output_index(), contest.offset + k, 0, 0};
    if (on_scores) {
      term = *std::ranges::find(rows[k == 0 ? 0 : k - 1].terms, k == 0 ? sign : -sign,
                                &Term::coefficient);
    }
    terms.push_back({term.layer, term.neuron, -sign, 0});
  }
  return {terms, threshold_of(on_scores ? rows[0] : plan::ClaimRow<float>{})};
}

void append_claims(Words& words, device::Image& image, core::Plan plan, const Brief& brief) {
  std::vector<device::Row> rows;
  std::vector<device::Contest> contests;
  Words clauses;
  const auto row_count = [&] { return static_cast<std::uint32_t>(rows.size()); };
  for (const spec::Contest& contest : brief.contests) {
    contests.push_back({row_count(), contest.size, contest.offset, contest.greatest ? 1.F : -1.F});
    const auto [terms, threshold] = classes_of(plan, contest);
    for (const Term& term : terms) {
      clauses.insert(clauses.end(), {1, row_count()});
      rows.push_back({append(words, std::array{term}), 1, threshold,
                      static_cast<std::uint32_t>(contests.size())});
    }
  }
  const plan::Claims<float> claims =
      plan::lower_claims<float>(plan, brief.query, brief.query.cases[0], kSemantics);
  for (const spec::Clause& clause : claims.clauses) {
    clauses.push_back(static_cast<std::uint32_t>(clause.size()));
    std::ranges::transform(clause, std::back_inserter(clauses),
                           [&](std::uint32_t row) { return row_count() + row; });
  }
  for (const plan::ClaimRow<float>& row : claims.rows) {
    if (std::ranges::count(row.terms, 0U, &Term::layer) != 0) {
      image.claims_read_input = 1;
    }
    rows.push_back({append(words, row.terms), static_cast<std::uint32_t>(row.terms.size()),
                    threshold_of(row), 0});
  }
  image.has_claims = brief.query.has_property ? 1 : 0;
  image.rows_at = append(words, rows);
  image.row_count = row_count();
  image.clauses_at = append(words, clauses);
  image.clause_words = static_cast<std::uint32_t>(clauses.size());
  image.contests_at = append(words, contests);
  image.contest_count = static_cast<std::uint32_t>(contests.size());
}

void append_reaches(Words& words, device::Image& image, std::span<const device::Reach> reaches) {
  const bool shared = std::ranges::all_of(reaches, [&](const device::Reach& reach) {
    const device::Reach& first = reaches[0];
    return reach.below == first.below && reach.above == first.above &&
           reach.lowest == first.lowest && reach.highest == first.highest;
  });
  image.reach_stride = shared ? 0 : 1;
  image.reaches_at = append(words, shared ? reaches.first(1) : reaches);
}

void append_work(Words& words, device::Image& image, core::Plan plan) {
  image.work_at = static_cast<std::uint32_t>(words.size());
  double work = 0;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    work += proof::layer_work(plan, plan.layer(index));
    if (work >= ONNXVERIFY_UNLIMITED) {
      throw Error("the model is too large for a device: it takes over 2^32 multiplications");
    }
    words.push_back(static_cast<std::uint32_t>(work));
  }
}

void note_needs(device::Image& image, core::Plan plan) {
  const auto bit = [](auto member) { return 1U << static_cast<unsigned>(member); };
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    image.primitives |= bit(layer.primitive);
    if (layer.primitive == core::Primitive::Linear ||
        layer.primitive == core::Primitive::LinearInt8) {
      const bool dense = plan.parameters<core::LinearParameters>(layer).geometry.is_dense();
      image.primitives |= dense ? 0 : bit(core::Feature::Convolution);
    } else if (layer.input_count > 1 ||
               (layer.input_count == 1 && plan.input(layer).tile != layer.tile)) {
      image.primitives |= bit(core::Feature::Scatter);
    }
    if (layer.primitive == core::Primitive::Activation) {
      image.functions |= bit(plan.parameters<core::Activation>(layer).function);
    }
  }
}

void choose_lanes(device::Image& image, core::Plan plan, std::optional<std::size_t> ram_bytes) {
  const bool has_tiles = image.last_rung != ONNXVERIFY_INTERVALS;
  for (image.lanes = has_tiles ? device::kMaxLanes : 1; image.lanes > 0; --image.lanes) {
    image.places = device::places_for(image, plan);
    if (!ram_bytes || image.places.end <= *ram_bytes) {
      return;
    }
  }
  throw Error(fmt::format("the workspace needs at least {} bytes, which is more than --ram {}{}",
                          image.places.end, ram_bytes.value_or(0),
                          has_tiles ? "; `--method ibp` needs less" : ""));
}

}  // namespace

CompiledImage::CompiledImage(const graph::Graph& graph, const Brief& brief,
                             const Settings& settings)
    : words_(device::kWordsOf<device::Image>) {
  if (settings.split_depth > device::kMaxSplitDepth) {
    throw Error(fmt::format("the split depth can be at most {}", device::kMaxSplitDepth));
  }
  const plan::CompiledPlan compiled(graph, settings.last_rung == ONNXVERIFY_INTERVALS
                                               ? plan::Layout::IntervalsOnly
                                               : plan::Layout::Compact);
  const core::Plan plan = compiled.view();
  device::Image image{};
  image.magic = device::kImageMagic;
  image.version = device::kImageVersion;
  image.last_rung = settings.last_rung;
  image.split_depth = settings.last_rung == ONNXVERIFY_SPLIT ? settings.split_depth : 0;
  note_needs(image, plan);
  append_work(words_, image, plan);
  append_reaches(words_, image, brief.reaches);
  append_claims(words_, image, plan, brief);
  image.plan_at = append(words_, compiled.words());
  if (std::max<std::size_t>({words_.size(), plan.header().values, plan.header().tile_neurons}) >=
      device::kCountLimit) {
    throw Error("the model is too large for a device: its Plan or its bounds pass 128 MB");
  }
  image.words = static_cast<std::uint32_t>(words_.size());
  choose_lanes(image, plan, settings.ram_bytes);
  std::memcpy(words_.data(), &image, sizeof image);
  image.checksum = core::plan_checksum(words_.data(), image.words);
  std::memcpy(words_.data(), &image, sizeof image);
}

std::vector<double> CompiledImage::most_work() const {
  const device::Image& image = view();
  const core::Plan plan = image.plan();
  const auto* through = image.at<std::uint32_t>(image.work_at);
  const double pass = through[plan.output_index()];
  const double rows = pass * (1.0 + image.row_count - image.contest_count);
  double crown = rows;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    crown += layer.has(core::Layer::kRefined) ? 2.0 * layer.size * through[index] : 0;
  }
  const double below_crown = rows + (image.contest_count != 0 ? pass : 0);
  const double boxes = std::ldexp(2.0, static_cast<int>(image.split_depth)) - 1;
  std::vector<double> work = {pass, below_crown, below_crown + crown, below_crown + boxes * crown};
  work.resize(image.last_rung + 1);
  return work;
}

double CompiledImage::longest_step() const {
  return view().lanes * most_work().front();
}

}  // namespace onnxverify::exporter
