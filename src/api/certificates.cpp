#include <fmt/format.h>

#include <utility>

#include "api/problem.h"
#include "certificate/checker.h"
#include "certificate/format.h"
#include "certificate/recorder.h"
#include "onnxverify/certificate.h"
#include "support/files.h"

namespace onnxverify {
namespace {

using certificate::Digest;
using certificate::Links;

std::string hex(const Digest& digest) {
  std::string text;
  for (const std::uint8_t byte : digest) {
    text += fmt::format("{:02x}", byte);
  }
  return text;
}

Digest digest_of_models(const Networks& models) {
  if (models.size() == 1) {
    return models.begin()->second.loaded().digest().get();
  }
  std::string lines;
  for (const auto& [name, model] : models) {
    lines += fmt::format("{}  {}\n", hex(model.loaded().digest().get()), name);
  }
  return certificate::digest_of(lines);
}

Links links_of(const api::Problem& problem, const spec::Query& query, Semantics semantics) {
  const spec::Region* region = problem.region();
  const api::Normalization units = region != nullptr
                                       ? api::make_normalization(region->mean, region->deviation)
                                       : api::Normalization();
  const Digest parameters = certificate::digest_of_parameters(problem.graph());
  return {digest_of_models(problem.models()),
          parameters,
          certificate::digest_of_plan(problem.plan(), parameters),
          certificate::digest_of_region(query, units.terms.values, units.factors.values),
          semantics,
          certificate::digest_of_property(query)};
}

std::vector<CheckResult::Link> side_by_side(const Links& certified, const Links& found) {
  const auto word = [](Semantics semantics) {
    return semantics == Semantics::Real ? "real" : "float32";
  };
  return {{"model", hex(certified.model), hex(found.model)},
          {"parameters", hex(certified.parameters), hex(found.parameters)},
          {"plan", hex(certified.plan), hex(found.plan)},
          {"region", hex(certified.region), hex(found.region)},
          {"semantics", word(certified.semantics), word(found.semantics)},
          {"property", hex(certified.property), hex(found.property)}};
}

void take_finding(certificate::Finding finding, CheckResult& result) {
  result.verdict = finding.verdict;
  result.reason = std::move(finding.reason);
  result.counterexample = std::move(finding.counterexample);
  if (!result.is_accepted() && !finding.was_stopped) {
    result.broken = {"proof"};
    result.reason = "broken link: proof: " + result.reason;
  }
  if (finding.needed_float) {
    result.warnings.emplace_back(
        "part of the proof fell short in double and held in float32 arithmetic, which is as sound");
  }
}

}  // namespace

Certificate::Certificate(certificate::Contents contents)
    : contents_(std::make_shared<const certificate::Contents>(std::move(contents))) {}

Certificate Certificate::from_file(const std::filesystem::path& path) {
  return from_bytes(read_file(path, certificate::kMostBytes), path.string());
}

Certificate Certificate::from_bytes(std::string_view bytes, const std::string& name) {
  return Certificate(certificate::decode(bytes, name));
}

std::string Certificate::bytes() const {
  return certificate::encode(*contents_);
}

void Certificate::write(const std::filesystem::path& path) const {
  write_file_in_pieces(path, [this](const PutBytes& put) { certificate::encode(*contents_, put); });
}

void hash_in_background(const Model& model) {
  // If no thread can be started, it is left for the first use.
  model.loaded().digest(std::launch::async | std::launch::deferred);
}

Certified certify(const Verifier& verifier, const Options& options) {
  const api::Problem& problem = verifier.problem();
  Options rest = options;
  const std::shared_ptr<const spec::Query> query = problem.query_in_time(rest);
  if (!query) {
    return {problem.unanswered(options), std::nullopt};
  }
  certificate::Recorder recorder;
  Certified result = {problem.solve(*query, rest, &recorder), std::nullopt};
  if (result.outcome.verdict != Verdict::Verified && result.outcome.verdict != Verdict::Violated) {
    return result;
  }
  if (std::optional<certificate::Evidence> evidence = std::move(recorder).finish()) {
    result.certificate.emplace(certificate::Contents{links_of(problem, *query, options.semantics),
                                                     options.arithmetic, std::move(*evidence)});
  }
  return result;
}

CheckResult check(const Certificate& certificate, const Verifier& verifier,
                  const Options& options) {
  const certificate::Contents& contents = certificate.contents();
  const api::Problem& problem = verifier.problem();
  const std::shared_ptr<const spec::Query> query = problem.query(contents.arithmetic);
  CheckResult result;
  result.links = side_by_side(contents.links, links_of(problem, *query, options.semantics));
  for (const CheckResult::Link& link : result.links) {
    if (link.certified != link.found) {
      result.reason += (result.broken.empty() ? "" : ", ") + link.name;
      result.broken.push_back(link.name);
    }
  }
  if (!result.broken.empty()) {
    result.reason = (result.broken.size() > 1 ? "broken links: " : "broken link: ") + result.reason;
    return result;
  }
  Options as_solved = options;
  as_solved.arithmetic = contents.arithmetic;
  take_finding(certificate::check(problem.plan(), *query, contents.evidence, as_solved), result);
  if (result.counterexample) {
    problem.declare_inputs(*result.counterexample);
  }
  return result;
}

}  // namespace onnxverify
