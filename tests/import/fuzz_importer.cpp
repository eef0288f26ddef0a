// A libFuzzer target for the importer. Any bytes must give an onnxverify::Error or a Graph that is
// well formed: the reference interpreter checks each index and size as it runs.
#include <cstddef>
#include <cstdint>
#include <string>

#include "import/import.h"
#include "onnxverify/error.h"
#include "support/reference.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnxverify;
  constexpr std::size_t kMostElementsToRun = 5000;
  try {
    const graph::Graph graph = import::Model::from_bytes({data, data + size}).inspect().graph;
    std::size_t elements = 0;
    for (const graph::Node& node : graph.nodes) {
      elements += node.size;
    }
    if (!graph.outputs.empty() && elements <= kMostElementsToRun) {
      reference::run(graph, reference::Tensor(graph.input_size(), 0.5));
    }
  } catch (const Error&) {
    return 0;  // A refusal is a right answer.
  }
  return 0;
}
