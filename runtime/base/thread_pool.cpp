#include "runtime/base/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs {
namespace {

constexpr int kMaxThreads = 1024;
// An idle worker spins for this long, which bridges the gap between two ops of a training step.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr int kPollsPerYield = 128;

int initial_thread_count() {
  if (const char* setting = std::getenv("OMP_NUM_THREADS"); setting != nullptr && *setting != 0) {
    char* end = nullptr;
    const long count = std::strtol(setting, &end, 10);
    if (count >= 1 && (*end == 0 || *end == ',')) {
      return static_cast<int>(std::min<long>(count, kMaxThreads));
    }
    log::warn(message("ignoring OMP_NUM_THREADS={}: it is not a positive integer", setting));
  }
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) == 0) return CPU_COUNT(&cpus);
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, kMaxThreads);
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count{initial_thread_count()};
  return count;
}

// Spins briefly, and returns whether the word changed. This is cheaper than a yield, which is a
// system call and takes longer than the gap between two small ops.
bool changes_soon(const std::atomic<int32_t>& word, int32_t old) {
  for (int poll = 0; poll < kPollsPerYield; ++poll) {
    if (word.load(std::memory_order_acquire) != old) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return false;
}

// Polls for a while, yielding so as not to hold a core that another thread wants, then sleeps.
void await_change(const std::atomic<int32_t>& word, int32_t old) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!changes_soon(word, old)) {
    if (std::chrono::steady_clock::now() > deadline) return word.wait(old);
    std::this_thread::yield();
  }
}

struct Job {
  // Runs the batch that starts at this task, and keeps the job's first exception.
  void run(int64_t first) noexcept try {
    const int64_t last = std::min(count, first + batch);
    for (int64_t i = first; i < last; ++i) task(context, i);
  } catch (...) {
    if (!failed.exchange(true)) error = std::current_exception();
  }

  void (*task)(const void*, int64_t);
  const void* context;
  int64_t count;
  // A thread claims this many tasks at a time, which keeps the counters within 32 bits.
  int64_t batch;
  std::atomic<bool> failed{false};
  std::exception_ptr error{};
};

class Pool {
 public:
  // Runs the job to its end, or returns false at once if the pool is in use.
  bool try_run(Job& job, int threads) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    ensure_workers(threads - 1);
    claims_ = static_cast<int32_t>((job.count + job.batch - 1) / job.batch);
    job_ = &job;
    finished_.store(0, std::memory_order_relaxed);
    unclaimed_.store(claims_, std::memory_order_release);
    generation_.fetch_add(1);
    generation_.notify_all();
    run_batches();
    for (int32_t done = 0; (done = finished_.load()) != claims_;) await_change(finished_, done);
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  void ensure_workers(int wanted) {
    if (wanted_.exchange(wanted) != wanted) wanted_.notify_all();
    if (workers_ >= wanted) return;
    // Workers inherit a mask that blocks all signals, so that signals reach the application's
    // threads.
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    try {
      for (; workers_ < wanted; ++workers_)
        std::thread(&Pool::worker_loop, this, workers_).detach();
    } catch (const std::exception& error) {
      log::warn(message("running on {} threads: {}", workers_ + 1, error.what()));
      thread_count().store(workers_ + 1);
    }
    pthread_sigmask(SIG_SETMASK, &old, nullptr);
  }

  [[noreturn]] void worker_loop(int index) {
    while (true) {
      const int32_t seen = generation_.load();
      for (int wanted = 0; index >= (wanted = wanted_.load());) wanted_.wait(wanted);
      run_batches();
      await_change(generation_, seen);
    }
  }

  // Claims and runs batches until none is left. The job stays alive during a claim, since its
  // caller waits until every batch is finished.
  void run_batches() {
    int32_t left = unclaimed_.load(std::memory_order_acquire);
    while (left > 0) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1, std::memory_order_acq_rel)) continue;
      const int32_t claims = claims_;
      job_->run((claims - left) * job_->batch);
      if (finished_.fetch_add(1) + 1 == claims) finished_.notify_one();
      left = unclaimed_.load(std::memory_order_acquire);
    }
  }

  std::atomic<bool> busy_{false};
  int workers_ = 0;
  Job* job_ = nullptr;
  int32_t claims_ = 0;
  std::atomic<int> wanted_{0};
  alignas(64) std::atomic<int32_t> generation_{0};
  alignas(64) std::atomic<int32_t> unclaimed_{0};
  alignas(64) std::atomic<int32_t> finished_{0};
};

// The pool is never freed, since its workers outlive main. A forked child has no workers, so it
// gets a new pool.
Pool* shared_pool = [] {
  pthread_atfork(nullptr, nullptr, [] { shared_pool = new Pool; });
  return new Pool;
}();

thread_local constinit const ThreadScope* innermost_scope [[gnu::tls_model("initial-exec")]] =
    nullptr;

// Runs a job on another library's threads, each of which takes batches until none is left.
void run_on(const ThreadScope& scope, Job& job) {
  struct State {
    Job* job;
    std::atomic<int64_t> next{0};
  } shared{&job};
  const auto body = [](int64_t, int64_t, void* state) {
    auto& [own, next] = *static_cast<State*>(state);
    const ThreadScope serial(1, nullptr);
    for (int64_t first = 0; (first = next.fetch_add(own->batch)) < own->count;) own->run(first);
  };
  if (scope.parallel_for()(0, std::min<int64_t>(scope.count(), job.count), 1, body, &shared) != 0) {
    fail<RuntimeError>("the caller's thread pool has failed");
  }
}

}  // namespace

ThreadScope::ThreadScope(int count, ParallelFor parallel_for)
    : count_(std::clamp(count, 1, kMaxThreads)),
      parallel_for_(parallel_for),
      outer_(std::exchange(innermost_scope, this)) {}

ThreadScope::~ThreadScope() { innermost_scope = outer_; }

int get_num_threads() {
  if (innermost_scope != nullptr) return innermost_scope->count();
  return thread_count().load(std::memory_order_relaxed);
}

void set_num_threads(int64_t count) {
  if (count < 1 || count > kMaxThreads) {
    fail<ValueError>("set_num_threads: the count must be from 1 to {}, got {}", kMaxThreads, count);
  }
  thread_count().store(static_cast<int>(count));
}

void detail::run_tasks(int64_t count, void (*task)(const void*, int64_t), const void* context) {
  const int threads = get_num_threads();
  if (threads > 1 && count > 1) {
    Job job{task, context, count, 1 + count / (int64_t{64} * threads)};
    const bool is_lent = innermost_scope != nullptr && innermost_scope->parallel_for() != nullptr;
    if (is_lent) run_on(*innermost_scope, job);
    if (is_lent || shared_pool->try_run(job, threads)) {
      if (job.error) std::rethrow_exception(job.error);
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i) task(context, i);
}

}  // namespace gs
