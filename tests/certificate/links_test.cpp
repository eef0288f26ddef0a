// The chain from a model's file to its property, through the library and the command.
#include <doctest/doctest.h>

#include <bit>
#include <nlohmann/json.hpp>

#include "api/samples.h"
#include "certificate/format.h"
#include "cli/process.h"
#include "import/model_builder.h"
#include "onnxverify/certificate.h"

namespace onnxverify::testing {
namespace {

constexpr std::string_view kBox = "center 0.5 0.8\nradius 0.1\n";
constexpr std::string_view kClaim = "prove y[0] <= 2.3\n";

std::string positive_bytes() {
  return read_file(example_path("positive.onnx"), 1U << 20U);
}

Verifier verifier_of(std::string model = positive_bytes(), std::string_view box = kBox,
                     std::string_view claim = kClaim) {
  return {Model::from_bytes(std::move(model)), Region::from_text(std::string(box).append(claim))};
}

Certificate certificate_of(const Verifier& verifier, const Options& options = {}) {
  const std::optional<Certificate> made = certify(verifier, options).certificate;
  REQUIRE(made);
  return made.value_or(Certificate({}));
}

Names broken_for(const Verifier& verifier, const Options& options = {}) {
  const CheckResult result = check(certificate_of(verifier_of()), verifier, options);
  CHECK(result.is_accepted() == result.broken.empty());
  return result.broken;
}

TEST_CASE("a certificate holds for the same problem, however its files are written") {
  CHECK(broken_for(verifier_of()).empty());
  CHECK(broken_for({example("positive"), example_region("positive")}).empty());
  CHECK(broken_for(verifier_of(positive_bytes(), "# Again\r\nradius 1e-1\r\ncenter .5 .8\r\n"))
            .empty());
}

TEST_CASE("a change to the file alone breaks the model link") {
  const std::string doc_string = "\x32\x02hi";
  CHECK(broken_for(verifier_of(positive_bytes() + doc_string)) == Names{"model"});
}

TEST_CASE("the model link covers external data, even bytes of it that no tensor reads") {
  const ScratchFolder folder;
  ModelBuilder builder;
  const std::string y = builder.node("Mul", {builder.input({1}), builder.external({1}, "w", "4")});
  const std::string path = folder.write("model.onnx", builder.bytes({y}));
  const auto with_data = [&](const std::string& padding) {
    folder.write("w", padding + std::string("\0\0\x40\x40", 4));
    return Verifier(Model::from_file(path), Region::from_text("lower 0\nupper 1\nprove y[0] < 4"));
  };
  const Certificate made = certificate_of(with_data("same"));
  CHECK(check(made, with_data("same")).is_accepted());
  CHECK(check(made, with_data("else")).broken == Names{"model"});
}

TEST_CASE("a model's file is hashed once, to the digest of its bytes, in the background too") {
  const ScratchFolder folder;
  for (const bool ahead : {false, true}) {
    const std::string path = folder.write("model.onnx", positive_bytes());
    const Model model = Model::from_file(path);
    if (ahead) {
      hash_in_background(model);
    }
    const Verifier verifier(model, example_region("positive"));
    CHECK(broken_for(verifier).empty());
    std::filesystem::remove(path);
    CHECK(broken_for(verifier).empty());
  }
}

TEST_CASE("a change to one weight's last bit breaks the parameters link") {
  std::string model = positive_bytes();
  const auto weight = std::bit_cast<std::array<char, 4>>(0.7F);
  model.at(model.find(std::string_view(weight.data(), weight.size()))) ^= 1;
  CHECK(broken_for(verifier_of(model)) == Names{"model", "parameters", "plan"});
}

TEST_CASE("another function over the same parameters breaks the plan link") {
  std::string model = positive_bytes();
  model.replace(model.find("\x22\x04Relu"), 6, "\x22\x04Tanh");
  CHECK(broken_for(verifier_of(model)) == Names{"model", "plan"});
}

TEST_CASE("another box or other coordinates break the region link") {
  CHECK(broken_for(verifier_of(positive_bytes(), "center 0.5 0.8\nradius 0.09\n")) ==
        Names{"region"});
  CHECK(broken_for(verifier_of(positive_bytes(), std::string(kBox) + "normalize mean 0 std 2\n")) ==
        Names{"parameters", "plan", "region"});
}

TEST_CASE("a proof in real arithmetic does not pass for one of float32 executions") {
  Options real;
  real.semantics = Semantics::Real;
  const Certificate made = certificate_of(verifier_of(), real);
  CHECK(check(made, verifier_of(), real).is_accepted());
  CHECK(check(made, verifier_of()).broken == Names{"semantics"});
}

TEST_CASE("another claim breaks the property link") {
  for (const char* claim : {"prove y[0] <= 2.4", "prove y[0] < 2.3", "prove y[0] >= 2.3", ""}) {
    CHECK(broken_for(verifier_of(positive_bytes(), kBox, claim)) == Names{"property"});
  }
}

TEST_CASE("a forged certificate whose digests are right does not prove a false property") {
  const Verifier wrong = verifier_of(positive_bytes(), kBox, "prove y[0] <= 2.25");
  const Certificate refutation = certificate_of(wrong);
  CHECK(check(refutation, wrong).verdict == Verdict::Violated);
  certificate::Contents forged = refutation.contents();
  forged.evidence = certificate_of(verifier_of()).contents().evidence;
  const CheckResult result = check(Certificate(forged), wrong);
  CHECK(result.verdict == Verdict::Unknown);
  CHECK(result.broken == Names{"proof"});
}

TEST_CASE("a check that is interrupted breaks no link") {
  const std::atomic<bool> interrupt = true;
  Options options;
  options.interrupt = &interrupt;
  const CheckResult result = check(certificate_of(verifier_of()), verifier_of(), options);
  CHECK((!result.is_accepted() && result.broken.empty() && result.reason == "interrupted"));
}

TEST_CASE("the command writes a certificate, accepts it, and names what is broken") {
  const ScratchFolder folder;
  const std::string file = (folder.path() / "proof.cert").string();
  const std::string model = example_path("absolute.onnx");
  const std::string region = example_path("absolute.txt");
  REQUIRE(run_cli({model, region, "--certificate", file}).status == 0);
  const Finished accepted = run_cli({"check", file, model, region});
  CHECK((accepted.status == 0 && accepted.out.starts_with("VERIFIED")));

  const std::string other = folder.write("other.txt", "lower -1\nupper 1\nprove y[0] <= 0.5\n");
  const Finished refused = run_cli({"check", file, model, other, "--json"});
  CHECK((refused.status == 2 && mentions(refused.err, "broken link: property")));
  CHECK(nlohmann::json::parse(refused.out)["broken"] == Names{"property"});

  const std::string cut = folder.write("cut.cert", read_file(file, 1U << 20U).substr(0, 190));
  const Finished unread = run_cli({"check", cut, model, region});
  CHECK((unread.status == 2 && mentions(unread.err, "cut.cert: the certificate is cut short")));

  REQUIRE(run_cli({model, other, "--certificate", file}).status == 1);
  const Finished violated = run_cli({"check", file, model, other, "--json"});
  CHECK(violated.status == 1);
  CHECK(nlohmann::json::parse(violated.out)["counterexample"]["output"][0] > 0.5);
}

TEST_CASE("a certificate is not written over the region, or into a folder that is not there") {
  const ScratchFolder folder;
  const std::string region = folder.write("region.txt", "lower -1\nupper 1\nprove y[0] <= 2\n");
  const auto refusal = [&](const std::string& file) {
    return run_cli({example_path("absolute.onnx"), region, "--certificate", file}).err;
  };
  CHECK(mentions(refusal(region), "it would overwrite"));
  CHECK(mentions(refusal((folder.path() / "absent/proof.cert").string()), "there is no folder"));
}

TEST_CASE("without a verdict no certificate is written") {
  const ScratchFolder folder;
  const Finished run =
      run_cli({example_path("absolute.onnx"), example_path("absolute.txt"), "--method", "ibp",
               "--certificate", (folder.path() / "proof.cert").string()});
  CHECK((run.status == 3 && mentions(run.err, "was not written")));
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace
}  // namespace onnxverify::testing
