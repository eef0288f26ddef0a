// The `V...` of a region file: numbers written out, or a file of them.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "spec/exact.h"
#include "spec/ports.h"
#include "spec/source.h"
#include "spec/table.h"

namespace onnxverify::spec {

struct Values {
  /// One for each element of the inputs in scope.
  std::vector<Exact> numbers;
  /// Set if a file has several rows and none was chosen. `numbers` is then the first.
  std::shared_ptr<const Table> table;
  std::size_t rows = 1;
};

/// Reads `text`, a part of `source`, and spreads it over the consecutive inputs `scope`.
Values read_values(const Source& source, std::string_view text, Ports scope,
                   const std::filesystem::path& folder);

/// The words of `text` between spaces, commas, semicolons and brackets.
std::vector<std::string_view> split_numbers(const Source& source, std::string_view text);

}  // namespace onnxverify::spec
