#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "spec/capacity.h"
#include "spec/expression.h"
#include "spec/region.h"
#include "spec/region_values.h"

namespace onnxverify::spec {
namespace {

std::string_view without_comment(std::string_view line) {
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    quoted = quoted != (line[i] == '"');
    if (line[i] == '#' && !quoted) {
      return line.substr(0, i);
    }
  }
  return line;
}

/// Removes the letters that `text` starts with, and a colon or an equals sign behind them.
std::string_view take_keyword(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, is_letter));
  text = trim(text.substr(word.size()));
  if (text.starts_with(':') || text.starts_with('=')) {
    text = trim(text.substr(1));
  }
  return word;
}

/// Where `keyword` stands in `text` as a word of its own, or the end of `text`.
std::size_t find_keyword(std::string_view text, std::string_view keyword) {
  for (std::size_t i = 1; i + keyword.size() < text.size(); ++i) {
    const char next = text[i + keyword.size()];
    if (is_space(text[i - 1]) && is_keyword(text.substr(i, keyword.size()), keyword) &&
        (is_space(next) || next == '=' || next == ':')) {
      return i;
    }
  }
  return text.size();
}

class Reader {
 public:
  Reader(Region& region, const std::filesystem::path& folder)
      : region_(region),
        source_(*region.source),
        folder_(folder),
        size_(total_size(region.inputs)),
        scope_(region.inputs) {}

  void read() {
    try {
      for (std::string_view rest = source_.text(); !rest.empty();) {
        line_ = trim(without_comment(take_line(rest)));
        if (!line_.empty()) {
          read_statement();
        }
      }
      finish();
    } catch (const UnplacedError& error) {
      source_.fail(line_.data(), error.what());
    }
  }

 private:
  using Statement = void (Reader::*)(std::string_view);

  void read_statement() {
    static constexpr std::array<std::pair<std::string_view, Statement>, 11> kStatements = {{
        {"center", &Reader::read_center},
        {"centre", &Reader::read_center},
        {"radius", &Reader::read_radius},
        {"lower", &Reader::read_lower},
        {"upper", &Reader::read_upper},
        {"clip", &Reader::read_clip},
        {"normalize", &Reader::read_normalize},
        {"normalise", &Reader::read_normalize},
        {"input", &Reader::read_input},
        {"assume", &Reader::read_constraint},
        {"prove", &Reader::read_claim},
    }};
    std::string_view rest = line_;
    const std::string_view word = take_keyword(rest);
    // input[0] and input.1[0] are tensors.
    const bool is_whole = rest.empty() || rest.data() != word.data() + word.size() ||
                          !starts_expression(line_, names());
    for (const auto& [keyword, statement] : kStatements) {
      if (is_whole && is_keyword(word, keyword)) {
        (this->*statement)(rest);
        return;
      }
    }
    if (!starts_expression(line_, names())) {
      source_.fail_expected(
          "center, radius, lower, upper, clip, normalize, input, assume, prove or x[i] in [a, b]",
          line_.substr(0, line_.find_first_of(" \t")));
    }
    read_element_or_constraint();
  }

  [[nodiscard]] Names names() const { return {region_.inputs, {}, scope_.front().offset != 0}; }

  /// The part of `values` that is in scope, which is first given its length.
  template <class T>
  std::span<T> in_scope(std::vector<T>& values) const {
    values.resize(size_);
    return std::span(values).first(total_size(scope_)).subspan(scope_.front().offset);
  }

  Box& sized(Box& box) const {
    if (box.lower.empty()) {
      box = Box::unbounded(size_);
    }
    return box;
  }

  void only_once(std::string_view keyword) {
    if (!seen_.emplace(scope_name_, keyword).second) {
      source_.fail(line_.data(), fmt::format("`{}` is given twice for the same input", keyword));
    }
  }

  /// For the statements that make the box.
  void begin_box_statement(std::string_view keyword) {
    only_once(keyword);
    const auto has = [&](std::string_view other) { return seen_.contains({scope_name_, other}); };
    if (has("radius") && (has("lower") || has("upper"))) {
      source_.fail(line_.data(),
                   "give either a radius or lower and upper; `clip LOW HIGH` cuts a box");
    }
    std::ranges::fill(in_scope(region_.places), line_.data());
  }

  [[nodiscard]] std::vector<Exact> read_one_row(std::string_view text) const {
    Values values = read_values(source_, text, scope_, folder_);
    if (values.table) {
      source_.fail(text.data(),
                   fmt::format("this file has {} rows: choose one with `row N`", values.rows));
    }
    return std::move(values.numbers);
  }

  void read_center(std::string_view text) {
    begin_box_statement("center");
    Values values = read_values(source_, text, scope_, folder_);
    if (region_.center_rows && (values.table || region_.center_rows->size == size_)) {
      source_.fail(text.data(),
                   "a center file without `row N` must be the only one for its inputs");
    }
    if (values.table) {
      region_.center_rows = {std::move(values.table), values.rows, scope_.front().offset,
                             static_cast<std::uint32_t>(values.numbers.size()), text.data()};
    }
    std::ranges::move(values.numbers, in_scope(region_.center).begin());
  }

  void read_radius(std::string_view text) {
    begin_box_statement("radius");
    std::vector<Exact> radii = read_one_row(text);
    if (std::ranges::any_of(radii, [](const Exact& radius) { return radius.sign() < 0; })) {
      source_.fail_expected("a radius of 0 or more", text);
    }
    std::ranges::move(radii, in_scope(region_.radius).begin());
    if (!region_.corners.lower.empty()) {  // Corners for all inputs give way to this one's radius.
      const Box open = Box::unbounded(1);
      std::ranges::fill(in_scope(region_.corners.lower), open.lower[0]);
      std::ranges::fill(in_scope(region_.corners.upper), open.upper[0]);
    }
  }

  void read_corner(std::string_view keyword, std::string_view text, std::vector<Enclosure>& ends,
                   std::vector<Exact>& written) {
    begin_box_statement(keyword);
    std::ranges::move(read_one_row(text), in_scope(written).begin());
    std::ranges::transform(in_scope(written), in_scope(ends).begin(), &Exact::enclose);
  }

  void read_lower(std::string_view text) {
    read_corner("lower", text, sized(region_.corners).lower, region_.written_corners.lower);
  }
  void read_upper(std::string_view text) {
    read_corner("upper", text, sized(region_.corners).upper, region_.written_corners.upper);
  }

  void read_clip(std::string_view text) {
    only_once("clip");
    const std::vector<std::string_view> words = split_numbers(source_, text);
    if (words.size() != 2) {
      source_.fail_expected("two numbers with decimal points, LOW and HIGH", text);
    }
    const Exact low = source_.number(words[0]);
    const Exact high = source_.number(words[1]);
    if (high < low) {
      source_.fail_expected("LOW and then HIGH", text);
    }
    std::ranges::fill(in_scope(sized(region_.clip).lower), low.enclose());
    std::ranges::fill(in_scope(region_.clip.upper), high.enclose());
    std::ranges::fill(in_scope(region_.written_clip.lower), low);
    std::ranges::fill(in_scope(region_.written_clip.upper), high);
  }

  void read_normalize(std::string_view text) {
    only_once("normalize");
    std::string_view means = text.substr(0, find_keyword(text, "std"));
    std::string_view deviations = text.substr(means.size());
    if (!is_keyword(take_keyword(means), "mean") || take_keyword(deviations).empty()) {
      source_.fail_expected("`mean V... std V...`", text);
    }
    std::ranges::move(read_constants(means, true), in_scope(region_.mean).begin());
    region_.deviation.resize(size_, Exact(1));
    std::ranges::move(read_constants(deviations, false), in_scope(region_.deviation).begin());
  }

  /// Rounding is relative only for numbers that float32 holds as normal, reciprocals included.
  [[nodiscard]] std::vector<Exact> read_constants(std::string_view text, bool may_be_zero) const {
    std::vector<Exact> values = read_one_row(text);
    for (const Exact& value : values) {
      const double size = std::abs(value.enclose().lower);
      if (value.sign() == 0 && !may_be_zero) {
        source_.fail(text.data(), "std must not be zero");
      }
      if (value.sign() != 0 && (size < 1e-37 || size > 1e37)) {
        source_.fail_expected("numbers of a size from 1e-37 to 1e37", text);
      }
    }
    return values;
  }

  void read_input(std::string_view name) {
    const bool quoted = name.size() > 1 && name.starts_with('"') && name.ends_with('"');
    const auto found = std::ranges::find(
        region_.inputs, quoted ? name.substr(1, name.size() - 2) : name, &graph::Port::name);
    if (found == region_.inputs.end()) {
      std::string known;
      for (const graph::Port& port : region_.inputs) {
        known += fmt::format("{}{}", known.empty() ? "" : ", ", quote(port.name));
      }
      source_.fail_expected(fmt::format("an input of the model ({})", known), name);
    }
    scope_ = {found, 1};
    scope_name_ = found->name;
  }

  void read_constraint(std::string_view text) {
    constraints_.push_back(read_assumption(source_, text, names(), region_.formula));
  }

  void read_claim(std::string_view text) {
    if (region_.claims.size() == kMaxDisjuncts) {
      source_.fail(line_.data(), fmt::format("past the limit of {} claims", kMaxDisjuncts));
    }
    region_.claims.push_back(text);
  }

  void read_element_or_constraint() {
    const std::optional<ElementRange> range = read_element_range(source_, line_, names());
    if (!range) {
      read_constraint(line_);
      return;
    }
    ranged_.resize(size_);
    if (ranged_[range->element]) {
      source_.fail(line_.data(), "this element's range is given twice");
    }
    ranged_[range->element] = true;
    ranges_.push_back({*range, line_});
  }

  /// An element's own range replaces the general one, wherever it is written.
  void finish() {
    for (const auto& [range, line] : ranges_) {
      line_ = line;
      sized(region_.corners).lower[range.element] = range.lower.enclose();
      region_.corners.upper[range.element] = range.upper.enclose();
      region_.written_corners.lower.resize(size_);
      region_.written_corners.upper.resize(size_);
      region_.written_corners.lower[range.element] = range.lower;
      region_.written_corners.upper[range.element] = range.upper;
      region_.places[range.element] = line.data();
    }
    region_.assumptions = region_.formula.join(Formula::Kind::All, constraints_);
  }

  struct Range {
    ElementRange range;
    std::string_view line;
  };

  Region& region_;
  const Source& source_;
  const std::filesystem::path& folder_;
  std::size_t size_;
  Ports scope_;
  /// Empty while the scope is every input.
  std::string_view scope_name_;
  std::string_view line_;
  /// Scopes and the statements that they have had.
  std::set<std::pair<std::string_view, std::string_view>> seen_;
  std::vector<Range> ranges_;
  std::vector<bool> ranged_;
  std::vector<Formula::Id> constraints_;
};

}  // namespace

Region read_region(std::shared_ptr<const Source> source, const std::filesystem::path& folder,
                   Ports inputs) {
  if (total_size(inputs) == 0 || total_size(inputs) > kMaxElements) {
    source->fail(nullptr, fmt::format("a region covers from 1 to {} inputs, but the model has {}",
                                      kMaxElements, total_size(inputs)));
  }
  Region region;
  region.source = std::move(source);
  region.inputs.assign(inputs.begin(), inputs.end());
  region.places.resize(total_size(inputs));
  Reader(region, folder).read();
  return region;
}

}  // namespace onnxverify::spec
