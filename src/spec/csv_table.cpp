#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <span>
#include <utility>

#include "spec/csv.h"
#include "spec/table.h"

namespace onnxverify::spec {
namespace {

/// Whether a field is a number or a spoiled one, as opposed to a name.
bool is_numeric(std::string_view field) {
  const auto is_name_letter = [](char c) { return is_letter(c) && c != 'e' && c != 'E'; };
  return names_non_finite(field) ||
         (std::ranges::any_of(field, is_digit) && std::ranges::none_of(field, is_name_letter) &&
          !is_letter(field.front()));
}

/// The first field that is not numeric, or else the line.
std::string_view first_name(const std::vector<std::string_view>& fields, std::string_view line) {
  const auto found = std::ranges::find_if_not(fields, is_numeric);
  return found == fields.end() ? line : *found;
}

class CsvTable final : public Table {
 public:
  CsvTable(std::string text, std::string name)
      : source_(std::move(text), std::move(name)), lines_(filled_lines(source_)) {
    const auto first = std::ranges::find_if(lines_, [&](std::string_view line) {
      const auto fields = split_fields(source_, line, separator_of(line));
      return !fields.empty() && std::ranges::all_of(fields, is_numeric);
    });
    if (first == lines_.end()) {
      fail_without_rows();
    }
    separator_ = separator_of(*first);
    columns_ = fields_of(*first).size();
    std::for_each(lines_.begin(), first, [&](std::string_view line) { check_heading(line); });
    lines_.erase(lines_.begin(), first);
    check_not_column_numbers();
    shape_ = {static_cast<std::int64_t>(lines_.size()), static_cast<std::int64_t>(columns_)};
    (void)row(0);  // A spoiled first row explains a wrong count better than the count does.
  }

  [[nodiscard]] const std::string& name() const override { return source_.name(); }
  [[nodiscard]] const graph::Shape& shape() const override { return shape_; }

  [[nodiscard]] std::vector<Exact> numbers(std::size_t first, std::size_t count) const override {
    std::vector<Exact> values;
    while (values.size() < count) {
      const std::size_t next = first + values.size();
      const std::vector<Exact> whole = row(next / columns_);
      const auto part = std::span(whole).subspan(next % columns_);
      std::ranges::copy(part.first(std::min(part.size(), count - values.size())),
                        std::back_inserter(values));
    }
    return values;
  }

 private:
  [[nodiscard]] std::vector<std::string_view> fields_of(std::string_view line) const {
    return split_fields(source_, line, separator_);
  }

  [[nodiscard]] std::vector<Exact> row(std::size_t index) const {
    std::vector<Exact> values;
    values.reserve(columns_);
    for (const std::string_view field : fields_of(lines_[index])) {
      if (separator_ == ',' && field.find(' ') != std::string_view::npos && is_numeric(field)) {
        source_.fail_expected("one number between commas, with a decimal point", field);
      }
      values.push_back(source_.number(field));
    }
    if (values.size() != columns_) {
      source_.fail(lines_[index].data(), fmt::format("expected {} as in the first row, found {}",
                                                     counted(columns_, "number"), values.size()));
    }
    return values;
  }

  /// A line above the numbers is a title or a header, unless it is a row of them with a fault.
  void check_heading(std::string_view line) const {
    const std::vector<std::string_view> fields = fields_of(line);
    const auto numeric = static_cast<std::size_t>(std::ranges::count_if(fields, is_numeric));
    if (numeric > 0 && (fields.size() == columns_ || 2 * numeric > fields.size())) {
      source_.fail_expected("a number", first_name(fields, line));
    }
  }

  /// pandas heads unnamed columns with their numbers, which would pass for a row.
  void check_not_column_numbers() const {
    const std::vector<std::string_view> fields = fields_of(lines_.front());
    std::uint32_t column = 0;
    if (fields.size() > 2 && lines_.size() > 1 && lines_[1].find('.') != std::string_view::npos &&
        std::ranges::all_of(fields, [&](auto field) { return parse_index(field) == column++; })) {
      source_.fail(lines_.front().data(),
                   "this row may be a header of column numbers: remove it, or write 0.0 for its "
                   "first value if it is data");
    }
  }

  [[noreturn]] void fail_without_rows() const {
    if (lines_.empty()) {
      source_.fail(nullptr, "expected rows of numbers, but the file has none");
    }
    const auto fields = split_fields(source_, lines_.back(), separator_of(lines_.back()));
    source_.fail_expected("rows of numbers alone", first_name(fields, lines_.back()));
  }

  Source source_;
  std::vector<std::string_view> lines_;
  char separator_ = ',';
  std::size_t columns_ = 0;
  graph::Shape shape_;
};

}  // namespace

std::shared_ptr<const Table> parse_csv_table(std::string text, std::string name) {
  return std::make_shared<const CsvTable>(std::move(text), std::move(name));
}

}  // namespace onnxverify::spec
