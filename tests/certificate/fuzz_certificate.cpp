// A libFuzzer target for the reader of certificates, and for the checker behind it. Any input must
// give a finding or an onnxverify::Error, and none may prove a property that is false.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "certificate/absolute.h"
#include "certificate/format.h"
#include "onnxverify/error.h"

namespace onnxverify::certificate {
namespace {

void try_certificate(const std::string& bytes) {
  static const Absolute false_problem(0.125);
  try {
    const Contents contents = decode(bytes, "c");
    if (encode(contents) != bytes ||
        false_problem.check(contents.evidence).verdict == Verdict::Verified) {
      std::abort();
    }
  } catch (const Error&) {
    return;  // A refusal is a right answer.
  }
}

/// The input laid over a well-formed file, which saves the fuzzer from finding one.
std::string overlaid(const std::string& changes) {
  CaseProof proof = Absolute::by_neuron_split();
  proof.rounds[0].tiles = {{1, {0, 3}, {0}, Absolute::slopes({0.5, 0})}};
  proof.inputs = Absolute::by_input_split().inputs;
  std::string file = encode({{}, Arithmetic::Native, {{proof}, {}}});
  for (std::size_t i = 0; i + 1 < changes.size(); i += 2) {
    file[file.size() - 1 - static_cast<std::uint8_t>(changes[i]) % file.size()] = changes[i + 1];
  }
  return file;
}

}  // namespace
}  // namespace onnxverify::certificate

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnxverify::certificate;
  const std::string bytes(data, data + size);
  try_certificate(bytes);
  try_certificate(overlaid(bytes));
  return 0;
}
