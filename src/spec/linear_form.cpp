#include "spec/linear_form.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "spec/capacity.h"

namespace onnxverify::spec {
namespace {

void check_length(std::size_t summands) {
  if (summands > kMaxTerms) {
    throw UnplacedError(fmt::format("a comparison is past the limit of {} terms", kMaxTerms));
  }
}

auto variable_of(const LinearForm::Summand& summand) {
  return std::pair(summand.side, summand.element);
}

}  // namespace

LinearForm LinearForm::number(Exact value) {
  return {{}, std::move(value)};
}

LinearForm LinearForm::variable(Term::Side side, std::uint32_t element) {
  return {{{side, element, Exact(1)}}, {}};
}

void LinearForm::add(const LinearForm& other) {
  check_length(summands.size() + other.summands.size());
  summands.insert(summands.end(), other.summands.begin(), other.summands.end());
  constant = constant + other.constant;
}

void LinearForm::subtract(const LinearForm& other) {
  check_length(summands.size() + other.summands.size());
  for (const Summand& summand : other.summands) {
    summands.push_back({summand.side, summand.element, -summand.coefficient});
  }
  constant = constant - other.constant;
}

void LinearForm::negate() {
  for (Summand& summand : summands) {
    summand.coefficient = -summand.coefficient;
  }
  constant = -constant;
}

void LinearForm::simplify() {
  std::ranges::sort(summands, {}, variable_of);
  for (std::size_t i = 1; i < summands.size(); ++i) {
    if (variable_of(summands[i - 1]) == variable_of(summands[i])) {
      summands[i].coefficient =
          summands[i].coefficient + std::exchange(summands[i - 1].coefficient, {});
    }
  }
  std::erase_if(summands, [](const Summand& summand) { return summand.coefficient.sign() == 0; });
}

void ProductOfForms::multiply(LinearForm factor) {
  if (factor.summands.empty()) {
    scale_ = scale_ * factor.constant;
  } else if (form_.summands.empty()) {
    form_ = std::move(factor);
  } else {
    throw UnplacedError("a product of two variables is not supported: comparisons must be linear");
  }
}

void ProductOfForms::divide(const LinearForm& divisor) {
  if (!divisor.summands.empty()) {
    throw UnplacedError("division by a variable is not supported: comparisons must be linear");
  }
  scale_ = scale_ / divisor.constant;
}

LinearForm ProductOfForms::result() && {
  for (LinearForm::Summand& summand : form_.summands) {
    summand.coefficient = summand.coefficient * scale_;
  }
  form_.constant = form_.constant * scale_;
  return std::move(form_);
}

}  // namespace onnxverify::spec
