#include "spec/vnnlib.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "spec/capacity.h"
#include "spec/disjuncts.h"
#include "spec/formula.h"
#include "spec/vnnlib_lexer.h"
#include "spec/vnnlib_variables.h"

namespace onnxverify::spec {
namespace {

using Id = Formula::Id;
using InputPair = std::pair<std::uint32_t, std::uint32_t>;

/// SMT-LIB commands that ask for output or name a logic, and say nothing of the property.
bool is_ignored(std::string_view command) {
  static constexpr std::array<std::string_view, 7> kIgnored = {
      "set-logic", "set-info", "set-option", "check-sat", "get-model", "get-value", "exit"};
  return std::ranges::any_of(kIgnored, [&](auto known) { return is_keyword(command, known); });
}

/// Where a formula stands.
struct Context {
  int depth = 0;
  bool negated = false;
  /// Whatever stands here holds in every disjunct.
  bool asserted = true;
};

class Reader {
 public:
  Reader(const Source& source, std::vector<std::uint32_t> input_places)
      : source_(source), lexer_(source), variables_(lexer_), places_(std::move(input_places)) {}

  void read_commands() {
    try {
      while (!lexer_.peek().empty()) {
        lexer_.expect('(');
        read_command(lexer_.take());
        lexer_.expect(')');
      }
      condition_ = formula_.join(Formula::Kind::All, pending_);
    } catch (const UnplacedError& error) {
      source_.fail(operation_, error.what());
    }
  }

  [[nodiscard]] const std::vector<InputPair>& equal_inputs() const { return equal_inputs_; }
  [[nodiscard]] Vnnlib declarations() const { return variables_.declarations(); }

  Vnnlib finish() && {
    Vnnlib file = declarations();
    const std::size_t inputs =
        places_.empty() ? file.declared_inputs : std::ranges::max(places_) + 1;
    const InputNamer name_of = [&](std::uint32_t place) {
      const auto first = std::ranges::find(places_, place) - places_.begin();
      return variables_.input_name(places_.empty() ? place : static_cast<std::uint32_t>(first));
    };
    file.query.cases =
        make_cases(formula_, condition_, Box::unbounded(inputs), {}, source_, name_of);
    file.query.rows = std::move(formula_).take_rows();
    file.query.has_property = mentions_output_;
    file.input_places = std::move(places_);
    return file;
  }

 private:
  void read_command(std::string_view command) {
    if (is_keyword(command, "assert")) {
      const Id assertion = read_formula({});
      pending_.push_back(assertion);
    } else if (is_keyword(command, "declare-const") || is_keyword(command, "declare-fun")) {
      variables_.read_scalar();
    } else if (is_keyword(command, "declare-network")) {
      variables_.read_network();
    } else if (is_keyword(command, "vnnlib-version")) {
      variables_.read_version();
    } else if (is_ignored(command)) {
      skip_arguments();
    } else {
      source_.fail_expected("assert, declare-const or declare-network", command);
    }
  }

  void skip_arguments() {
    for (std::size_t open = 0; !lexer_.peek().empty() && (open > 0 || !lexer_.at(')'));) {
      open = open + (lexer_.at('(') ? 1 : 0) - (lexer_.at(')') ? 1 : 0);
      if (const std::string_view word = lexer_.take(); is_keyword(word, "assert")) {
        source_.fail_expected("`)`", word);
      }
    }
  }

  /// Takes an opening bracket and the operator behind it.
  std::string_view open(int depth) {
    if (depth > kMaxNesting) {
      source_.fail(lexer_.peek().data(),
                   fmt::format("brackets are nested past the limit of {}", kMaxNesting));
    }
    lexer_.expect('(');
    operation_ = lexer_.peek().data();
    return lexer_.take();
  }

  /// Joins the formulas that were pushed since `start`.
  Id join_pending(bool all, std::size_t start) {
    const Id joined = formula_.join(all ? Formula::Kind::All : Formula::Kind::Any,
                                    std::span(pending_).subspan(start));
    pending_.resize(start);
    return joined;
  }

  // NOLINTBEGIN(misc-no-recursion): `open` limits the depth.

  Id read_formula(Context context) {
    const std::string_view word = open(++context.depth);
    if (const std::optional<Relation> relation = parse_relation(word)) {
      return read_comparison(*relation, word.data(), context);
    }
    if (is_keyword(word, "not")) {
      const Id negation = read_formula({context.depth, !context.negated, context.asserted});
      lexer_.expect(')');
      return negation;
    }
    if (!is_keyword(word, "and") && !is_keyword(word, "or")) {
      source_.fail_expected("and, or, not or a comparison", word);
    }
    const bool all = is_keyword(word, "and") != context.negated;
    context.asserted &= all;
    const std::size_t start = pending_.size();
    do {
      const Id part = read_formula(context);
      pending_.push_back(part);
    } while (lexer_.at('('));
    lexer_.expect(')');
    return join_pending(all, start);
  }

  /// As in SMT-LIB, (<= a b c) is a <= b and b <= c.
  Id read_comparison(Relation written, const char* place, Context context) {
    const Relation relation = context.negated ? opposite(written) : written;
    const std::size_t start = pending_.size();
    LinearForm left = read_term(context.depth);
    do {
      LinearForm right = read_term(context.depth);
      if (written == Relation::NotEqual && !lexer_.at(')')) {
        source_.fail_expected("`)`", lexer_.peek());
      }
      operation_ = place;
      left.subtract(right);
      if (written == Relation::Equal && !context.negated && context.asserted) {
        note_equality(left);
      }
      pending_.push_back(formula_.compare(std::exchange(left, std::move(right)), relation,
                                          Formula::Inputs::CutTheBox, place));
    } while (!lexer_.accept(')'));
    return join_pending(!context.negated, start);
  }

  LinearForm read_term(int depth) {
    if (!lexer_.at('(')) {
      return read_leaf();
    }
    const std::string_view word = open(++depth);
    if (word == "+" || word == "-") {
      return read_sum(word == "-", depth);
    }
    if (word != "*" && word != "/") {
      source_.fail_expected("+, -, * or /", word);
    }
    ProductOfForms product;
    product.multiply(read_term(depth));
    while (!lexer_.accept(')')) {
      LinearForm factor = read_term(depth);
      operation_ = word.data();
      if (word == "*") {
        product.multiply(std::move(factor));
      } else {
        product.divide(factor);
      }
    }
    return std::move(product).result();
  }

  LinearForm read_sum(bool subtracts, int depth) {
    LinearForm sum = read_term(depth);
    if (subtracts && lexer_.at(')')) {
      sum.negate();
    }
    while (!lexer_.accept(')')) {
      if (subtracts) {
        sum.subtract(read_term(depth));
      } else {
        sum.add(read_term(depth));
      }
    }
    return sum;
  }

  // NOLINTEND(misc-no-recursion)

  LinearForm read_leaf() {
    if (lexer_.peek().empty() || !is_letter(lexer_.peek().front())) {
      return LinearForm::number(source_.number(lexer_.take()));
    }
    const auto [side, index] = variables_.read_element();
    mentions_output_ |= side == Term::Side::Output;
    const bool is_moved = side == Term::Side::Input && !places_.empty();
    return LinearForm::variable(side, is_moved ? places_[index] : index);
  }

  void note_equality(const LinearForm& difference) {
    const auto& terms = difference.summands;
    if (terms.size() == 2 && difference.constant.sign() == 0 &&
        terms[0].side == Term::Side::Input && terms[1].side == Term::Side::Input &&
        terms[0].coefficient.sign() != 0 && terms[0].coefficient == -terms[1].coefficient) {
      equal_inputs_.emplace_back(terms[0].element, terms[1].element);
    }
  }

  const Source& source_;
  VnnlibLexer lexer_;
  VnnlibVariables variables_;
  std::vector<std::uint32_t> places_;
  Formula formula_;
  Id condition_ = 0;
  /// The assertions so far, then the parts of each connective that is still open.
  std::vector<Id> pending_;
  std::vector<InputPair> equal_inputs_;
  bool mentions_output_ = false;
  /// The operator being worked out, for errors in its arithmetic.
  const char* operation_ = nullptr;
};

/// Numbers the classes of equal inputs in order of their first members, by union-find.
std::vector<std::uint32_t> share_places(std::uint32_t inputs, const std::vector<InputPair>& pairs) {
  std::vector<std::uint32_t> parents(inputs);
  std::iota(parents.begin(), parents.end(), 0U);
  const auto root = [&](std::uint32_t i) {
    while (parents[i] != i) {
      i = parents[i] = parents[parents[i]];
    }
    return i;
  };
  for (const auto& [a, b] : pairs) {
    const auto [first, second] = std::minmax({root(a), root(b)});
    parents[second] = first;
  }
  std::vector<std::uint32_t> places(inputs);
  for (std::uint32_t i = 0, next = 0; i < inputs; ++i) {
    places[i] = root(i) == i ? next++ : places[root(i)];
  }
  return places;
}

}  // namespace

bool looks_like_vnnlib(std::string_view text) {
  text = trim(text);
  return text.starts_with('(') || text.starts_with(';');
}

Vnnlib read_vnnlib(const Source& source) {
  std::optional<Reader> reader(std::in_place, source, std::vector<std::uint32_t>());
  reader->read_commands();
  if (!reader->equal_inputs().empty()) {
    // Read again with one variable for each class of equal inputs: the equalities then cancel.
    reader.emplace(source,
                   share_places(reader->declarations().declared_inputs, reader->equal_inputs()));
    reader->read_commands();
  }
  return std::move(*reader).finish();
}

}  // namespace onnxverify::spec
