// A libFuzzer target for the readers of regions, VNN-LIB, CSV, .npy and instance lists.
// Any input must give a result or an onnxverify::Error.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "spec/claims.h"
#include "spec/instances.h"
#include "spec/region.h"
#include "spec/table.h"
#include "spec/vnnlib.h"

namespace onnxverify::spec {
namespace {

/// What search relies on.
void check(const Query& query) {
  bool valid = !query.cases.empty();
  for (const Case& each : query.cases) {
    for (std::size_t i = 0; i < each.lower.size(); ++i) {
      valid &= each.lower[i].lower <= each.upper[i].upper;
    }
    for (const Clause& clause : each.clauses) {
      valid &= clause.empty() || clause.back() < query.rows.size();
    }
  }
  if (!valid) {
    std::abort();
  }
}

void try_region(const std::string& text) {
  const std::vector<graph::Port> inputs = {{"a", {1, 2, 3}, 0, 6}, {"b", {1}, 6, 1}};
  const std::vector<graph::Port> outputs = {{"c", {1, 3}, 0, 3}};
  // With no way to leave the folder, and no folder, it opens no file.
  if (text.find('/') != std::string::npos) {
    return;
  }
  const Region region = read_region(std::make_shared<Source>(text, "r"), "no such folder", inputs);
  const Claims claims = read_claims(region, outputs);
  check(
      make_query(region, region.cases(), claims, std::vector<std::uint32_t>(claims.stable.size())));
}

void try_vnnlib(const std::string& text) {
  check(read_vnnlib(Source(text, "p")).query);
}

void try_table(const std::string& text) {
  const auto table = Table::parse(text, "t");
  (void)table->numbers(0, table->size());
  (void)table->rows_of(2, {1, 2});
}

void try_instances(const std::string& text) {
  for (const Instance& instance : read_instances(Source(text, "i"))) {
    split_networks(instance.model);
  }
}

}  // namespace
}  // namespace onnxverify::spec

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnxverify::spec;
  for (const auto reader : {try_region, try_vnnlib, try_table, try_instances}) {
    try {
      reader({data, data + size});
    } catch (const onnxverify::Error&) {
      continue;  // A refusal is a right answer.
    }
  }
  return 0;
}
