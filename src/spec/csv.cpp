#include "spec/csv.h"

#include <fmt/format.h>

#include <algorithm>

#include "spec/capacity.h"

namespace onnxverify::spec {
namespace {

constexpr std::string_view kSeparators = ";\t|,";

std::size_t find_unquoted(std::string_view line, char wanted) {
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    quoted = quoted != (line[i] == '"');
    if (line[i] == wanted && !quoted) {
      return i;
    }
  }
  return line.size();
}

std::string_view unquote(std::string_view field) {
  const bool quoted = field.size() > 1 && field.starts_with('"') && field.ends_with('"');
  return quoted ? trim(field.substr(1, field.size() - 2)) : field;
}

}  // namespace

std::vector<std::string_view> filled_lines(const Source& source) {
  std::vector<std::string_view> lines;
  for (std::string_view rest = source.text(); !rest.empty();) {
    const std::string_view line = take_line(rest);
    const std::size_t first = line.find_first_not_of(";\t|, \"\x1A");
    // A spreadsheet's #N/A or #DIV/0! is a bad cell, not a comment.
    const bool is_comment = trim(line).starts_with('#') && !line.starts_with("#N/A") &&
                            line.substr(0, line.find_first_of(kSeparators)).find('!') >= 8;
    if (first == std::string_view::npos || is_comment) {
      continue;
    }
    if (lines.size() == kMaxRows) {
      source.fail(line.data(), fmt::format("past the limit of {} rows", kMaxRows));
    }
    lines.push_back(line);
  }
  return lines;
}

char separator_of(std::string_view line) {
  line = trim(line);
  const auto* found = std::ranges::find_if(
      kSeparators, [&](char separator) { return find_unquoted(line, separator) < line.size(); });
  return found == kSeparators.end() ? ' ' : *found;
}

std::vector<std::string_view> split_fields(const Source& source, std::string_view line,
                                           char separator) {
  std::vector<std::string_view> fields;
  while (!line.empty()) {
    const std::size_t end = find_unquoted(line, separator);
    if (end > 0 || separator != ' ') {
      fields.push_back(unquote(trim(line.substr(0, end))));
    }
    if (fields.size() > kMaxElements) {
      source.fail(line.data(), fmt::format("past the limit of {} columns", kMaxElements));
    }
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  while (!fields.empty() && fields.back().empty()) {
    fields.pop_back();
  }
  return fields;
}

}  // namespace onnxverify::spec
