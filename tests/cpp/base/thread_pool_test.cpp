#include "runtime/base/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "runtime/base/error.h"
#include "tests/cpp/harness/catch.h"

namespace gs::testing {
namespace {

struct FourThreads {
  FourThreads() { set_num_threads(4); }
  ~FourThreads() { set_num_threads(before); }
  int before = get_num_threads();
};

// Whether a loop of this length visits each index exactly once.
bool visits_each_once(int64_t count, int64_t grain) {
  std::vector<std::atomic<int>> visits(count);
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits[i];
  });
  return std::all_of(visits.begin(), visits.end(), [](const auto& each) { return each == 1; });
}

TEST_CASE_METHOD(FourThreads, "a parallel loop visits each index once") {
  for (const int64_t count : {0, 1, 7, 1000, 100003}) {
    for (const int64_t grain : {0, 1, 64}) CHECK(visits_each_once(count, grain));
  }
}

TEST_CASE_METHOD(FourThreads, "tasks run on more than one thread") {
  // Neither task can end before the other has begun.
  std::atomic<int> begun = 0;
  std::vector<std::thread::id> ids(2);
  parallel_tasks(2, [&](int64_t i) {
    ids[i] = std::this_thread::get_id();
    for (++begun; begun < 2;) std::this_thread::yield();
  });
  CHECK(ids[0] != ids[1]);
}

TEST_CASE_METHOD(FourThreads, "loops may nest, and may come from several threads") {
  std::atomic<int> right = 0;
  const auto work = [&] { parallel_tasks(50, [&](int64_t) { right += visits_each_once(99, 4); }); };
  std::thread other(work);
  work();
  other.join();
  CHECK(right == 100);
}

TEST_CASE_METHOD(FourThreads, "a task's exception reaches the caller, and the pool goes on") {
  const auto task = [](int64_t i) {
    if (i == 37) throw std::domain_error("37");
  };
  CHECK_THROWS_AS(parallel_tasks(100, task), std::domain_error);
  CHECK(visits_each_once(1000, 1));
}

TEST_CASE_METHOD(FourThreads, "a thread count below one is refused") {
  CHECK_THROWS_AS(set_num_threads(0), ValueError);
  CHECK(get_num_threads() == 4);
}

}  // namespace
}  // namespace gs::testing
