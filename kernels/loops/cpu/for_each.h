// The CPU loop that calls a job once for each index.
#pragma once

#include <variant>

#include "runtime/base/thread_pool.h"
#include "runtime/tensor/place.h"

namespace gs::cpu {

// Calls `job(i)` for each i below `count`, on the thread pool. `job` is a std::variant of functors,
// and one call of it touches about `cost` elements.
template <class Job>
void for_each_index(const Job& job, int64_t count, int64_t cost, Place /*place*/) {
  std::visit(
      [&](const auto& each) {
        parallel_for(count, kTaskElements / cost, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) each(i);
        });
      },
      job);
}

}  // namespace gs::cpu
