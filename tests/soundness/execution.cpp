// Each element is kept as the terms of the sum that made it, as well as its value. A node then
// either reads the value or, to fold, goes on with the terms.
#include "soundness/execution.h"

#include <set>

#include "soundness/machine.h"

namespace onnxverify::soundness {
namespace {

using graph::kNoElement;
using reference::Tensor;

constexpr Real kExpError = 4.1e-7L;
constexpr Real kLogError = 1.7e-6L;
constexpr Real kRootError = 0x1p-22L;

struct Element {
  Real value = 0;
  std::vector<Term> terms;
  /// The terms are one scaled value and constants, which a later sum can take in.
  bool elementwise = true;
  /// It has other readers, so it is computed once and nothing is joined into it.
  bool shared = false;

  static Element plain(Real value) { return {value, {{1, value}}}; }
};
using Elements = std::vector<Element>;

class Execution {
 public:
  Execution(const graph::Graph& graph, const Tensor& input, Style style, Random& random)
      : graph_(graph),
        input_(input),
        style_(style),
        random_(random),
        machine_(random, style.adversary),
        steadiness_(random.below(3)) {
    machine_.push(random.sign());
  }

  std::vector<Tensor> run() {
    std::vector<std::uint32_t> reads(graph_.nodes.size());
    for (const graph::Node& node : graph_.nodes) {
      std::ranges::for_each(node.inputs, [&](graph::NodeId input) { ++reads[input]; });
    }
    std::vector<Tensor> values;
    for (const graph::Node& node : graph_.nodes) {
      node_ = &node;
      folds_ = style_.folds && !random_.one_in(4);
      variant_ = random_.below(6);
      turn(1);
      Elements made = std::visit([this](const auto& kind) { return make(kind); }, node.operation);
      Tensor tensor;
      for (Element& element : made) {
        element.shared = element.shared || reads[values.size()] > 1;
        tensor.push_back(element.value);
      }
      values.push_back(std::move(tensor));
      nodes_.push_back(std::move(made));
    }
    return values;
  }

 private:
  /// An adversary keeps its direction for the whole graph, for a node, or for an element.
  void turn(std::uint32_t level) {
    if (steadiness_ >= level) {
      machine_.push(random_.sign());
    }
  }

  [[nodiscard]] const Elements& in(std::size_t place = 0) const {
    return nodes_[node_->inputs[place]];
  }

  template <class Make>
  Elements each(Make make_one) {
    Elements made;
    for (std::uint32_t j = 0; j < node_->size; ++j) {
      turn(2);
      made.push_back(make_one(j));
    }
    return made;
  }

  Element summed(std::vector<Term> terms, bool elementwise = false) {
    const Real value = machine_.sum(terms);
    return {value, std::move(terms), elementwise};
  }

  /// The element's own terms if this node goes on with them, and otherwise its value as one term.
  [[nodiscard]] Element opened(const Element& x) const {
    return folds_ && !x.shared ? x : Element::plain(x.value);
  }

  [[nodiscard]] Term scaled(Term term, Real factor, bool on_value = false) const {
    if (on_value && !term.constant) {
      return {term.weight, machine_.multiply(term.value, factor, term.weight)};
    }
    return {machine_.multiply(term.weight, factor, term.value), term.value, term.constant};
  }

  /// The sum of weight * input, into which the inputs' scales and shifts may be folded.
  Element weighted_sum(const std::vector<std::pair<Real, const Element*>>& parts) {
    std::vector<Term> terms;
    std::vector<Term> constants;
    std::set<Real> scales;
    for (const auto& [weight, x] : parts) {
      const Element source = folds_ && x->elementwise ? *x : Element::plain(x->value);
      for (const Term& term : source.terms) {
        (term.constant ? constants : terms).push_back(scaled(term, weight, variant_ == 0));
        scales.insert(term.constant || std::isnan(term.weight) ? INFINITY : term.weight);
      }
    }
    if (folds_ && variant_ == 1 && scales.size() == 1 && std::isfinite(*scales.begin()) &&
        std::ranges::all_of(parts, [](const auto& part) { return part.second->elementwise; })) {
      // One scale on every input, moved to after the sum.
      for (std::size_t i = 0; i < parts.size(); ++i) {
        terms[i] = {parts[i].first, parts[i].second->terms[0].value};
      }
      return summed({{*scales.begin(), machine_.sum(terms)}});
    }
    if (!constants.empty()) {
      terms.push_back({machine_.sum(constants), 1, true});
    }
    return summed(terms);
  }

  Elements make(const graph::Input& /*input*/) {
    return each([&](std::uint32_t j) { return Element::plain(input_[j]); });
  }

  Elements make(const graph::Constant& constant) {
    return each([&](std::uint32_t j) {
      const Real radius = style_.adversary && !constant.radius.empty() ? constant.radius[j] : 0;
      return Element::plain(constant.values[j] + machine_.direction() * radius);
    });
  }

  Elements make(const graph::Linear& linear) {
    const core::Geometry& g = linear.geometry;
    return each([&](std::uint32_t j) {
      const std::uint32_t channel = j % g.output_channels;
      const std::uint32_t at = j / g.output_channels;
      std::vector<std::pair<Real, const Element*>> parts;
      for (std::uint32_t k = 0; k < g.terms(); ++k) {
        const std::uint32_t tap = k / g.group_inputs();
        const std::uint32_t y =
            at / g.x.output % g.y.output * g.y.stride + tap / g.x.taps * g.y.dilation - g.y.padding;
        const std::uint32_t x =
            at % g.x.output * g.x.stride + tap % g.x.taps * g.x.dilation - g.x.padding;
        if (y < g.y.input && x < g.x.input) {
          const std::uint32_t pixel =
              (at / g.x.output / g.y.output * g.y.input + y) * g.x.input + x;
          const std::uint32_t group = channel / g.group_outputs() * g.group_inputs();
          parts.emplace_back((*linear.weights)[k * g.output_channels + channel],
                             &in()[pixel * g.input_channels + group + k % g.group_inputs()]);
        }
      }
      return weighted_sum(parts);
    });
  }

  Elements make(const graph::Scale& scale) {
    const std::vector<double>& factors = scale.factors.values;
    return each([&](std::uint32_t j) {
      Element x = opened(in()[j]);
      const Real factor =
          machine_.constant(factors[j % factors.size()], scale.factors.roundings, in()[j].value);
      for (Term& term : x.terms) {
        term = scaled(term, factor, variant_ == 0 && !x.elementwise);
      }
      return summed(x.terms, x.elementwise);
    });
  }

  Elements make(const graph::Shift& shift) {
    const std::vector<double>& values = shift.terms.values;
    return each([&](std::uint32_t j) {
      Element x = opened(in()[j]);
      const Real term = machine_.constant(values[j % values.size()], shift.terms.roundings, 1);
      if (x.terms.size() > 1 && x.terms.back().constant && (x.elementwise || variant_ < 3)) {
        x.terms.back().weight = machine_.add(x.terms.back().weight, term);
      } else {
        x.terms.push_back({term, 1, true});
      }
      return summed(x.terms, x.elementwise);
    });
  }

  Elements make(const graph::Add& add) {
    return each([&](std::uint32_t j) {
      Element first = variant_ == 0 ? Element::plain(in(0)[j].value) : opened(in(0)[j]);
      const Element second = variant_ == 1 ? Element::plain(in(1)[j].value) : opened(in(1)[j]);
      for (const Term& term : second.terms) {
        first.terms.push_back(
            {add.subtract ? -term.weight : term.weight, term.value, term.constant});
      }
      return summed(first.terms);
    });
  }

  Elements make(const graph::Concat& /*concat*/) {
    Elements made;
    for (std::size_t place = 0; place < node_->inputs.size(); ++place) {
      made.insert(made.end(), in(place).begin(), in(place).end());
    }
    return made;
  }

  Elements make(const graph::Gather& gather) {
    return each([&](std::uint32_t j) {
      Element x = gather.index[j] == kNoElement ? Element::plain(0) : in()[gather.index[j]];
      x.shared = x.shared || std::ranges::count(gather.index, gather.index[j]) > 1;
      return x;
    });
  }

  template <class Reduction>
  [[nodiscard]] std::vector<std::pair<Real, const Element*>> group(const Reduction& reduction,
                                                                   std::uint32_t j) const {
    std::vector<std::pair<Real, const Element*>> parts;
    for (std::uint32_t k = 0; k < reduction.width; ++k) {
      if (const std::uint32_t i = reduction.index[j * reduction.width + k]; i != kNoElement) {
        parts.emplace_back(1, &in()[i]);
      }
    }
    return parts;
  }

  Elements make(const graph::Sum& sum) {
    if (sum.width == 1) {
      return make(graph::Gather{sum.index});
    }
    return each([&](std::uint32_t j) { return weighted_sum(group(sum, j)); });
  }

  Elements make(const graph::Max& max) {
    return each([&](std::uint32_t j) {
      Real greatest = -INFINITY;
      for (const auto& part : group(max, j)) {
        greatest = std::max(greatest, machine_.read(part.second->value));
      }
      return Element::plain(greatest);
    });
  }

  Elements make(const graph::ArgMax& arg_max) {
    const std::size_t width = arg_max.labels.size();
    return each([&](std::uint32_t j) {
      const auto row = std::span(in()).subspan(j * width, width);
      const auto read = [&](const Element& x) { return machine_.read(x.value); };
      return Element::plain(arg_max.labels[std::ranges::max_element(row, {}, read) - row.begin()]);
    });
  }

  /// The functions' own errors have their own tests.
  Elements make(const core::Activation& activation) {
    return each([&](std::uint32_t j) {
      const Real y = reference::activate(activation, machine_.read(in()[j].value));
      const bool ordinary = std::isnormal(static_cast<float>(y));
      return Element::plain(
          machine_.read(style_.adversary && ordinary ? y : static_cast<float>(y)));
    });
  }

  Elements make(const graph::Product& product) {
    const core::ProductShape& s = product.shape;
    return each([&](std::uint32_t j) {
      const std::uint32_t row = j / s.columns;
      std::vector<std::pair<Real, const Element*>> parts;
      for (std::uint32_t k = 0; k < s.depth; ++k) {
        const Element* p = &in(0)[row * s.depth + k];
        const Element* q = &in(1)[(row / s.rows * s.depth + k) * s.columns + j % s.columns];
        if (variant_ >= 3) {
          std::swap(p, q);
        }
        parts.emplace_back(machine_.constant(p->value, product.roundings, q->value), q);
      }
      return weighted_sum(parts);
    });
  }

  Real score(const graph::Softmax& softmax, std::uint32_t j) {
    const graph::MaskEntry mask =
        softmax.mask.empty() ? graph::MaskEntry{} : softmax.mask[j % softmax.mask.size()];
    if (mask.replaces || mask.offset == 0) {
      return mask.replaces ? static_cast<float>(mask.offset) : in()[j].value;
    }
    Element x = opened(in()[j]);
    x.terms.push_back({static_cast<float>(mask.offset), 1, true});
    return machine_.sum(x.terms);
  }

  /// An adversary favours one entry of the row, and moves the others the other way.
  void softmax_row(const graph::Softmax& softmax, Tensor& row) {
    const Real greatest = std::ranges::max(row);
    if (greatest == -INFINITY && softmax.guards_empty_rows) {
      std::ranges::fill(row, 0);
      return;
    }
    const Real top = softmax.spelled_out ? 0 : greatest;
    const std::uint32_t favourite = random_.below(row.size());
    std::vector<Term> shares;
    for (std::uint32_t k = 0; k < row.size(); ++k) {
      const Real effect = k == favourite ? 1 : -1;
      const Real power = machine_.add(row[k], -top, effect);
      shares.push_back({1, machine_.approximate(std::exp(power), kExpError, effect)});
    }
    machine_.push(-machine_.direction());
    const Real total = machine_.sum(shares);
    const Real log_total = machine_.approximate(std::log(total), kLogError);
    machine_.push(-machine_.direction());
    for (std::uint32_t k = 0; k < row.size(); ++k) {
      if (!std::isfinite(total)) {
        row[k] = NAN;
      } else if (!softmax.logarithm) {
        row[k] = machine_.multiply(shares[k].value, machine_.round(1 / total));
      } else if (variant_ < 3) {
        row[k] = machine_.add(machine_.add(row[k], -top), -log_total);
      } else {
        row[k] = machine_.add(row[k], machine_.add(-top, -log_total));
      }
    }
  }

  Elements make(const graph::Softmax& softmax) {
    Tensor row(softmax.width);
    return each([&](std::uint32_t j) {
      if (j % softmax.width == 0) {
        for (std::uint32_t k = 0; k < softmax.width; ++k) {
          turn(2);
          row[k] = score(softmax, j + k);
        }
        softmax_row(softmax, row);
      }
      return Element::plain(row[j % softmax.width]);
    });
  }

  Real mean_of(const std::vector<Term>& terms) {
    const Real total = machine_.sum(terms);
    return machine_.multiply(total, machine_.round(Real{1} / terms.size(), total));
  }

  /// The mean and 1 / sqrt(variance + epsilon), in one pass or two.
  std::pair<Real, Real> statistics(const graph::Normalize& normalize,
                                   std::span<const Element> row) {
    std::vector<Term> terms;
    for (const Element& x : row) {
      terms.push_back({1, x.value});
    }
    const Real mean = normalize.centers ? mean_of(terms) : 0;
    const bool one_pass = variant_ % 2 == 0;
    for (Term& term : terms) {
      term.weight = term.value = one_pass ? term.value : machine_.add(term.value, -mean);
    }
    machine_.push(random_.sign());
    const Real square = one_pass ? machine_.multiply(mean, mean, -1) : 0;
    const Real variance = machine_.add(machine_.add(mean_of(terms), -square), normalize.epsilon);
    const Real root = machine_.approximate(std::sqrt(variance), kRootError);
    return {mean, std::isfinite(root) ? machine_.approximate(1 / root, kRootError, -1) : NAN};
  }

  Elements make(const graph::Normalize& normalize) {
    Real mean = 0;
    Real gain = 0;
    return each([&](std::uint32_t j) {
      if (j % normalize.width == 0) {
        std::tie(mean, gain) = statistics(normalize, std::span(in()).subspan(j, normalize.width));
      }
      return variant_ < 2
                 ? summed({{gain, machine_.add(in()[j].value, -mean)}})
                 : summed({{gain, in()[j].value}, {machine_.multiply(-mean, gain), 1, true}});
    });
  }

  const graph::Graph& graph_;
  const Tensor& input_;
  Style style_;
  Random& random_;
  Machine machine_;
  std::uint32_t steadiness_;
  std::vector<Elements> nodes_;
  /// The node in hand, and the choices made for it.
  const graph::Node* node_ = nullptr;
  bool folds_ = false;
  std::uint32_t variant_ = 0;
};

}  // namespace

std::vector<Tensor> execute(const graph::Graph& graph, const Tensor& input, Style style,
                            Random& random) {
  return Execution(graph, input, style, random).run();
}

}  // namespace onnxverify::soundness
