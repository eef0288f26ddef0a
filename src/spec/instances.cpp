#include "spec/instances.h"

#include <fmt/format.h>

#include <algorithm>

#include "spec/csv.h"

namespace onnxverify::spec {
namespace {

/// Titles and headers have no number for a timeout, and do not start with two paths.
bool is_row(const std::vector<std::string_view>& fields) {
  const auto is_path = [](std::string_view field) {
    return field.find_first_of("./") != std::string_view::npos;
  };
  return fields.size() >= 2 && ((is_path(fields[0]) && is_path(fields[1])) ||
                                (fields.size() == 3 && (is_path(fields[0]) || is_path(fields[1])) &&
                                 std::ranges::any_of(fields[2], is_digit)));
}

/// CSV writes a quote inside a field twice.
std::string undouble_quotes(std::string_view field) {
  std::string text(field);
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == '"' && b == '"'; }),
      text.end());
  return text;
}

Instance read_row(const Source& source, std::string_view line, char separator) {
  const std::vector<std::string_view> fields = split_fields(source, line, separator);
  if (fields.size() < 2 || fields.size() > 3 || fields[0].empty() || fields[1].empty()) {
    source.fail_expected("a row of model, property and timeout (with a decimal point)", line);
  }
  Instance instance{undouble_quotes(fields[0]), undouble_quotes(fields[1]), std::nullopt};
  if (fields.size() == 3) {
    const Exact seconds = source.number(fields[2]);
    if (seconds.sign() <= 0 || seconds > Exact(1e9)) {
      source.fail_expected("a number of seconds above 0 and at most 1e9", fields[2]);
    }
    instance.timeout_seconds = seconds.enclose().upper;
  }
  return instance;
}

}  // namespace

std::vector<Instance> read_instances(const Source& source) {
  const std::vector<std::string_view> lines = filled_lines(source);
  auto line = std::ranges::find_if(lines, [&](std::string_view each) {
    return is_row(split_fields(source, each, separator_of(each)));
  });
  if (line == lines.end()) {
    source.fail(nullptr, "expected rows of model, property and timeout, but the file has none");
  }
  const char separator = separator_of(*line);
  std::vector<Instance> instances;
  for (; line != lines.end(); ++line) {
    instances.push_back(read_row(source, *line, separator));
  }
  return instances;
}

std::vector<NetworkPath> split_networks(const std::string& field) {
  if (!field.starts_with('[') || !field.ends_with(']')) {
    return {{"", field}};
  }
  std::vector<std::string> strings;
  std::size_t start = field.find_first_of("'\"");
  for (std::size_t end = 0; start != std::string::npos &&
                            (end = field.find(field[start], start + 1)) != std::string::npos;) {
    strings.push_back(field.substr(start + 1, end - start - 1));
    start = field.find_first_of("'\"", end + 1);
  }
  if (strings.empty() || strings.size() % 2 != 0 || start != std::string::npos) {
    throw Error(fmt::format("expected models as [('name', 'path'), ...], found {}", quote(field)));
  }
  std::vector<NetworkPath> networks;
  for (std::size_t i = 0; i < strings.size(); i += 2) {
    networks.emplace_back(strings[i], strings[i + 1]);
  }
  return networks;
}

}  // namespace onnxverify::spec
