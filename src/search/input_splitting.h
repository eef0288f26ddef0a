// Branch and bound on the input box, for networks with few inputs that vary.
#pragma once

#include <memory>
#include <vector>

#include "search/attack.h"
#include "search/frontier.h"
#include "search/names.h"

namespace onnxverify::search {

class InputSplitting {
 public:
  InputSplitting(Goal& goal, std::span<const std::uint32_t> clauses);
  InputSplitting(const InputSplitting&) = delete;
  InputSplitting& operator=(const InputSplitting&) = delete;
  ~InputSplitting();

  /// Goes on for about this many subproblems.
  Standing advance(std::uint64_t subproblems);
  /// Points in some of the worst open boxes.
  [[nodiscard]] std::vector<Attack::Start> take_leads() const;
  [[nodiscard]] std::size_t open() const { return frontier_.size(); }

 private:
  struct Node {
    float margin = -INFINITY;
    Cell<float> cell;
    /// Halvings in a row that brought the bound no nearer.
    std::uint32_t stalls = 0;
    /// Its number in the recorder's tree.
    std::uint32_t place = 0;

    [[nodiscard]] std::size_t bytes() const {
      return sizeof(Node) + 8 * cell.box.size() + 4 * cell.clauses.size() +
             (cell.known ? 2 * cell.known->size() : 0);
    }
  };
  class Worker;

  Goal& goal_;
  Frontier<Node> frontier_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace onnxverify::search
