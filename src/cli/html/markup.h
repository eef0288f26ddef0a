// HTML that cannot hold a user's text unescaped: a string is escaped on becoming Html, unless it
// comes through Html::trusted.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnxverify::cli {

class Html {
 public:
  Html() = default;
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  /// For markup made of literals and numbers alone.
  static Html trusted(std::string markup);

  Html& operator+=(const Html& other);
  friend Html operator+(Html first, const Html& second) {
    first += second;
    return first;
  }
  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  std::string markup_;
};

/// `name` and `css_class` are literals.
Html element(const char* name, const Html& content, const char* css_class = "");
Html note(const Html& content);
Html section(const Html& title, const Html& content);
Html figure(const Html& drawing, const Html& caption);

using HtmlRows = std::vector<std::vector<Html>>;
/// The first row is the header. `total` counts the other rows, with those that were left out.
Html table(const HtmlRows& rows, std::size_t total);

/// A whole page, which runs no script and fetches nothing.
std::string page(const Html& title, const Html& body);

}  // namespace onnxverify::cli
