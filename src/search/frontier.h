// The open subproblems of a branch and bound, shared by its threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "search/goal.h"

namespace onnxverify::search {

/// How a branch and bound stands.
struct Standing {
  bool proved = false;
  /// Some subproblem could be neither proved nor split.
  bool stuck = false;
  /// The least margin of any subproblem, open or closed.
  double margin = -INFINITY;
  double closed_margin = -INFINITY;
  std::uint64_t subproblems = 0;
};

/// Hands out the nodes with the lowest `margin` first or, past the memory cap, the newest. A Node
/// also has `bytes()`.
template <class Node>
class Frontier {
 public:
  explicit Frontier(const Goal& goal) : goal_(goal) {}

  /// Lets `take` go on until this many more subproblems have been taken.
  void allow(std::uint64_t subproblems) { limit_ = taken_ + subproblems; }

  /// Fills `nodes` with at most `most`, and no more than a fair share among `workers` beyond the
  /// first `least`. Waits while others may still add some. False when there is nothing more to do.
  bool take(std::vector<Node>& nodes, std::size_t least, std::size_t most, unsigned workers) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return size() > 0 || busy_ == 0; });
    nodes.clear();
    const std::size_t share = std::clamp(size() / workers / least * least, least, most);
    while (nodes.size() < share && size() > 0 && taken_ < limit_ && !goal_.must_stop()) {
      if (stack_.empty()) {
        std::ranges::pop_heap(heap_, std::ranges::greater(), &Node::margin);
      }
      std::vector<Node>& from = stack_.empty() ? heap_ : stack_;
      bytes_ -= from.back().bytes();
      nodes.push_back(std::move(from.back()));
      from.pop_back();
    }
    taken_ += nodes.size();
    busy_ += nodes.empty() ? 0 : 1;
    return !nodes.empty();
  }

  /// What became of the nodes that a worker took.
  struct Harvest {
    std::vector<Node> open;
    double closed_margin = INFINITY;
    bool stuck = false;

    void close(double margin) { closed_margin = std::min(closed_margin, margin); }
  };

  /// Ends the turn that `take` began, and empties `harvest`.
  void give_back(Harvest& harvest) {
    const std::scoped_lock lock(mutex_);
    for (Node& node : harvest.open) {
      add(std::move(node));
    }
    closed_margin_ = std::min(closed_margin_, harvest.closed_margin);
    stuck_ = stuck_ || harvest.stuck;
    harvest.open.clear();
    --busy_;
    changed_.notify_all();
  }

  /// Ends a turn that failed, so that nobody waits for it.
  void abandon() {
    const std::scoped_lock lock(mutex_);
    limit_ = 0;
    stuck_ = true;
    --busy_;
    changed_.notify_all();
  }

  /// Not while workers run, unless from `give_back`.
  void add(Node node) {
    bytes_ += node.bytes();
    if (bytes_ > goal_.context.options().memory_bytes) {
      stack_.push_back(std::move(node));
      return;
    }
    heap_.push_back(std::move(node));
    std::ranges::push_heap(heap_, std::ranges::greater(), &Node::margin);
  }

  [[nodiscard]] std::size_t size() const { return heap_.size() + stack_.size(); }

  /// Not while workers run.
  [[nodiscard]] const Node& at(std::size_t place) const {
    return place < heap_.size() ? heap_[place] : stack_[place - heap_.size()];
  }

  /// Not while workers run.
  [[nodiscard]] Standing standing() const {
    double margin =
        heap_.empty() ? closed_margin_ : std::min<double>(closed_margin_, heap_.front().margin);
    for (const Node& node : stack_) {
      margin = std::min<double>(margin, node.margin);
    }
    return {size() == 0 && !stuck_, stuck_, margin, closed_margin_, taken_};
  }

  /// Takes turns with `process(nodes, harvest)` until there is nothing more to do.
  template <class Process>
  void work(std::size_t least, std::size_t most, unsigned workers, Process process) {
    std::vector<Node> nodes;
    Harvest harvest;
    while (take(nodes, least, most, workers)) {
      try {
        process(nodes, harvest);
      } catch (...) {
        abandon();
        throw;
      }
      give_back(harvest);
    }
  }

 private:
  const Goal& goal_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Node> heap_;
  std::vector<Node> stack_;
  std::size_t bytes_ = 0;
  unsigned busy_ = 0;
  std::uint64_t taken_ = 0;
  std::uint64_t limit_ = 0;
  double closed_margin_ = INFINITY;
  bool stuck_ = false;
};

}  // namespace onnxverify::search
