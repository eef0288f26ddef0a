#include "cli/html/markup.h"

#include <fmt/format.h>

#include <utility>

#include "cli/console.h"

namespace onnxverify::cli {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.3rem; padding: .8rem 1rem; border-left: .4rem solid; background: #eef1f5; }
h1.verified { color: #14612e; background: #e5f5ea; }
h1.violated { color: #a31621; background: #fdeaea; }
h1.unknown { color: #7a5200; background: #fff4dc; }
h2 { font-size: 1.1rem; margin: 2rem 0 .4rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .15rem 1.2rem .15rem 0; border-bottom: 1px solid #e3e7ec; }
td:first-child { max-width: 22rem; overflow-wrap: break-word; }
td svg { display: block; }
pre { background: #f4f6f8; padding: .6rem 1rem; overflow-x: auto; font-size: 13px; }
figure { display: inline-block; vertical-align: top; margin: .5rem 1.5rem .5rem 0; }
figcaption, .note { color: #566272; font-size: 13px; }
figure svg { display: block; outline: 1px solid #cfd6de; margin: 1px; }
.track { fill: #eef1f5; } .bound { fill: #8db4e2; } .reached { fill: #1d4f91; }
.limit { fill: #1c2430; } .found { fill: #d1242f; } .band { fill: #d5e4f6; }
polyline { fill: none; stroke: #1d4f91; stroke-width: 1.2; }
polyline.found { fill: none; stroke: #d1242f; }
</style>
)";

}  // namespace

Html::Html(std::string_view text) {
  for (const char each : printable(text)) {
    if (std::string_view("<>&\"'").find(each) == std::string_view::npos) {
      markup_ += each;
    } else {
      markup_ += fmt::format("&#{};", int{each});
    }
  }
}

Html Html::trusted(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html& Html::operator+=(const Html& other) {
  markup_ += other.markup_;
  return *this;
}

Html element(const char* name, const Html& content, const char* css_class) {
  const std::string attribute = *css_class == 0 ? "" : fmt::format(" class=\"{}\"", css_class);
  return Html::trusted(fmt::format("<{0}{1}>{2}</{0}>", name, attribute, content.markup()));
}

Html note(const Html& content) {
  return element("p", content, "note");
}

Html section(const Html& title, const Html& content) {
  return element("section", element("h2", title) + content) + "\n";
}

Html figure(const Html& drawing, const Html& caption) {
  return element("figure", drawing + element("figcaption", caption));
}

Html table(const HtmlRows& rows, std::size_t total) {
  Html lines;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (const Html& cell : row) {
      cells += element(&row == rows.data() ? "th" : "td", cell);
    }
    lines += element("tr", cells) + "\n";
  }
  const std::size_t hidden = total + 1 - rows.size();
  return element("table", lines) +
         (hidden > 0 ? note(fmt::format("... and {} more.", hidden)) : Html());
}

std::string page(const Html& title, const Html& body) {
  return fmt::format("{}{}\n{}\n</html>\n", kHead, element("title", title).markup(),
                     element("body", body).markup());
}

}  // namespace onnxverify::cli
