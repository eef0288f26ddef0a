// The checker and the file, on proofs that no search made. This program links no search code.
#include <doctest/doctest.h>

#include <cmath>

#include "certificate/absolute.h"
#include "certificate/format.h"
#include "scratch.h"
#include "soundness/networks.h"

namespace onnxverify::certificate {
namespace {

using testing::check_refused;

constexpr double kTrueLimit = -0.25;

void check_flaw(const Finding& finding, std::string_view expected) {
  CAPTURE(finding.reason);
  CHECK(finding.verdict == Verdict::Unknown);
  CHECK(!finding.was_stopped);
  CHECK(finding.reason.find(expected) != std::string::npos);
}

/// Damages the tree of the proof by a neuron split.
template <class Damage>
void check_tree_flaw(Damage damage, std::string_view expected) {
  CaseProof proof = Absolute::by_neuron_split();
  damage(proof.rounds[0].trees[0]);
  check_flaw(Absolute(kTrueLimit).check(proof), expected);
}

std::vector<CaseProof> good_proofs() {
  return {Absolute::by_slopes(), Absolute::by_neuron_split(), Absolute::by_input_split()};
}

/// Has a part of every kind.
std::string full_file() {
  CaseProof proof = Absolute::by_neuron_split();
  proof.rounds[0].flags |= Round::kOutputs | Round::kKeeps;
  proof.rounds[0].tiles = {{3, {0, 1}, {0, 1}, Absolute::slopes({0.5, 0, 0.25, 1})}};
  proof.inputs = Absolute::by_input_split().inputs;
  return encode({{}, Arithmetic::Native, {{proof}, {}}});
}

TEST_CASE("slopes, a neuron split and an input split each prove what CROWN alone does not") {
  const Absolute problem(kTrueLimit);
  check_flaw(problem.check(Absolute::by_crown()), "do not exclude clause 0");
  for (const CaseProof& proof : good_proofs()) {
    const Finding finding = problem.check(proof);
    CHECK(finding.verdict == Verdict::Verified);
    CHECK(!finding.needed_float);
  }
}

TEST_CASE("no proof is accepted for a property that fails at one point") {
  for (const CaseProof& proof : good_proofs()) {
    check_flaw(Absolute(0).check(proof), "the bounds do not");
  }
}

TEST_CASE("a dropped leaf is refused") {
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].leaves.pop_back(); },
                  "the leaves do not cover the region: node 2 has no leaf");
  check_tree_flaw([](NeuronTree& tree) { tree = {}; }, "node 0 has no leaf");
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].leaves[1].node = 1; },
                  "node 1 is used twice");
  check_tree_flaw([](NeuronTree& tree) { tree.splits[0].node = 1; }, "before any split");
  CaseProof proof = Absolute::by_input_split();
  proof.inputs.leaves = {2};
  check_flaw(Absolute(kTrueLimit).check(proof), "do not cover the region: node 1 has no leaf");
}

TEST_CASE("every leaf of a long tree is kept, and must hold, whichever block it is in") {
  constexpr std::uint32_t kSplits = 200;
  const auto check_with = [](std::uint32_t weak_node) {
    CaseProof proof = Absolute::by_crown();
    NeuronTree& tree = Absolute::add_tree(proof, {});
    // Slices come off the second ReLU's input from 1 down to 0, and the last half is x >= 0.
    for (std::uint32_t k = 0; k < kSplits; ++k) {
      tree.splits.push_back(
          {k == 0 ? 0 : 2 * k - 1, Absolute::kRelu, 1, 1 - static_cast<float>(k + 1) / kSplits});
    }
    for (std::uint32_t node = 2; node <= 2 * kSplits; node += 2) {
      tree.add_leaf(node, std::vector{node == weak_node ? 0.0F : 1.0F},
                    std::vector<Multiplier>{{0, 1}}, std::vector<float>{0, 0});
    }
    Absolute::add_leaf(tree, 2 * kSplits - 1, {1, 0}, {{1, 1}});
    REQUIRE(tree.blocks.size() > 2);
    return Absolute(kTrueLimit).check(decode(encode({{}, {}, {{proof}, {}}}), "c").evidence);
  };
  CHECK(check_with(0).verdict == Verdict::Verified);
  for (const std::uint32_t node : {2U, kSplits, 2 * kSplits}) {
    check_flaw(check_with(node), "do not exclude clause 0");
  }
}

TEST_CASE("a slope out of range is refused wherever it stands") {
  for (const float slope : {1.5F, -1.0F, -1e-9F, NAN}) {
    const Positions bad = Absolute::slopes({1, slope});
    check_flaw(Absolute(kTrueLimit).check(Absolute::by_neuron_split(slope)),
               "tree 0: leaf 1: a slope is out of range");
    CaseProof proof = Absolute::by_slopes();
    proof.rounds[0].tiles = {{3, {0}, {0, 1}, bad}};
    check_flaw(Absolute(kTrueLimit).check(proof), "tile 0: a slope is out of range");
    proof.rounds[0].positions = bad;
    check_flaw(Absolute(kTrueLimit).check(proof), "round 0: a slope is out of range");
  }
}

TEST_CASE("a negative multiplier or weight is refused") {
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].multipliers[0].size = -1; },
                  "a multiplier is negative");
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].multipliers[0].size = INFINITY; },
                  "a multiplier is not a finite number");
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].weights[0] = -1; }, "a weight is negative");
}

TEST_CASE("a leaf whose numbers are allowed but do not work is refused") {
  const std::string_view refusal = "do not exclude clause 0";
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].multipliers[0].size = 0; }, refusal);
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].multipliers[0].end = 1; }, refusal);
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].multipliers[0].end = 2; }, refusal);
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].multipliers[0].size = 3e38F; }, refusal);
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].weights[0] = 0; }, refusal);
}

TEST_CASE("indices and counts that do not fit the model are refused") {
  check_tree_flaw([](NeuronTree& tree) { tree.objective = 1; }, "there is no clause 1");
  check_tree_flaw([](NeuronTree& tree) { tree.splits[0].layer = 1; }, "not an activation");
  check_tree_flaw([](NeuronTree& tree) { tree.splits[0].neuron = 2; }, "there is no neuron 2");
  check_tree_flaw([](NeuronTree& tree) { tree.splits[0].point = NAN; }, "not a finite number");
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].weights.pop_back(); }, "number of weights");
  check_tree_flaw([](NeuronTree& tree) { tree.blocks[0].positions.codes[0] = 0xFF; },
                  "number of slopes");
  check_flaw(Absolute(kTrueLimit).check(Evidence{}), "it covers 0 boxes, and the region has 1");
}

TEST_CASE("a split beyond a range leaves one empty half, and the other must still be proved") {
  CaseProof proof = Absolute::by_crown();
  NeuronTree& tree = Absolute::add_tree(proof, {{0, Absolute::kRelu, 0, -5}});
  Absolute::add_leaf(tree, 1, {1, 0});
  Absolute::add_leaf(tree, 2, {1, 1});
  CHECK(Absolute(kTrueLimit).check(proof).verdict == Verdict::Verified);
  proof.rounds[0].trees[0].splits[0].point = 5;
  check_flaw(Absolute(kTrueLimit).check(proof), "do not exclude clause 0");
  proof = Absolute::by_input_split();
  proof.inputs.splits[0].point = 5;
  CHECK(Absolute(kTrueLimit).check(proof).verdict == Verdict::Verified);
  check_flaw(Absolute(0).check(proof), "do not prove input leaf 1");
}

TEST_CASE("a tree for an end proves what rests on that end, and only from the layers below it") {
  // y = relu(relu(x) - relu(x) - 0.25) = 0. CROWN lets the last ReLU's input, layer 3, reach 0.25.
  soundness::Network network({-1}, {1});
  network.dense(0, {1, 1});
  network.then(core::Activation{});
  network.dense(network.last(), {1, -1});
  network.then(graph::Shift{{{-0.25}}});
  network.then(core::Activation{});
  const auto check_with = [&](auto change) {
    NeuronTree tree;
    tree.layer = 3;
    tree.objective = 1;
    tree.splits = {{0, 2, 0, 0}};
    tree.add_leaf(1, {}, {}, std::vector<float>{0, 0});
    tree.add_leaf(2, {}, {}, std::vector<float>{1, 1});
    change(tree);
    const Round round = {Round::kRelaxes, {{2, 1, {0, 1}}}, Absolute::slopes({0, 0}), {}, {tree}};
    const spec::Query above = {{{{{spec::Term::Side::Output, 0, {-1, -1}}}, {-0.01, -0.01}}},
                               {{{{-1, -1}}, {{1, 1}}, {{0}}}},
                               true};
    return check(plan::CompiledPlan(network.graph, core::Layout::Host), above,
                 {{{{round}, {}}}, {}}, {});
  };
  CHECK(check_with([](NeuronTree&) {}).verdict == Verdict::Verified);
  check_flaw(check_with([](NeuronTree& tree) { tree.objective = 0; }), "do not exclude clause 0");
  check_flaw(check_with([](NeuronTree& tree) { tree.objective = 2; }), "its end is out of range");
  check_flaw(check_with([](NeuronTree& tree) { tree.layer = 9; }), "there is no layer 9");
  check_flaw(check_with([](NeuronTree& tree) { tree.splits[0].layer = 4; }), "comes after the end");
  check_flaw(check_with([](NeuronTree& tree) { tree.blocks[0].leaves.pop_back(); }),
             "node 2 has no leaf");
}

TEST_CASE("an empty leaf does not bound the end that its lane had in a wider layer") {
  // Layer 3 is wide, and layer 5 has one neuron. The sanitizers see a step outside it.
  constexpr std::uint32_t kWide = 96;
  soundness::Network network({-1}, {1});
  for (const std::uint32_t weights : {1U, kWide, kWide}) {
    network.dense(network.last(), std::vector<float>(weights, 1));
    network.then(core::Activation{});
  }
  NeuronTree tree;
  tree.layer = 5;
  tree.splits = {{0, 2, 0, -5}};
  tree.add_leaf(1, {}, {}, {});
  tree.add_leaf(2, {}, {}, {});
  const Round round = {Round::kRelaxes, {}, {}, {{3, {2 * (kWide - 1)}, {}, {}}}, {tree}};
  const spec::Query below = {
      {{{{spec::Term::Side::Output, 0, {1, 1}}}, {0, 0}}}, {{{{-1, -1}}, {{1, 1}}, {{0}}}}, true};
  Options options;
  options.threads = 1;
  check_flaw(check({network.graph, core::Layout::Host}, below, {{{{round}, {}}}, {}}, options),
             "do not exclude clause 0");
}

TEST_CASE("a tree past the limit of depth is refused") {
  CaseProof proof;
  for (std::uint32_t split = 0; split <= kMostDepth; ++split) {
    proof.inputs.splits.push_back({2 * split, 0, 0, 0});
  }
  check_flaw(Absolute(kTrueLimit).check(proof), "deeper than the limit of 4096");
}

TEST_CASE("a box is proved only if every part of it is free of faults") {
  // log(x - abs(x) + shift), which fails near x = -1 unless the shift is above 2.
  const auto check_logarithm = [](double shift, const CaseProof& proof) {
    soundness::Network network({-1}, {1});
    network.add(graph::Add{true}, {0, network.then(core::Activation{core::Function::Abs})}, 1);
    network.then(graph::Shift{{{shift}}});
    network.then(core::Activation{core::Function::Log});
    const spec::Query nothing_unsafe = {{}, {{{{-1, -1}}, {{1, 1}}, {}}}, true};
    return check({network.graph, core::Layout::Host}, nothing_unsafe, {{proof}, {}}, {});
  };
  check_flaw(check_logarithm(2.5, {}), "nothing shows that the model is defined");
  CHECK(check_logarithm(2.5, Absolute::by_input_split()).verdict == Verdict::Verified);
  check_flaw(check_logarithm(1.5, {{Round{}}, {}}), "nothing shows that the model is defined");
  check_flaw(check_logarithm(1.5, Absolute::by_input_split()), "do not prove input leaf 1");
}

TEST_CASE("a second-order round stands alone and once, and proves no false claim") {
  Round round;
  round.flags = Round::kSecondOrder;
  check_flaw(Absolute(0.5).check(CaseProof{{round}, {}}), "do not exclude clause 0");
  const Absolute problem(kTrueLimit);
  check_flaw(problem.check(CaseProof{{round, round}, {}}), "more than one round");
  CaseProof proof = Absolute::by_neuron_split();
  proof.rounds[0].flags |= Round::kSecondOrder;
  check_flaw(problem.check(proof), "unknown flags");
  proof.rounds[0].flags = Round::kSecondOrder;
  check_flaw(problem.check(proof), "allow no slopes or splits");
}

TEST_CASE("a counterexample must lie in the region and break the property") {
  const Absolute problem(0.5);
  const Finding finding = problem.check(Evidence{{}, {-0.25}});
  REQUIRE(finding.verdict == Verdict::Violated);
  CHECK(finding.counterexample.value_or(Counterexample()).output == std::vector{0.25F});
  check_flaw(problem.check(Evidence{{}, {1}}), "keeps the property");
  check_flaw(problem.check(Evidence{{}, {NAN}}), "outside the region");
  check_flaw(problem.check(Evidence{{}, {0, 0}}), "has 2 inputs, not 1");
  check_flaw(Absolute(10).check(Evidence{{}, {3}}), "outside the region");
}

TEST_CASE("positions come back exactly, at every length") {
  const std::vector<float> values = {0, 1, -1, 0.3F, -0.7F, 1, 1e-30F, 0, 0.99999994F};
  std::vector<float> some;
  for (std::size_t count = 0; count <= 50; some.push_back(values[count++ % values.size()])) {
    CHECK(Positions::pack(some).view().unpack(count) == some);
    CHECK(!Positions::pack(some).view().unpack(count + 4));
  }
}

TEST_CASE("SHA-256 runs over the model and then its external data") {
  const testing::ScratchFolder folder;
  const std::vector<std::filesystem::path> files = {folder.write("b", "b"), folder.write("c", "c")};
  const Digest digest = digest_of_files(folder.write("a", "a"), 1, files);
  CHECK(digest == digest_of("abc"));
  CHECK((digest[0] == 0xBA && digest[1] == 0x78 && digest[30] == 0x15 && digest[31] == 0xAD));
}

TEST_CASE("a file reads back as it was written, and is refused if it is cut anywhere") {
  const std::string file = full_file();
  CHECK(encode(decode(file, "c")) == file);
  CHECK(Absolute(kTrueLimit).check(decode(file, "c").evidence).verdict == Verdict::Verified);
  for (std::size_t size = 0; size < file.size(); ++size) {
    check_refused([&] { decode(file.substr(0, size), "c"); }, "c: the certificate is cut short");
  }
  check_refused([&] { decode(file + '\n', "c"); }, "more bytes after the end");
  check_refused([&] { decode("center 0 0\n", "c"); }, "c: it is not a certificate");
  check_refused([&] { decode(std::string(file).replace(8, 1, "\2"), "c"); }, "of version 2");
}

TEST_CASE("no changed byte makes a file prove a false property") {
  const std::string file = full_file();
  const Absolute problem(0.125);
  std::size_t replayed = 0;
  const std::size_t past_digests = 12 + 5 * sizeof(Digest);
  for (std::size_t place = past_digests; place < file.size(); ++place) {
    for (const int change : {0x01, 0x02, 0x40, 0x80, 0xFF}) {
      std::string damaged = file;
      damaged[place] = static_cast<char>(damaged[place] ^ change);
      try {
        CHECK(problem.check(decode(damaged, "c").evidence).verdict != Verdict::Verified);
        ++replayed;
      } catch (const Error&) {
        continue;  // A refusal is a right answer.
      }
    }
  }
  CHECK(replayed > file.size());
}

}  // namespace
}  // namespace onnxverify::certificate
