#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "api/samples.h"
#include "cli/process.h"

namespace onnxverify::testing {
namespace {

using Json = nlohmann::json;

/// Runs the command as text, which must hold `shown`, and returns its JSON.
Json answer(std::vector<std::string> words, int status, const std::vector<std::string>& shown) {
  const Finished text = run_cli(words);
  for (const std::string& part : shown) {
    CHECK_MESSAGE((text.out + text.err).find(part) != std::string::npos, part, " in ", text.out);
  }
  words.emplace_back("--json");
  const Finished done = run_cli(words);
  CHECK(text.status == status);
  CHECK(done.status == status);
  return Json::parse(done.out);
}

TEST_CASE("masks draws the mask, and says what a structural proof assumes") {
  const Json proved =
      answer({"masks", example_path("causal_attention.onnx"), "--causal-axis", "1"}, 0,
             {"VERIFIED", "assumes finite values", "hard mask, causal", "o o . ."});
  CHECK(proved.at("real_leak") == 0);
  CHECK(proved.at("masks").at(0).at("pattern") == "causal");
}

TEST_CASE("masks shows a leak and a beaten penalty") {
  const Json leak = answer({"masks", example_path("leaky_attention.onnx"),
                            example_path("tokens.txt"), "--causal-axis", "1"},
                           1, {"VIOLATED", "node `weights`"});
  CHECK(leak.at("counterexample").at("input") != leak.at("counterexample").at("other_input"));
  const Json soft = answer({"masks", example_path("soft_mask.onnx"), example_path("scores.txt")}, 0,
                           {"soft mask", "1e+09 above", "not ruled out"});
  CHECK(soft.at("real_leak") == 1);
}

TEST_CASE("budget gives outputs, layers and the costliest of them") {
  const Json found = answer({"budget", example_path("norm_relu.onnx"), example_path("image.txt")},
                            0, {"y[31]", "own rounding", "inherited shift", "largest shares"});
  CHECK(found.at("error").size() == 32);
  const Json& norm = found.at("layers").at(2);
  CHECK(norm.at("name") == "bn1");
  CHECK(norm.at("rounding") > 0);
  CHECK(norm.at("input_shift") > 0);
}

TEST_CASE("radius gives certified accuracy over the rows of a file") {
  // The model gives its input back, so each row's radius is half of its lead.
  const ScratchFolder folder;
  folder.write("rows.csv", "4,0\n0,1\n3,0\n0,8\n");
  const std::vector<std::string> words = {
      "radius", test_model_path("pair.onnx"),
      folder.write("region.txt", "center rows.csv\nradius 1\nprove argmax(y) stable\n"), "--labels",
      folder.write("labels.csv", "label\r\n0\r\n1\r\n1\r\n1\r\n")};
  const Json found = answer(words, 1, {"certified accuracy  2 of 4", "misclassified"});
  CHECK(found.at("accuracy") == 0.75);
  CHECK(found.at("certified_accuracy") == 0.5);
  CHECK(found.at("rows").at(2).at("refuted") == 0);
  CHECK(found.at("rows").at(2).at("proved").is_null());
  CHECK(found.at("rows").at(3).at("proved") > 3.95);
  CHECK(found.at("rows").at(3).at("refuted") == 4);

  folder.write("labels.csv", "0\n1\n0.5\n1\n");
  CHECK(answer(words, 2, {"label 2 (from 0)"}).at("verdict") == "error");
}

}  // namespace
}  // namespace onnxverify::testing
