// The library's one thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gs {

// Starts as OMP_NUM_THREADS, or else the number of CPUs that the process may use.
int get_num_threads();
void set_num_threads(int64_t count);

namespace detail {
void run_tasks(int64_t count, void (*task)(const void* context, int64_t index),
               const void* context);
}

// Calls `task(i)` for each i below `count`, on any threads, and rethrows the first exception.
// The caller takes tasks too, so a worker that has no core delays nobody. While the pool is busy,
// further calls, nested ones among them, run on their own thread.
template <class Task>
void parallel_tasks(int64_t count, const Task& task) {
  if (count == 1) return task(int64_t{0});
  detail::run_tasks(
      count, [](const void* context, int64_t i) { (*static_cast<const Task*>(context))(i); },
      &task);
}

// Elements in one task of a cheap loop: enough to be worth another core's attention.
inline constexpr int64_t kTaskElements = int64_t{1} << 15;

// Calls `body(begin, end)` on pieces of `grain` items. The pieces do not depend on the thread
// count.
template <class Body>
void parallel_for(int64_t count, int64_t grain, const Body& body) {
  grain = std::max<int64_t>(grain, 1);
  parallel_tasks((count + grain - 1) / grain,
                 [&](int64_t i) { body(i * grain, std::min(count, (i + 1) * grain)); });
}

}  // namespace gs
