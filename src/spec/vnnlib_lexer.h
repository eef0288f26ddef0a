#pragma once

#include <string_view>

#include "spec/source.h"

namespace onnxverify::spec {

/// Splits VNN-LIB into brackets, quoted strings and the words between them.
class VnnlibLexer {
 public:
  explicit VnnlibLexer(const Source& source) : source_(source), token_(source.text().data(), 0) {
    advance();
  }

  [[nodiscard]] const Source& source() const { return source_; }
  /// The next token, as a part of the source. Empty at the end.
  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] bool at(char bracket) const { return *token_.data() == bracket; }

  std::string_view take() {
    const std::string_view taken = token_;
    advance();
    return taken;
  }

  bool accept(char bracket) {
    const bool found = at(bracket);
    if (found) {
      advance();
    }
    return found;
  }

  void expect(char bracket) {
    if (!accept(bracket)) {
      source_.fail_expected(quote({&bracket, 1}), token_);
    }
  }

 private:
  static bool is_bracket(char c) { return c == '(' || c == ')' || c == '[' || c == ']'; }

  /// A Source holds no NUL but the one that ends it.
  void advance() {
    const char* start = token_.data() + token_.size();
    for (bool in_comment = false; *start != '\0'; ++start) {
      in_comment = (in_comment || *start == ';') && !is_line_end(*start);
      if (!in_comment && !is_space(*start)) {
        break;
      }
    }
    token_ = {start, end_of_token(start)};
  }

  const char* end_of_token(const char* start) const {
    if (is_bracket(*start)) {
      return start + 1;
    }
    if (*start == '"') {
      return end_of_string(start);
    }
    while (*start != '\0' && *start != ';' && !is_space(*start) && !is_bracket(*start)) {
      ++start;
    }
    return start;
  }

  const char* end_of_string(const char* start) const {
    bool escaped = false;
    for (const char* c = start + 1; *c != '\0'; ++c) {
      if (*c == '"' && !escaped) {
        return c + 1;
      }
      escaped = *c == '\\' && !escaped;
    }
    source_.fail(start, "this string has no closing quote");
  }

  const Source& source_;
  std::string_view token_;
};

}  // namespace onnxverify::spec
