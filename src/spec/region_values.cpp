#include "spec/region_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "spec/capacity.h"

namespace onnxverify::spec {
namespace {

constexpr std::string_view kGaps = " \t;[]()";

std::size_t size_of(Ports scope) {
  return total_size(scope) - scope.front().offset;
}

/// Whether a word with one comma could be a single number: 0,5 or 1,234.5 or 1.234,5.
bool may_be_one_number(std::string_view word) {
  const std::size_t comma = word.find(',');
  if (std::ranges::count(word, ',') != 1 || comma == 0 || comma + 1 == word.size() ||
      !is_digit(word[comma - 1]) || !is_digit(word[comma + 1])) {
    return false;
  }
  const std::string_view before = word.substr(0, comma);
  const std::string_view after = word.substr(comma + 1);
  if (before.find('.') == std::string_view::npos) {
    return after.find('.') == std::string_view::npos || (after.find('.') == 3 && before != "0");
  }
  return before.size() - before.find('.') == 4 && after.find('.') == std::string_view::npos &&
         before.front() != '0';
}

/// The words between `gaps`.
std::vector<std::string_view> split(const Source& source, std::string_view text,
                                    std::string_view gaps) {
  std::vector<std::string_view> words;
  for (std::size_t start = 0; (start = text.find_first_not_of(gaps)) != std::string_view::npos;) {
    text.remove_prefix(start);
    if (words.size() == kMaxElements) {
      source.fail(text.data(), fmt::format("past the limit of {} values", kMaxElements));
    }
    words.push_back(text.substr(0, text.find_first_of(gaps)));
    text.remove_prefix(words.back().size());
  }
  return words;
}

std::vector<Exact> read_numbers(const Source& source, std::string_view text) {
  for (std::string_view word : split(source, text, kGaps)) {
    word.remove_suffix(word.ends_with(',') ? 1 : 0);
    if (may_be_one_number(word)) {
      source.fail(word.data(), fmt::format("{} may be one number or two: write a decimal point for "
                                           "a decimal comma, or a space after a separating comma",
                                           quote(word)));
    }
  }
  std::vector<Exact> numbers;
  for (const std::string_view word : split_numbers(source, text)) {
    numbers.push_back(source.number(word));
  }
  return numbers;
}

/// An axis that may be the channels, and how many elements lie between its steps.
struct ChannelAxis {
  std::size_t count;
  std::size_t stride;
};

/// ONNX puts channels behind the batch. They may come last in a sequence, or in an image if fewer.
std::vector<ChannelAxis> channel_axes(Ports scope) {
  std::span<const std::int64_t> shape = scope.front().shape;
  shape = shape.subspan(!shape.empty() && shape.front() == 1 ? 1 : 0);
  if (scope.size() != 1 || shape.size() < 2) {
    return {};
  }
  const auto first = static_cast<std::size_t>(shape.front());
  const auto last = static_cast<std::size_t>(shape.back());
  std::vector<ChannelAxis> axes = {{first, scope.front().size / first}};
  if (shape.size() == 2 || last < first) {
    axes.push_back({last, 1});
  }
  return axes;
}

bool fits_channels(std::size_t count, Ports scope) {
  const std::vector<ChannelAxis> axes = channel_axes(scope);
  return std::ranges::find(axes, count, &ChannelAxis::count) != axes.end();
}

[[noreturn]] void fail_count(const Source& source, const char* place, std::size_t found,
                             Ports scope) {
  std::string channels;
  for (const ChannelAxis& axis : channel_axes(scope)) {
    if (axis.count != 1 && axis.count != size_of(scope)) {
      channels += fmt::format(", or {} (one a channel)", axis.count);
    }
  }
  const std::size_t size = size_of(scope);
  source.fail(place,
              fmt::format("expected 1 value{}{}, found {}", channels,
                          size == 1 ? "" : fmt::format(", or {} (one an element)", size), found));
}

std::vector<Exact> spread(const Source& source, const char* place, std::vector<Exact> numbers,
                          Ports scope) {
  const std::size_t size = size_of(scope);
  if (numbers.size() == size) {
    return numbers;
  }
  std::vector<ChannelAxis> axes =
      numbers.size() == 1 ? std::vector<ChannelAxis>{{1, 1}} : channel_axes(scope);
  std::erase_if(axes, [&](const ChannelAxis& axis) { return axis.count != numbers.size(); });
  if (axes.empty()) {
    fail_count(source, place, numbers.size(), scope);
  }
  if (axes.size() > 1) {
    source.fail(place,
                fmt::format("{} values fit two axes of the shape {}: give one for each element",
                            numbers.size(), shape_text(scope.front().shape)));
  }
  std::vector<Exact> spread_out(size);
  for (std::size_t i = 0; i < size; ++i) {
    spread_out[i] = numbers[i / axes[0].stride % axes[0].count];
  }
  return spread_out;
}

struct FileReference {
  std::string_view path;
  std::optional<std::uint32_t> row;
};

/// A file's name is in quotes or ends in an extension.
std::optional<FileReference> find_file(const Source& source, std::string_view text) {
  FileReference file{text, std::nullopt};
  const std::size_t last_gap = text.find_last_of(" \t");
  const std::string_view head = trim(text.substr(0, last_gap));
  const std::size_t word = head.find_last_of(" \t") + 1;
  if (word > 0 && is_keyword(head.substr(word), "row")) {
    file = {trim(head.substr(0, word)), parse_index(text.substr(last_gap + 1))};
    if (!file.row) {
      source.fail_expected("a row number from 0", text.substr(last_gap + 1));
    }
  }
  if (file.path.size() > 1 && file.path.starts_with('"') && file.path.ends_with('"')) {
    file.path = file.path.substr(1, file.path.size() - 2);
    return file;
  }
  const std::size_t dot = file.path.rfind('.');
  const std::string_view extension = dot == std::string_view::npos ? "" : file.path.substr(dot + 1);
  const bool has_extension = extension.size() > 1 && std::ranges::all_of(extension, is_letter);
  return has_extension || file.row ? std::optional(file) : std::nullopt;
}

Values read_file_values(const FileReference& file, Ports scope,
                        const std::filesystem::path& folder) {
  const std::shared_ptr<const Table> table = Table::read(folder / file.path);
  const std::size_t size = size_of(scope);
  const auto first_extent =
      static_cast<std::size_t>(table->shape().empty() ? 1 : table->shape()[0]);
  const std::size_t offered = file.row ? table->size() / first_extent : table->size();
  const bool is_short = offered == 1 ? !file.row : fits_channels(offered, scope);
  const std::size_t width = is_short ? offered : size;
  const std::size_t rows =
      table->rows_of(width, scope.size() == 1 ? scope.front().shape : graph::Shape());
  const std::size_t row = file.row.value_or(0);
  if (row >= rows) {
    throw Error(fmt::format("{} has {}, counted from 0", table->name(), counted(rows, "row")));
  }
  const bool is_open = rows > 1 && !file.row;
  return {table->numbers(row * width, width), is_open ? table : nullptr, is_open ? rows : 1};
}

}  // namespace

std::vector<std::string_view> split_numbers(const Source& source, std::string_view text) {
  if (const std::size_t gap = text.find(",,"); gap != std::string_view::npos) {
    source.fail_expected("a number", text.substr(gap + 1, 0));
  }
  return split(source, text, " \t;[](),");
}

Values read_values(const Source& source, std::string_view text, Ports scope,
                   const std::filesystem::path& folder) {
  text = trim(text);
  Values values;
  if (const std::optional<FileReference> file = find_file(source, text)) {
    try {
      values = read_file_values(*file, scope, folder);
    } catch (const Error& error) {
      source.fail(text.data(), error.what());
    }
  } else {
    values.numbers = read_numbers(source, text);
  }
  values.numbers = spread(source, text.data(), std::move(values.numbers), scope);
  return values;
}

}  // namespace onnxverify::spec
