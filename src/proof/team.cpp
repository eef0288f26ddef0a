#include "proof/team.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <thread>

namespace onnxverify::proof {
namespace {

/// What a thread shares with its helpers. They keep it alive, so nobody ever has to join them,
/// which a forked process could not do.
struct Shared {
  /// Odd while a loop is open.
  std::atomic<unsigned> epoch = 0;
  std::atomic<unsigned> inside = 0;
  std::atomic<bool> dismissed = false;
  std::atomic<std::size_t> next = 0;
  std::size_t count = 0;
  unsigned threads = 0;
  const std::function<void(std::size_t, unsigned)>* work = nullptr;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;

  void take_items(unsigned worker) {
    try {
      for (std::size_t item = next++; item < count; item = next++) {
        (*work)(item, worker);
      }
    } catch (...) {
      next = count;
      if (!failed.exchange(true)) {
        failure = std::current_exception();
      }
    }
  }
};

void await_change(const std::atomic<unsigned>& epoch, unsigned seen) {
  const auto bedtime = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
  while (epoch == seen) {
    if (std::chrono::steady_clock::now() > bedtime) {
      epoch.wait(seen);
    }
    // If it shares a core with the caller for the moment, spinning would only hold that up.
    std::this_thread::yield();
  }
}

void help(const std::shared_ptr<Shared>& shared, unsigned worker) {
  for (unsigned seen = 0; !shared->dismissed;) {
    await_change(shared->epoch, seen);
    seen = shared->epoch;
    ++shared->inside;
    if (seen % 2 == 1 && shared->epoch == seen && worker < shared->threads) {
      shared->take_items(worker);
    }
    --shared->inside;
  }
}

class Team {
 public:
  Team() = default;
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    shared_->dismissed = true;
    shared_->epoch += 2;
    shared_->epoch.notify_all();
  }

  [[nodiscard]] bool is_busy() const { return shared_->epoch % 2 == 1; }

  void run(unsigned threads, std::size_t count,
           const std::function<void(std::size_t, unsigned)>& work) {
    for (; size_ < threads; ++size_) {
      std::thread(help, shared_, size_).detach();
    }
    Shared& shared = *shared_;
    shared.next = 0;
    shared.count = count;
    shared.threads = threads;
    shared.work = &work;
    ++shared.epoch;
    shared.epoch.notify_all();
    shared.take_items(0);
    ++shared.epoch;
    while (shared.inside != 0) {
      std::this_thread::yield();
    }
    if (shared.failed.exchange(false)) {
      std::rethrow_exception(shared.failure);
    }
  }

 private:
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  unsigned size_ = 1;
};

}  // namespace

void parallel_for(unsigned threads, std::size_t count,
                  const std::function<void(std::size_t, unsigned)>& work) {
  thread_local Team team;
  if (threads > 1 && count > 1 && !team.is_busy()) {
    team.run(static_cast<unsigned>(std::min<std::size_t>(threads, count)), count, work);
    return;
  }
  for (std::size_t item = 0; item < count; ++item) {
    work(item, 0);
  }
}

unsigned thread_count(unsigned wanted) {
  constexpr unsigned kMostThreads = 1024;
  if (wanted != 0) {
    return std::min(wanted, kMostThreads);
  }
#ifdef __linux__
  if (cpu_set_t cores; sched_getaffinity(0, sizeof cores, &cores) == 0) {
    return static_cast<unsigned>(CPU_COUNT(&cores));
  }
#endif
  return std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace onnxverify::proof
