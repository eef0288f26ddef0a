#include "spec/expression.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "spec/capacity.h"

namespace onnxverify::spec {
namespace {

using Id = Formula::Id;
using Kind = Formula::Kind;
using Side = Term::Side;

/// Exporters put all of these in names: input.1, onnx::Gemm_0, /fc/Gemm_output_0.
bool is_name_character(char c) {
  return is_letter(c) || is_digit(c) || c == '_' || c == '.' || c == ':' || c == '/' ||
         static_cast<unsigned char>(c) >= 0x80;
}

bool starts_number(std::string_view text) {
  return !text.empty() && (is_digit(text.front()) || text.front() == '.');
}

/// The number, name, quoted name or operator that `text` starts with.
std::string_view first_token(std::string_view text) {
  if (text.size() < 2) {
    return text;
  }
  if (text.front() == '"') {
    return text.substr(0, std::min(text.find('"', 1), text.size() - 1) + 1);
  }
  const bool is_number = starts_number(text);
  if (!is_name_character(text.front()) || (text.front() == '/' && !is_letter(text[1]))) {
    return text.substr(0, parse_relation(text.substr(0, 2)) ? 2 : 1);
  }
  std::size_t end = 1;
  for (; end < text.size(); ++end) {
    const char c = text[end];
    const bool signs_exponent = (c == '+' || c == '-') && is_keyword(text.substr(end - 1, 1), "e");
    if (is_number ? !signs_exponent && (c == '/' || !is_name_character(c))
                  : !is_name_character(c)) {
      break;
    }
  }
  return text.substr(0, end);
}

/// What a name stands for: one tensor, or all on one side.
struct Tensors {
  Side side;
  Ports ports;

  [[nodiscard]] std::uint32_t offset() const { return ports.front().offset; }
  [[nodiscard]] std::uint32_t size() const { return total_size(ports) - offset(); }
};

std::optional<Tensors> find_tensor(std::string_view token, const Names& names) {
  if (token.size() > 1 && token.starts_with('"') && token.ends_with('"')) {
    token = token.substr(1, token.size() - 2);
  }
  for (const Tensors& all : {Tensors{Side::Input, names.inputs}, {Side::Output, names.outputs}}) {
    const auto found = std::ranges::find(all.ports, token, &graph::Port::name);
    if (found != all.ports.end()) {
      return Tensors{all.side, {found, 1}};
    }
  }
  return std::nullopt;
}

/// A flat index, or one for each axis. Leading axes of extent 1 may be left out.
std::optional<std::uint32_t> find_element(const Tensors& tensors,
                                          const std::vector<std::uint32_t>& indices) {
  if (indices.size() <= 1) {
    const bool fits = indices.empty() ? tensors.size() == 1 : indices[0] < tensors.size();
    return fits ? std::optional(indices.empty() ? 0 : indices[0]) : std::nullopt;
  }
  std::span<const std::int64_t> shape = tensors.ports.front().shape;
  while (shape.size() > indices.size() && shape.front() == 1) {
    shape = shape.subspan(1);
  }
  return tensors.ports.size() == 1 ? flat_index(shape, indices) : std::nullopt;
}

Id rivals(Formula& formula, const Contest& contest, std::uint32_t winner, bool winner_holds) {
  const Relation holds = contest.greatest ? Relation::Greater : Relation::Less;
  std::vector<Id> parts;
  for (std::uint32_t rival = 0; rival < contest.size; ++rival) {
    if (rival != winner) {
      LinearForm lead = LinearForm::variable(contest.side, contest.offset + winner);
      lead.subtract(LinearForm::variable(contest.side, contest.offset + rival));
      parts.push_back(formula.compare(std::move(lead), winner_holds ? holds : opposite(holds),
                                      Formula::Inputs::StayRows, nullptr));
    }
  }
  return formula.join(winner_holds ? Kind::All : Kind::Any, parts);
}

/// Recursive descent over one line. Negation is pushed down to the comparisons as it reads.
class Parser {
 public:
  /// `stable` and `contests` are null for an assumption.
  Parser(const Source& source, std::string_view text, const Names& names, Formula& formula,
         std::vector<StableClaim>* stable = nullptr, std::vector<Contest>* contests = nullptr)
      : source_(source),
        names_(names),
        formula_(formula),
        stable_(stable),
        contests_(contests),
        rest_(trim(text)) {}

  Id read_line(bool negated) {
    try {
      const Id id = read_disjunction(negated);
      expect_end("`and`, `or` or the end of the line");
      return id;
    } catch (const UnplacedError& error) {
      source_.fail(last_, error.what());
    }
  }

  std::optional<ElementRange> read_element_range() {
    if (!find_names(peek())) {
      return std::nullopt;
    }
    const std::uint32_t element = read_variable().summands.front().element;
    if (!accept("in")) {
      return std::nullopt;
    }
    auto [lower, upper] = read_range();
    expect_end("the end of the line");
    return ElementRange{element, std::move(lower), std::move(upper)};
  }

 private:
  [[nodiscard]] std::string_view peek() const { return first_token(rest_); }

  std::string_view take() {
    const std::string_view token = peek();
    last_ = token.data();
    rest_ = trim(rest_.substr(token.size()));
    return token;
  }

  bool accept(std::string_view word) {
    const bool found = is_keyword(peek(), word);
    if (found) {
      take();
    }
    return found;
  }

  [[noreturn]] void fail_expected(std::string_view what) const {
    if (rest_.size() > 1 && rest_[0] == ',' && is_digit(rest_[1]) && is_digit(rest_.data()[-1])) {
      source_.fail(rest_.data(), "expected a decimal point, found a decimal comma");
    }
    source_.fail_expected(what, peek());
  }

  void expect(std::string_view word) {
    if (!accept(word)) {
      fail_expected(quote(word));
    }
  }

  void expect_end(std::string_view what) const {
    if (!rest_.empty()) {
      fail_expected(what);
    }
  }

  void descend() {
    if (++depth_ > kMaxNesting) {
      source_.fail(last_, fmt::format("brackets are nested past the limit of {}", kMaxNesting));
    }
  }

  /// Whether the bracket ahead holds a comparison, as opposed to arithmetic.
  [[nodiscard]] bool bracket_holds_claim() const {
    int open = 0;
    for (std::string_view rest = rest_; !rest.empty() && open <= kMaxNesting;) {
      const std::string_view token = first_token(rest);
      open += (token == "(" ? 1 : 0) - (token == ")" ? 1 : 0);
      if (open == 0) {
        break;
      }
      if (parse_relation(token) || is_keyword(token, "stable") || is_keyword(token, "in")) {
        return true;
      }
      rest = trim(rest.substr(token.size()));
    }
    return false;
  }

  // NOLINTBEGIN(misc-no-recursion): `descend` limits the depth.

  Id read_disjunction(bool negated) {
    std::vector<Id> parts;
    do {
      parts.push_back(read_conjunction(negated));
    } while (accept("or"));
    return formula_.join(negated ? Kind::All : Kind::Any, parts);
  }

  Id read_conjunction(bool negated) {
    std::vector<Id> parts;
    do {
      parts.push_back(read_claim(negated));
    } while (accept("and"));
    return formula_.join(negated ? Kind::Any : Kind::All, parts);
  }

  Id read_claim(bool negated) {
    while (accept("not")) {
      negated = !negated;
    }
    if (is_keyword(peek(), "argmax") || is_keyword(peek(), "argmin")) {
      return read_class_claim(negated);
    }
    if (peek() != "(" || !bracket_holds_claim()) {
      return read_comparisons(negated);
    }
    take();
    descend();
    const Id inner = read_disjunction(negated);
    expect(")");
    --depth_;
    return inner;
  }

  LinearForm read_sum() {
    LinearForm sum = read_product();
    while (peek() == "+" || peek() == "-") {
      sum.add(read_product());  // The sign belongs to the product's first factor.
    }
    return sum;
  }

  LinearForm read_product() {
    ProductOfForms product;
    product.multiply(read_factor());
    while (peek() == "*" || peek() == "/") {
      if (take() == "*") {
        product.multiply(read_factor());
      } else {
        product.divide(read_factor());
      }
    }
    return std::move(product).result();
  }

  LinearForm read_factor() {
    bool negative = false;
    while (peek() == "+" || peek() == "-") {
      negative = negative != (take() == "-");
    }
    LinearForm factor;
    if (accept("(")) {
      descend();
      factor = read_sum();
      expect(")");
      --depth_;
    } else {
      factor = starts_number(rest_) ? LinearForm::number(source_.number(take())) : read_variable();
    }
    if (negative) {
      factor.negate();
    }
    return factor;
  }

  // NOLINTEND(misc-no-recursion)

  /// `a <= b`, a chain `a <= b < c`, or `a in [1, 2]`.
  Id read_comparisons(bool negated) {
    const char* place = rest_.data();
    std::vector<Id> parts;
    const auto compare = [&](LinearForm left, Relation relation, const LinearForm& right) {
      left.subtract(right);
      parts.push_back(formula_.compare(
          std::move(left), negated ? opposite(relation) : relation,
          stable_ == nullptr ? Formula::Inputs::CutTheBox : Formula::Inputs::StayRows, place));
    };
    LinearForm left = read_sum();
    if (accept("in")) {
      const auto [lower, upper] = read_range();
      compare(left, Relation::AtLeast, LinearForm::number(lower));
      compare(left, Relation::AtMost, LinearForm::number(upper));
    }
    while (const std::optional<Relation> relation = parse_relation(peek())) {
      take();
      const LinearForm right = read_sum();
      compare(std::exchange(left, right), *relation, right);
    }
    if (parts.empty()) {
      fail_expected("a comparison such as <= or >");
    }
    return formula_.join(negated ? Kind::Any : Kind::All, parts);
  }

  std::pair<Exact, Exact> read_range() {
    const char* place = rest_.data();
    expect("[");
    Exact lower = read_number();
    if (!accept(",")) {
      accept(";");
    }
    Exact upper = read_number();
    if (!accept("]")) {
      source_.fail_expected("`]` after two numbers with decimal points, not decimal commas",
                            peek());
    }
    if (upper < lower) {
      source_.fail(place, "the range is empty: its lower end is above its upper end");
    }
    return {std::move(lower), std::move(upper)};
  }

  Exact read_number() {
    const bool negative = accept("-");
    if (!negative) {
      accept("+");
    }
    const Exact size = source_.number(take());
    return negative ? -size : size;
  }

  Id read_class_claim(bool negated) {
    const bool greatest = is_keyword(take(), "argmax");
    expect("(");
    const Tensors scores = read_tensors();
    const bool has_label = std::ranges::any_of(scores.ports, [](const graph::Port& port) {
      return port.type != graph::ElementType::Float;
    });
    if (scores.side != Side::Output || has_label || scores.size() < 2) {
      source_.fail(last_,
                   "expected an output of two or more scores; a label or a single score is "
                   "compared with a number, as in `y[0] > 0`");
    }
    expect(")");
    const Contest contest{scores.side, scores.offset(), scores.size(), greatest};
    if (std::ranges::count(*contests_, contest) == 0) {
      contests_->push_back(contest);
    }
    if (accept("stable")) {
      stable_->push_back({contest, formula_.placeholder(), !negated});
      return stable_->back().placeholder;
    }
    if (!accept("==") && !accept("=")) {
      fail_expected("`==` or `stable`");
    }
    const std::optional<std::uint32_t> winner = parse_index(peek());
    if (!winner || *winner >= contest.size) {
      fail_expected(fmt::format("a class from 0 to {}", contest.size - 1));
    }
    take();
    return rivals(formula_, contest, *winner, !negated);
  }

  [[nodiscard]] std::optional<Tensors> find_names(std::string_view token) const {
    if (const std::optional<Tensors> named = find_tensor(token, names_)) {
      return named;
    }
    if (is_keyword(token, "x")) {
      return find_tensor("x", names_).value_or(Tensors{Side::Input, names_.inputs});
    }
    if (is_keyword(token, "y") && !names_.outputs.empty()) {
      return find_tensor("y", names_).value_or(Tensors{Side::Output, names_.outputs});
    }
    return std::nullopt;
  }

  Tensors read_tensors() {
    const std::optional<Tensors> tensors = find_names(peek());
    if (!tensors) {
      fail_expected(names_.outputs.empty()
                        ? "a finite number or an input (a claim about outputs starts with `prove`)"
                        : "a finite number, x, y or the name of an input or output");
    }
    if (names_.x_is_ambiguous && tensors->side == Side::Input && tensors->ports.size() > 1) {
      fail_expected("an input's own name, since below `input` x could mean it or all inputs");
    }
    take();
    return *tensors;
  }

  LinearForm read_variable() {
    const std::string_view name = peek();
    const Tensors tensors = read_tensors();
    std::vector<std::uint32_t> indices;
    while (accept("[")) {
      do {
        const std::optional<std::uint32_t> index = parse_index(peek());
        if (!index) {
          fail_expected("an index from 0");
        }
        take();
        indices.push_back(*index);
      } while (accept(","));
      expect("]");
    }
    const std::optional<std::uint32_t> element = find_element(tensors, indices);
    if (!element) {
      const std::string shape = " or within the shape " + shape_text(tensors.ports.front().shape);
      source_.fail(name.data(),
                   fmt::format("expected an index of {} from 0 to {}{}", quote(name),
                               tensors.size() - 1, tensors.ports.size() == 1 ? shape : ""));
    }
    return LinearForm::variable(tensors.side, tensors.offset() + *element);
  }

  const Source& source_;
  const Names& names_;
  Formula& formula_;
  std::vector<StableClaim>* stable_;
  std::vector<Contest>* contests_;
  std::string_view rest_;
  /// The token taken last.
  const char* last_ = nullptr;
  int depth_ = 0;
};

}  // namespace

Id beaten(Formula& formula, const Contest& contest, std::uint32_t winner) {
  return rivals(formula, contest, winner, false);
}

Id wins(Formula& formula, const Contest& contest, std::uint32_t winner) {
  return rivals(formula, contest, winner, true);
}

Id read_assumption(const Source& source, std::string_view text, const Names& names,
                   Formula& formula) {
  return Parser(source, text, names, formula).read_line(false);
}

Id read_negated_claim(const Source& source, std::string_view text, const Names& names,
                      Formula& formula, std::vector<StableClaim>& stable,
                      std::vector<Contest>& contests) {
  return Parser(source, text, names, formula, &stable, &contests).read_line(true);
}

std::optional<ElementRange> read_element_range(const Source& source, std::string_view text,
                                               const Names& names) {
  Formula unused;
  return Parser(source, text, names, unused).read_element_range();
}

bool starts_expression(std::string_view text, const Names& names) {
  const std::string_view token = first_token(text);
  const bool compares = text.find_first_of("<=>") != std::string_view::npos;
  return find_tensor(token, names) || is_keyword(token, "x") || is_keyword(token, "y") ||
         (compares && (starts_number(text) || token == "-"));
}

}  // namespace onnxverify::spec
