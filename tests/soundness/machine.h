// The arithmetic of one execution: binary32 itself, or the worst that its error model allows.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

#include "soundness/random.h"

namespace onnxverify::soundness {

using Real = long double;

/// weight * value. A constant term has the value 1.
struct Term {
  Real weight;
  Real value;
  bool constant = false;
};

class Machine {
 public:
  /// An adversary moves every inexact result by a whole unit roundoff, all in one direction. No
  /// processor does that, but the bounds are argued from nothing else, so it comes close to them.
  Machine(Random& random, bool adversary)
      : random_(random),
        adversary_(adversary),
        flushes_(random.one_in(2)),
        fuses_(!adversary && random.one_in(2)),
        wide_(!adversary && random.one_in(6)),
        order_(adversary && random.one_in(2) ? Order::Swelling : Order(random.below(4))) {}

  /// The direction, 1 or -1, that an adversary takes from now on.
  void push(Real direction) { direction_ = direction; }
  [[nodiscard]] Real direction() const { return direction_; }

  [[nodiscard]] Real read(Real x) const {
    return flushes_ && std::abs(x) < std::numeric_limits<float>::min() ? 0 : x;
  }

  /// `effect` has the sign of the result's effect on what the adversary is moving.
  [[nodiscard]] Real round(Real x, Real effect = 1) const {
    if (!adversary_ || std::abs(x) < std::numeric_limits<float>::min()) {
      return read(static_cast<float>(x));
    }
    const Real moved = off_by(x, kWorst, effect);
    return std::abs(moved) > std::numeric_limits<float>::max() ? x * INFINITY : read(moved);
  }

  /// A function's result, for which the contract allows this relative error.
  [[nodiscard]] Real approximate(Real x, Real error, Real effect = 1) const {
    return round(adversary_ ? off_by(x, error - 2 * kWorst, effect) : x, effect);
  }

  /// A constant that has met this many roundings.
  [[nodiscard]] Real constant(Real x, std::uint32_t roundings, Real effect) const {
    for (std::uint32_t i = 0; i < roundings; ++i) {
      x = round(x, effect);
    }
    return x;
  }

  /// Rounding to nearest never costs more than the smaller operand.
  [[nodiscard]] Real add(Real a, Real b, Real effect = 1) const {
    const Real exact = read(a) + read(b);
    const Real most = std::min(std::abs(read(a)), std::abs(read(b)));
    const Real rounded = round(exact, effect);
    return adversary_ && std::isnormal(rounded) ? std::clamp(rounded, exact - most, exact + most)
                                                : rounded;
  }
  [[nodiscard]] Real multiply(Real a, Real b, Real effect = 1) const {
    const Real product = read(a) * read(b);
    return std::abs(a) == 1 || std::abs(b) == 1 ? product : round(product, effect);
  }

  Real sum(std::vector<Term> terms) {
    arrange(terms);
    if (wide_) {
      double total = 0;
      for (const Term& term : terms) {
        total += static_cast<double>(read(term.weight) * read(term.value));
      }
      return round(total);
    }
    return order_ == Order::Tree ? sum_as_tree(terms) : sum_in_turn(terms);
  }

 private:
  enum class Order : std::uint8_t { Written, Shuffled, Tree, Swelling };
  static constexpr Real kWorst = 0x1p-24L * (1 - 0x1p-23L);

  [[nodiscard]] Real off_by(Real x, Real error, Real effect) const {
    return x * (1 + ((x < 0) != (effect < 0) ? -error : error) * direction_);
  }

  /// Swelling keeps the partial sums large: the largest term first, and what cancels it last.
  void arrange(std::vector<Term>& terms) {
    if (order_ == Order::Shuffled || order_ == Order::Tree) {
      random_.shuffle(terms);
    }
    const auto size = [](const Term& term) {
      const Real product = term.weight * term.value;
      return std::isnan(product) ? 0 : product;
    };
    if (order_ == Order::Swelling && !terms.empty()) {
      std::ranges::sort(terms, {}, size);
      if (size(terms.back()) > -size(terms.front())) {
        std::ranges::reverse(terms);
      }
    }
  }

  [[nodiscard]] Real sum_in_turn(std::span<const Term> terms) const {
    Real total = 0;
    for (const Term& term : terms) {
      total = fuses_ ? round(total + read(term.weight) * read(term.value))
                     : add(total, multiply(term.weight, term.value));
    }
    return total;
  }

  Real sum_as_tree(std::span<const Term> terms) {
    if (terms.size() < 3) {
      return sum_in_turn(terms);
    }
    const std::size_t cut = 1 + random_.below(terms.size() - 1);
    const Real first = sum_as_tree(terms.first(cut));
    return add(first, sum_as_tree(terms.subspan(cut)));
  }

  Random& random_;
  bool adversary_;
  bool flushes_;
  bool fuses_;
  bool wide_;
  Order order_;
  Real direction_ = 1;
};

}  // namespace onnxverify::soundness
