#include <doctest/doctest.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "api/samples.h"
#include "cli/process.h"

namespace onnxverify::testing {
namespace {

using Json = nlohmann::json;

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

/// The JSON answer, after checking that the exit status goes with its verdict.
Json ask(std::vector<std::string> words) {
  words.emplace_back("--json");
  const Finished done = run_cli(words);
  Json answer = Json::parse(done.out);
  const Json statuses = {
      {"verified", 0}, {"none", 0}, {"violated", 1}, {"error", 2}, {"unknown", 3}};
  CHECK(statuses.at(answer.at("verdict")) == done.status);
  CHECK(answer.contains("reason") >= (done.status >= 2));
  return answer;
}

std::string pixel_query(std::string_view assertion, std::string_view type = "float32") {
  return fmt::format(
      "(vnnlib-version <2.0>)(declare-network net (declare-input X {0} [1,1])"
      "(declare-output Y {0} [1,1]))(assert (== X[0,0] 0.25))(assert {1})",
      type, assertion);
}

TEST_CASE("text shows the verdict, the bounds, the coordinates and the arithmetic") {
  const Finished done = run_cli({example_path("positive.onnx"), example_path("positive.txt")});
  CHECK(done.status == 0);
  CHECK(done.err.empty());
  CHECK(done.out.starts_with("VERIFIED"));
  for (const char* part :
       {"y[0]    1.90399", "2.2560", "margin", "model's own inputs", "every float32 execution"}) {
    CHECK(contains(done.out, part));
  }
}

TEST_CASE("each verdict has its exit status and its fields") {
  const std::string model = example_path("absolute.onnx");
  const std::string region = example_path("absolute.txt");
  const Json verified = ask({model, region});
  CHECK(verified.at("verdict") == "verified");
  CHECK(verified.at("margin") > 0);
  CHECK(verified.at("upper").at(0) >= 1);
  CHECK(verified.at("load_seconds") > 0);
  CHECK(ask({model, region, "--method", "ibp"}).at("verdict") == "unknown");
  CHECK(ask({model, example_path("pixel.txt")}).at("verdict") == "none");
  CHECK(ask({example_path("hard_mask.onnx"), example_path("scores.txt")}).at("upper").at(2) == 0);

  const Json violated = ask({example_path("soft_mask.onnx"), example_path("scores.txt")});
  REQUIRE(violated.at("verdict") == "violated");
  CHECK(violated.at("counterexample").at("input") == Json{1, 2, 1000000128});
}

TEST_CASE("a bound that does not exist is null") {
  const ScratchFolder folder;
  const Json answer =
      ask({test_model_path("gain.onnx"), folder.write("r", "lower 0\nupper 1e38\nprove y > -1")});
  CHECK(answer.at("upper").at(0).is_null());
  CHECK(answer.at("margin").is_null());
}

TEST_CASE("bad arguments and bad files get status 2 and one sentence") {
  const ScratchFolder folder;
  const std::string model = example_path("positive.onnx");
  const std::string region = example_path("positive.txt");
  const std::string cut = folder.write("cut.onnx", read_file(model, 1000).substr(0, 100));
  const std::vector<std::pair<std::vector<std::string>, std::string>> faults = {
      {{}, "MODEL is required"},
      {{model, region, "--method", "best"}, "one of auto, ibp"},
      {{model, region, "--timeout", "nan"}, "a number above 0"},
      {{model, region, "--threads", "-1"}, "a whole number"},
      {{model, "gone.txt"}, "cannot read gone.txt"},
      {{cut, region}, "cut.onnx"},
      {{model, model}, "binary"},
      {{model, example_path("wine.txt")}, "wine.txt:4:8: expected 1 value, or 2"},
      {{"eval", model, folder.write("rows.csv", "1,2\n1e39,2\n")}, "too large for float32"},
  };
  for (const auto& [words, message] : faults) {
    const Finished done = run_cli(words);
    CAPTURE(done.err);
    CHECK(done.status == 2);
    CHECK(done.out.empty());
    CHECK(contains(done.err, message));
    CHECK(ask(words).at("verdict") == "error");
  }
}

TEST_CASE("the timeout and Ctrl-C end a load that never would") {
  const ScratchFolder folder;
  const std::string pipe = (folder.path() / "silent").string();
  REQUIRE(mkfifo(pipe.c_str(), S_IRWXU) == 0);
  const std::string model = example_path("positive.onnx");
  CHECK(ask({model, pipe, "--timeout", "0.05"}).at("reason") == "out of time while loading");

  int writer = -1;
  const Finished done = run_cli({model, pipe}, [&](pid_t child) {
    writer = open(pipe.c_str(), O_WRONLY);  // Returns once the child is reading.
    kill(child, SIGINT);
  });
  close(writer);
  CHECK(done.status == 3);
  CHECK(contains(done.out, "interrupted"));
}

TEST_CASE("batch leaves behind a load that never ends, of a model or of a property") {
  const ScratchFolder folder;
  REQUIRE(mkfifo((folder.path() / "silent.txt").c_str(), S_IRWXU) == 0);
  folder.write("r.txt", "lower 0\nupper 1\nprove y < 2");
  const std::string rows = fmt::format("{0},silent.txt,0.05\nsilent.txt,r.txt,0.05\n{0},r.txt,30\n",
                                       example_path("pixel.onnx"));
  const Finished done = run_cli({"batch", folder.write("list.csv", rows)});
  CHECK(done.status == 0);
  std::istringstream lines(done.out);
  std::vector<std::string> reasons;
  for (std::string line; std::getline(lines, line);) {
    reasons.push_back(Json::parse(line).value("reason", "none"));
  }
  const std::string late = "out of time while loading";
  CHECK(reasons == std::vector<std::string>{late, late, "none"});
}

TEST_CASE(
    "a large property, which is solved on a thread of its own, gets its verdict or its error") {
  const ScratchFolder folder;
  const std::string region = "#" + std::string(1U << 22U, ' ') + "\nlower 0\nupper 1\nprove y < 2";
  const std::string model = example_path("pixel.onnx");
  CHECK(ask({model, folder.write("r.txt", region)}).at("upper").at(0) < 1.001);
  CHECK(ask({"verify", folder.write("r.txt", region), "--network", model}).at("verdict") ==
        "error");
}

TEST_CASE("a violated argmax names the class that wins, or those that tie") {
  const ScratchFolder folder;
  const auto words = [&](std::string_view point, std::string_view claim) {
    return std::vector<std::string>{
        test_model_path("pair.onnx"),
        folder.write("r.txt", fmt::format("center {}\nradius 0\nprove {}", point, claim))};
  };
  CHECK(contains(run_cli(words("1 2", "argmax(y) == 0")).out, "class 1 wins"));
  CHECK(contains(run_cli(words("2 2", "argmax(y) stable")).out, "classes 0, 1 tie"));
  CHECK(ask(words("1 2", "argmax(y) == 0 or argmin(y) == 1")).at("counterexample").at("classes") ==
        Json{1, 0});
}

TEST_CASE("eval prints a row of outputs for each row of inputs") {
  const ScratchFolder folder;
  CHECK(run_cli({"eval", test_model_path("pair.onnx"),
                 folder.write("rows.csv", "a,b\n0.1,2\n-3,4e10\n")})
            .out == "0.100000001,2\n-3,4e+10\n");
}

TEST_CASE("eval takes raw units with a region") {
  const ScratchFolder folder;
  CHECK(run_cli({"eval", example_path("pixel.onnx"), folder.write("rows.csv", "182\n"), "--region",
                 folder.write("region.txt", "lower 100\nupper 200\nnormalize mean 150 std 64\n")})
            .out == "0.5\n");
}

TEST_CASE("inspect lists nodes and memory, and keeps odd names as text") {
  const Json wine = ask({"inspect", example_path("wine.onnx")});
  CHECK(wine.at("inputs").at(0).at("shape") == Json{1, 13});
  CHECK(wine.at("nodes").size() == 10);
  CHECK(wine.at("flash_bytes") > 4 * (13 * 32 + 32 * 16));
  CHECK(wine.at("ram_bytes") > wine.at("interval_ram_bytes"));

  const Json odd = ask({"inspect", test_model_path("marked_up.onnx")});
  CHECK(odd.at("unsupported").size() == 1);
  CHECK(odd.at("nodes").at(0).at("name") == "\"</b>\\\x1b[2J*/");
  CHECK_FALSE(contains(run_cli({"inspect", test_model_path("marked_up.onnx")}).out, "\x1b"));
}

TEST_CASE("batch answers every row in order, and goes on after an error") {
  const ScratchFolder folder;
  folder.write("modèle.onnx", read_file(example_path("pixel.onnx"), 1000));
  std::string rows = "model,property,timeout\n";
  for (int i = 0; i < 20; ++i) {
    folder.write(fmt::format("{}.txt", i), fmt::format("lower 0\nupper 1\nprove y < {}",
                                                       i == 7 ? "?" : std::to_string(i + 2)));
    rows += fmt::format("modèle.onnx,{}.txt,30\r\n", i);
  }
  for (const char* jobs : {"1", "3"}) {
    const Finished done = run_cli({"batch", folder.write("list.csv", rows), "--jobs", jobs});
    CHECK(done.status == 2);
    std::istringstream lines(done.out);
    int row = 0;
    for (std::string line; std::getline(lines, line); ++row) {
      const Json answer = Json::parse(line);
      CHECK(answer.at("verdict") == (row == 7 ? "error" : "verified"));
      CHECK((row == 7 || answer.at("margin").get<double>() == doctest::Approx(row + 1)));
    }
    CHECK(row == 20);
  }
}

TEST_CASE("verify speaks the standard's format, and element types choose the semantics") {
  const ScratchFolder folder;
  const std::string model = example_path("pixel.onnx");
  const auto answer = [&](std::string_view assertion) {
    const Finished done =
        run_cli({"verify", folder.write("q", pixel_query(assertion)), "--network", "net=" + model});
    CHECK(done.status == 0);
    return done.out;
  };
  const std::string witness = "sat\nX float32 [1,1]\n0.25\nY float32 [1,1]\n0.25\n";
  CHECK(answer("(> Y[0,0] 1)") == "unsat\n");
  CHECK(answer("(< Y[0,0] 1)") == witness);
  CHECK(answer("(< X[0,0] 1)") == witness);
  const std::string real = folder.write("q", pixel_query("(> Y[0,0] 1)", "Real"));
  CHECK(ask({model, real}).at("semantics") == "real");
  CHECK(ask({model, real, "--semantics", "float32"}).at("semantics") == "float32");
  CHECK(run_cli({"verify", real}).status == 2);
  CHECK(run_cli({"--name"}).out == "onnxverify\n");
  CHECK(run_cli({"--version"}).out == fmt::format("{}\n", version()));
  CHECK(run_cli({"supports", "--onnx-element-types"}).out == "float32\nreal\n");
  CHECK(contains(run_cli({"supports", "--onnx-operators"}).out, "\nRelu\n"));
}

TEST_CASE("verify serialises an assignment as a TensorProto for each tensor") {
  const ScratchFolder folder;
  const std::filesystem::path out = folder.path() / "new/folder";
  const auto answer = [&](const std::string& query) {
    return run_cli({"verify", folder.write("q", query), "--network", example_path("pixel.onnx"),
                    "--serialise-assignments", out.string()});
  };
  CHECK(answer(pixel_query("(> Y[0,0] 1)")).out == "unsat\n");
  CHECK(std::filesystem::is_empty(out));
  CHECK(answer(pixel_query("(< Y[0,0] 1)")).out == "sat\n");
  // dims 1 and 1, data_type FLOAT, float_data 0.25, and then the name.
  const std::string fields("\x08\x01\x08\x01\x10\x01\x22\x04\x00\x00\x80\x3e\x42\x01", 14);
  CHECK(read_file(out / "X.pb", 100) == fields + "X");
  CHECK(read_file(out / "Y.pb", 100) == fields + "Y");
  CHECK(contains(answer("(declare-network n (declare-input X real [1]) (declare-output a/b real "
                        "[1]))(assert (== X[0] 0))")
                     .err,
                 "cannot name a file"));
  CHECK(run_cli({"supports", "--serialise-assignments"}).out == "true\n");
}

TEST_CASE("the competition's script always exits 0 and writes a result") {
  const ScratchFolder folder;
  const std::string script = ONNXVERIFY_SOURCE_ROOT "/tools/vnncomp/run_instance.sh";
  const auto result = [&](const std::string& model, const std::string& query) {
    const std::string results = folder.write("results.txt", "stale");
    CHECK(run_program(
              {script, "v1", "any", model, folder.write("a query.vnnlib", query), results, "10"})
              .status == 0);
    return read_file(results, 1000);
  };
  const std::string model = example_path("pixel.onnx");
  const std::string scalars =
      "(declare-const X_0 Real)(declare-const Y_0 Real)(assert (= X_0 0.25))";
  CHECK(result(model, scalars + "(assert (<= Y_0 1))") == "sat\n((X_0 0.25)\n (Y_0 0.25))\n");
  CHECK(result(model, scalars + "(assert (>= Y_0 1))") == "unsat\n");
  CHECK(result(fmt::format("[('net', '{}')]", model), pixel_query("(> Y[0,0] 1)")) == "unsat\n");
  CHECK(result(model, scalars + "(assert") == "error\n");
}

}  // namespace
}  // namespace onnxverify::testing
