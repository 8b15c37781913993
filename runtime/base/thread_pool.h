// The library's one thread pool.
#pragma once

#include <algorithm>
#include <cstdint>

namespace gs {

// The number of threads that kernels use. It defaults to OMP_NUM_THREADS, or else to the number of
// CPUs that the process may use.
int get_num_threads();
void set_num_threads(int64_t count);

// Has another library's pool call `body` on parts of [begin, end). It returns 0 on success.
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain,
                                void (*body)(int64_t begin, int64_t end, void* state), void* state);

// While it lives, kernels that this thread starts use `count` threads. These come from
// `parallel_for` if that is set, since two pools that both spin would fight for the cores.
class ThreadScope {
 public:
  ThreadScope(int count, ParallelFor parallel_for);
  ThreadScope(const ThreadScope&) = delete;
  ThreadScope& operator=(const ThreadScope&) = delete;
  ~ThreadScope();

  int count() const { return count_; }
  ParallelFor parallel_for() const { return parallel_for_; }

 private:
  int count_;
  ParallelFor parallel_for_;
  const ThreadScope* outer_;
};

namespace detail {
void run_tasks(int64_t count, void (*task)(const void* context, int64_t index),
               const void* context);
}

// Calls `task(i)` for each i below `count`, on any threads, and rethrows the first exception. The
// calling thread runs tasks too, so a worker that gets no core delays nothing. While the pool is
// busy, any further call, such as a nested one, runs serially on its own thread.
template <class Task>
void parallel_tasks(int64_t count, const Task& task) {
  if (count == 1) return task(int64_t{0});
  detail::run_tasks(
      count, [](const void* context, int64_t i) { (*static_cast<const Task*>(context))(i); },
      &task);
}

// The number of elements for one task of a cheap loop. Fewer would not repay handing it to a
// thread.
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
