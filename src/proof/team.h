// Threads that share out short loops.
#pragma once

#include <cstddef>
#include <functional>

namespace onnxverify::proof {

/// Calls `work(item, worker)` for each item below `count`, with `worker` below `threads`; the
/// caller is worker 0. Helpers stay awake briefly between loops, so a loop of 20 microseconds can
/// gain. The caller waits only for items that a helper has begun, and gets the first exception of
/// any.
void parallel_for(unsigned threads, std::size_t count,
                  const std::function<void(std::size_t, unsigned)>& work);

/// `wanted`, or the cores that this process may use if that is 0.
unsigned thread_count(unsigned wanted);

}  // namespace onnxverify::proof
