#include "spec/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "spec/capacity.h"
#include "spec/ports.h"
#include "spec/source.h"
#include "support/files.h"

namespace onnxverify::spec {

std::shared_ptr<const Table> Table::read(const std::filesystem::path& path) {
  return parse(read_file(path, kMaxFileBytes), path.string());
}

std::shared_ptr<const Table> Table::parse(std::string bytes, std::string name) {
  const auto parser = bytes.starts_with("\x93NUMPY") ? parse_npy_table : parse_csv_table;
  return parser(std::move(bytes), std::move(name));
}

std::size_t Table::size() const {
  return std::accumulate(shape().begin(), shape().end(), std::size_t{1}, std::multiplies<>());
}

std::size_t Table::rows_of(std::size_t width, const graph::Shape& layout) const {
  graph::Shape row_shape = shape();
  std::size_t rows = 1;
  if (size() != width && !row_shape.empty() && (row_shape.size() > 1 || width == 1)) {
    rows = static_cast<std::size_t>(row_shape.front());
    row_shape.erase(row_shape.begin());
  }
  if (size() != rows * width) {
    const bool doubled = size() == 2 * rows * width;
    throw Error(fmt::format("{}: expected {} in each row, found {}{}", name(),
                            counted(width, "number"), size() / rows,
                            doubled ? " (a decimal comma must be written as a point)" : ""));
  }
  // Several short rows are not one long one, unless the input has that very shape.
  const auto is_long = [](std::int64_t extent) { return extent > 1; };
  if (layouts_differ(row_shape, layout) ||
      (rows == 1 && row_shape.size() == 2 && std::ranges::all_of(row_shape, is_long) &&
       std::ranges::count_if(layout, is_long) < 2)) {
    throw Error(fmt::format("{}: it has the shape {}, but the input has {}", name(),
                            shape_text(row_shape), shape_text(layout)));
  }
  return rows;
}

}  // namespace onnxverify::spec
