// Whole files: ports, reports, functions, external data, refusals, limits and damage.
#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "import/model_builder.h"
#include "onnxverify/error.h"
#include "support/files.h"

namespace onnxverify::testing {
namespace {

namespace fs = std::filesystem;

template <class Action>
std::string error_of(Action action) {
  try {
    static_cast<void>(action());
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

TEST_CASE("inputs are joined in graph order, and only the batch axis may be dynamic") {
  ModelBuilder m;
  m.input({-1, 3});
  const auto flags = m.input({2}, kBool);
  const auto inputs = m.model({flags}).inputs();
  CHECK(inputs[0].shape == Shape{1, 3});
  CHECK((inputs[1].offset == 3 && inputs[1].size == 2));
  CHECK(inputs[1].type == graph::ElementType::Boolean);
  CHECK(mentions(m.refusal(m.input({1, -1})), "axis 1 has no fixed size"));
}

TEST_CASE("a non-float input must be fixed, and a float one may be") {
  ModelBuilder m;
  const auto x = m.input({2});
  const auto y = m.node("Where", {m.input({2}, kBool), x, m.scalar(9)});
  const import::Model model = m.model({y});
  const graph::Graph graph = model.lower({{{2, 1}, {3, 0}}, {}});
  CHECK(run(graph, {5, 6, 0, 0}) == Floats{5, 9});
  CHECK(graph.fixed_inputs.size() == 2);
  CHECK(run(model.lower({{{0, 7}, {1, 7}, {2, 1}, {3, 0}}, {}}), Floats(4)) == Floats{7, 9});
  CHECK(mentions(m.refusal(y), "needs one fixed value"));
  CHECK(mentions(error_of([&] { return model.lower({{{2, 0.5}, {3, 0}}, {}}); }), "cannot be 0.5"));
  CHECK(model.inspect().unsupported.empty());
}

TEST_CASE("an input with an initializer keeps its value, unless it is asked for as an input") {
  ModelBuilder m;
  const auto shift = m.floats({2}, {10, 20});
  m.list_as_input(shift);
  const import::Model model = m.model({m.node("Sub", {m.input({1}), shift})});
  CHECK(model.inputs().size() == 1);
  CHECK(model.listed_inputs() == 2);
  CHECK(run(model.lower(), {1}) == Floats{-9, -19});
  CHECK(run(model.without_defaults().lower(), {3, 4, 1}) == Floats{-2, -3});
}

TEST_CASE("a hidden tensor can be appended to the outputs") {
  ModelBuilder m;
  const auto hidden = m.node("Neg", {m.input({1})});
  const import::Model model = m.model({m.node("Relu", {hidden})});
  CHECK(run(model.lower({{}, {hidden}}), {2}) == Floats{0, -2});
  CHECK(mentions(error_of([&] { return model.lower({{}, {"nope"}}); }), "no tensor `nope`"));
}

TEST_CASE("inspect says what became of each node") {
  ModelBuilder m;
  const auto x = m.node("Flatten", {m.input({1, 2, 1})});
  const auto hidden = m.node("Gemm", {x, m.node("Transpose", {m.random({2, 2})}), m.random({2})});
  const auto y = m.node("Mul", {hidden, m.node("Sigmoid", {hidden})});
  m.node("Hardmax", {y});
  Names lowerings;
  for (const import::NodeReport& node : m.model({y}).inspect().nodes) {
    lowerings.push_back(node.lowering);
  }
  CHECK(lowerings ==
        Names{"view", "folded", "Dense, Shift", "part of " + y, "Activation", "unused"});
}

TEST_CASE("everything unsupported is listed at once, by node") {
  ModelBuilder m;
  const auto x = m.input({1, 2});
  const auto first = m.node("Hardmax", {x});
  const auto behind = m.node("com.example:Relu", {m.node("Relu", {first})});
  const auto beside = m.node("Relu", {x}, {{"slope", 2.0F}});
  const auto y = m.node("Add", {behind, beside});
  const std::string message = m.refusal(y);
  CHECK(mentions(message, "node `" + first + "` (Hardmax)"));
  CHECK(mentions(message, "node `" + behind + "` (Relu): the operator of domain com.example"));
  CHECK(mentions(message, "node `" + beside + "` (Relu): attribute `slope`"));
  CHECK(m.model({y}).inspect().unsupported.size() == 3);
}

TEST_CASE("an input, output, value or type that is not handled is named") {
  ModelBuilder m;
  const auto x = m.input({1, 1, 2});
  CHECK(mentions(m.refusal(m.node("Relu", {x, x})), "input 1"));
  CHECK(mentions(m.refusal(m.node("Add", {x})), "input 1 is missing"));
  CHECK(mentions(m.refusal(m.outputs_of("MaxPool", {x}, 2, {{"kernel_shape", Integers{1}}})[1]),
                 "output 1"));
  CHECK(mentions(m.refusal(m.node("Softmax", {x}, {{"axis", 1.0F}})), "wrong type"));
  CHECK(mentions(m.refusal(m.node("Dropout", {x, "", m.integers({}, {1}, kBool)})),
                 "training_mode=1"));
  CHECK(mentions(m.refusal(m.node("Add", {x, m.raw({1}, kFloat16, "ab")})), "float16"));
  CHECK(mentions(m.refusal(m.node("Gelu", {x})), "needs opset 20"));
  for (const int opset : {6, 26}) {
    ModelBuilder other(opset);
    CHECK(mentions(other.refusal(other.input({1})), "from 7 to 25"));
  }
}

TEST_CASE("nodes may come in any order, but not in a cycle or under one name") {
  ModelBuilder m;
  m.add({"Neg", {"a"}, {"b"}});
  m.add({"Relu", {m.input({1})}, {"a"}});
  CHECK(m.run("b", {2}) == Floats{-2});
  m.add({"Relu", {"c"}, {"c"}});
  CHECK(mentions(m.refusal("c"), "cycle"));
  m.add({"Relu", {"b"}, {"a"}});
  CHECK(mentions(m.refusal("b"), "defined twice"));
}

TEST_CASE("local functions are inlined with their attributes and defaults") {
  ModelBuilder m;
  m.function("Leak", {{"LeakyRelu", {"in"}, {"out"}, {{"alpha", Reference{"slope"}}}}},
             {{"slope", 0.5F}});
  m.function("Twice", {{"local:Leak", {"in"}, {"t"}},
                       {"local:Leak", {"t"}, {"out"}, {{"slope", Reference{"second"}}}}});
  const auto x = m.input({1});
  CHECK(m.run(m.node("local:Twice", {x}), {-8}) == Floats{-2});
  CHECK(m.run(m.node("local:Twice", {x}, {{"second", 0.25F}}), {-8}) == Floats{-1});
  m.function("Loop", {{"local:Loop", {"in"}, {"out"}}});
  CHECK(mentions(m.refusal(m.node("local:Loop", {x})), "recursive"));
}

TEST_CASE("a model that leaves open which operator a node means is refused") {
  const auto refusal = [](auto prepare) {
    ModelBuilder m(12);
    prepare(m);
    return m.refusal(m.node("Softmax", {m.input({1, 2, 2})}));
  };
  const std::vector<NodeText> body{{"Relu", {"in"}, {"out"}}};
  CHECK(refusal([](ModelBuilder& m) { m.import_opset(12); }).empty());
  CHECK(refusal([](ModelBuilder& m) { m.import_opset(9); }).empty());
  CHECK(mentions(refusal([](ModelBuilder& m) { m.import_opset(13); }), "both opset 13 and"));
  CHECK(mentions(refusal([&](ModelBuilder& m) { m.function(":Softmax", body); }), "the name of"));
  CHECK(mentions(refusal([&](ModelBuilder& m) { m.function("F", body, {}, 99); }), "opset 99"));
}

TEST_CASE("functions that multiply without end are refused") {
  ModelBuilder m;
  m.function("F0", {{"Relu", {"in"}, {"out"}}});
  for (int level = 1; level <= 30; ++level) {
    const std::string inner = "local:F" + std::to_string(level - 1);
    m.function("F" + std::to_string(level), {{inner, {"in"}, {std::string(1000, 't')}},
                                             {inner, {std::string(1000, 't')}, {"out"}}});
  }
  CHECK(mentions(m.refusal(m.node("local:F30", {m.input({1})})), "past the limit"));
}

TEST_CASE("a tensor past the limit is refused before it is made") {
  ModelBuilder m;
  const auto x = m.input({1});
  const auto huge = m.list({1 << 20, 1 << 20, INT64_MAX});
  CHECK(mentions(m.refusal(m.node("Expand", {x, huge})), "past the limit"));
  CHECK(mentions(m.refusal(m.node("ConstantOfShape", {huge})), "past the limit"));
  CHECK(mentions(m.refusal(m.node("Tile", {x, m.list({1 << 30})})), "past the limit"));
  CHECK(mentions(m.refusal(m.node("Range", {m.list({0}), m.list({1 << 30}), m.list({1})})),
                 "past the limit"));
  CHECK(mentions(m.refusal(m.node("Reshape", {x, m.list(Integers(17, 1))})), "past the limit"));
  CHECK(mentions(m.refusal(m.raw({1 << 20, 1 << 20}, kFloat, "")), "past the limit"));
}

TEST_CASE("external data is read from inside the model's folder only") {
  const fs::path root =
      fs::temp_directory_path() / ("onnxverify-import-" + std::to_string(getpid()));
  fs::create_directories(root / "model");
  const std::string data("pad!\x00\x00\x40\x40", 8);
  write_file(root / "model/weights.bin", data);
  write_file(root / "outside.bin", data);
  fs::create_symlink(root / "outside.bin", root / "model/link.bin");
  const auto load = [&](const std::string& location, const std::string& offset = "4") {
    ModelBuilder m;
    const auto y = m.node("Mul", {m.input({1}), m.external({1}, location, offset)});
    write_file(root / "model/model.onnx", m.bytes({y}));
    CHECK(mentions(m.refusal(y), "tensor `t"));  // Loaded from bytes, it has no folder.
    return import::Model::from_file(root / "model/model.onnx");
  };
  CHECK(run(load("weights.bin").lower(), {2}) == Floats{6});
  CHECK(load("weights.bin").external_files() ==
        std::vector{fs::canonical(root / "model/weights.bin")});
  for (const std::string& location : Names{"../outside.bin", "link.bin", root / "outside.bin"}) {
    CHECK(mentions(error_of([&] { return load(location); }), "outside the model's folder"));
  }
  CHECK(mentions(error_of([&] { return load("absent.bin"); }), "missing"));
  CHECK(mentions(error_of([&] { return load("weights.bin", "5"); }), "cut short"));
  CHECK(mentions(error_of([&] { return load("weights.bin", "-4"); }), "not a number of bytes"));
  fs::remove_all(root);
}

TEST_CASE("a damaged file is refused, or gives a graph that runs") {
  ModelBuilder m;
  const auto image =
      m.node("Conv", {m.input({1, 1, 4}), m.random({2, 1, 2})}, {{"pads", Integers{1, 0}}});
  const auto pooled = m.node("MaxPool", {image}, {{"kernel_shape", Integers{2}}});
  const auto flat = m.node("Reshape", {pooled, m.list({1, -1})});
  const std::string bytes =
      m.bytes({m.node("Softmax", {m.node("Gemm", {flat, m.random({6, 2})})})});
  const auto attempt = [](const std::string& file) {
    return error_of([&] {
      const graph::Graph graph = import::Model::from_bytes(file).lower();
      return run(graph, Floats(graph.input_size()));
    });
  };
  REQUIRE(attempt(bytes).empty());
  CHECK(mentions(attempt("center 1 2\n"), "not an ONNX model"));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    // The last fields are the opset of a domain that this model does not use, and may be cut off.
    CHECK((at + 20 > bytes.size() || !attempt(bytes.substr(0, at)).empty()));
    for (const int flip : {0x01, 0x04, 0x80}) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      CHECK_NOTHROW(attempt(damaged));
    }
  }
  CHECK(mentions(m.refusal(m.raw({2}, kFloat, "abcd")), "4 bytes of data"));
}

TEST_CASE("the manual lists exactly the supported operators") {
  const std::string page = read_file(ONNXVERIFY_OPERATORS_PAGE, 1 << 20);
  const std::size_t begin = page.find("## Supported operators");
  std::istringstream section(page.substr(begin, page.find("\n## ", begin) - begin));
  Names listed;
  for (std::string row; std::getline(section, row);) {
    // Operators are the code spans of a table row's first cell.
    std::istringstream cell(row.starts_with("| `") ? row.substr(0, row.find('|', 1)) : "");
    for (std::string name; std::getline(cell, name, '`') && std::getline(cell, name, '`');) {
      listed.push_back(name);
    }
  }
  std::ranges::sort(listed);
  CHECK(listed == import::supported_operators());
}

}  // namespace
}  // namespace onnxverify::testing
