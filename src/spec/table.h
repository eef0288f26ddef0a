// Files of numbers: CSV and NumPy's .npy, either of them perhaps in gzip.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "spec/exact.h"

namespace onnxverify::spec {

/// An array of finite numbers that stays as it is in the file until a part of it is asked for.
class Table {
 public:
  static std::shared_ptr<const Table> read(const std::filesystem::path& path);
  /// `name` stands for the file in messages.
  static std::shared_ptr<const Table> parse(std::string bytes, std::string name);

  Table() = default;
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  virtual ~Table() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;
  /// Rows and columns of a CSV file, or the array's own shape. No extent is 0.
  [[nodiscard]] virtual const graph::Shape& shape() const = 0;
  /// `count` numbers in row-major order. Throws Error with the place of one that is not a number.
  [[nodiscard]] virtual std::vector<Exact> numbers(std::size_t first, std::size_t count) const = 0;

  [[nodiscard]] std::size_t size() const;
  /// How many rows of `width` numbers there are: one if that is all of them, and otherwise the
  /// length of the first axis. Throws Error if the rest has another size, or has the axes of
  /// `layout` in another order.
  [[nodiscard]] std::size_t rows_of(std::size_t width, const graph::Shape& layout) const;
};

std::shared_ptr<const Table> parse_csv_table(std::string text, std::string name);
std::shared_ptr<const Table> parse_npy_table(std::string bytes, std::string name);

}  // namespace onnxverify::spec
