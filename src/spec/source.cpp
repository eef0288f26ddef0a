#include "spec/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "spec/capacity.h"
#include "support/files.h"

namespace onnxverify::spec {
namespace {

constexpr std::size_t kDigitsOfLargestDouble = 308;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool continues_character(char c) {
  return (static_cast<unsigned char>(c) & 0xC0U) == 0x80U;
}

}  // namespace

Source::Source(std::string text, std::string name)
    : text_(std::move(text)), name_(std::move(name)) {
  if (text_.starts_with(kByteOrderMark)) {
    text_.erase(0, kByteOrderMark.size());
  }
  if (text_.find('\0') != std::string::npos) {
    fail(nullptr, "expected UTF-8 text, but this is a binary or UTF-16 file");
  }
}

Source Source::from_file(const std::filesystem::path& path) {
  return {read_file(path, kMaxFileBytes), path.string()};
}

void Source::fail(const char* place, std::string_view message) const {
  if (place == nullptr) {
    throw Error(fmt::format("{}: {}", name_, message));
  }
  std::size_t line = 1;
  std::size_t column = 1;
  for (const char* c = text_.data(); c < place; ++c) {
    if (*c == '\n' || (*c == '\r' && c[1] != '\n')) {
      ++line;
      column = 1;
    } else if (!continues_character(*c)) {
      ++column;
    }
  }
  throw Error(fmt::format("{}:{}:{}: {}", name_, line, column, message));
}

void Source::fail_expected(std::string_view what, std::string_view found) const {
  const bool at_end = found.data() == text_.data() + text_.size();
  const std::string nothing = at_end ? "the end of the file" : "nothing";
  fail(found.data(),
       fmt::format("expected {}, found {}", what, found.empty() ? nothing : quote(found)));
}

Exact Source::number(std::string_view word) const {
  try {
    if (std::optional<Exact> value = Exact::parse(word)) {
      if (word.size() > kDigitsOfLargestDouble || std::ranges::any_of(word, is_letter)) {
        (void)value->enclose();  // Refuses, here where its place is known, one that is too large.
      }
      return *std::move(value);
    }
  } catch (const UnplacedError& error) {
    fail(word.data(), error.what());
  }
  if (word.find(',') != std::string_view::npos && std::ranges::any_of(word, is_digit)) {
    fail_expected("a number with a decimal point and no decimal comma or thousands separator",
                  word);
  }
  if (std::ranges::any_of(word, continues_character)) {
    fail_expected("a number in plain ASCII", word);
  }
  fail_expected(names_non_finite(word) ? "a finite number" : "a number", word);
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) {
    text.remove_prefix(1);
  }
  while (!text.empty() && is_space(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.begin(), std::ranges::find_if(text, is_line_end));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  return line;
}

std::optional<std::uint32_t> parse_index(std::string_view text) {
  std::uint32_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(index)
                                                                  : std::nullopt;
}

bool names_non_finite(std::string_view word) {
  if (word.starts_with('-') || word.starts_with('+')) {
    word.remove_prefix(1);
  }
  return is_keyword(word, "nan") || is_keyword(word, "inf") || is_keyword(word, "infinity");
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string shown(text.substr(0, kLongest));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c == 0x7F; }, '?');
  return fmt::format("`{}{}`", shown, text.size() > kLongest ? "..." : "");
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace onnxverify::spec
