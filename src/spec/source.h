// A text file being read, and errors that point into it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "spec/exact.h"

namespace onnxverify::spec {

class Source {
 public:
  /// Drops a byte-order mark. Throws Error if `text` is not text. `name` is used in messages.
  Source(std::string text, std::string name);
  static Source from_file(const std::filesystem::path& path);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Throws Error as "name:line:column: message". `place` points into text(), or is null.
  [[noreturn]] void fail(const char* place, std::string_view message) const;
  /// Fails with "expected WHAT, found ...". `found` is a part of text(), empty at an end.
  [[noreturn]] void fail_expected(std::string_view what, std::string_view found) const;
  /// Reads a part of text() as a number, or fails with the reason why it is not one.
  [[nodiscard]] Exact number(std::string_view word) const;

 private:
  std::string text_;
  std::string name_;
};

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}
constexpr bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}
constexpr bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

/// Whether `word` is `keyword`, which is in lower case, in any letter case.
constexpr bool is_keyword(std::string_view word, std::string_view keyword) {
  if (word.size() != keyword.size()) {
    return false;
  }
  for (std::size_t i = 0; i < word.size(); ++i) {
    if ((is_letter(word[i]) ? word[i] | ('a' - 'A') : word[i]) != keyword[i]) {
      return false;
    }
  }
  return true;
}

std::string_view trim(std::string_view text);
/// Removes the first line from `text`, and returns it without its ending: LF, CRLF or CR.
std::string_view take_line(std::string_view& text);
/// Digits alone, as a number below 2^32.
std::optional<std::uint32_t> parse_index(std::string_view text);
/// Whether `word` is a way to write NaN or infinity.
bool names_non_finite(std::string_view word);
/// `text` in quotes for a message: cut if it is long, with control characters replaced.
std::string quote(std::string_view text);
/// "1 input", "2 inputs".
std::string counted(std::size_t count, std::string_view noun);

}  // namespace onnxverify::spec
