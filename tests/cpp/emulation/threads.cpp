// The threads of a block, as fibers. One that meets no barrier hands its stack on to the next.
// Each runs as far ahead as it can, and the order is reversed in every other grid, so that a
// missing barrier shows.
#include <ucontext.h>

#include <array>
#include <csetjmp>

#include "tests/cpp/emulation/machine.h"

dim3 blockDim;
dim3 blockIdx;
dim3 gridDim;
dim3 threadIdx;

namespace emulation {
namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = size_t{128} << 10;

// Switches use _setjmp, since swapcontext makes a system call each time.
struct Fiber {
  std::jmp_buf resume;
  bool has_started = false;
  unsigned thread = 0;
  std::array<std::byte, kStackBytes> stack;
};

// Threads that wait for the rest of their warp or block.
struct Meeting {
  std::vector<Fiber*> waiting;
  std::array<unsigned, kWarp> offered{};
  std::array<unsigned, kWarp> exchanged{};
};

struct Scheduler {
  std::jmp_buf resume;
  const std::function<void()>* body = nullptr;
  bool reversed = false;
  unsigned started = 0;
  unsigned finished = 0;
  Fiber* running = nullptr;
  std::vector<Fiber*> idle;
  std::vector<Fiber*> ready;
  Meeting block;
  std::array<Meeting, 1024 / kWarp> warps;
};

Scheduler& scheduler = *new Scheduler;

[[gnu::noinline]] void suspend() {
  if (_setjmp(scheduler.running->resume) == 0) _longjmp(scheduler.resume, 1);
}

void run_threads() {
  while (true) {
    while (scheduler.started < blockDim.x) {
      const unsigned next = scheduler.started++;
      threadIdx.x = scheduler.running->thread = scheduler.reversed ? blockDim.x - 1 - next : next;
      (*scheduler.body)();
      ++scheduler.finished;
    }
    scheduler.idle.push_back(scheduler.running);
    suspend();
  }
}

[[gnu::noinline]] void switch_to(Fiber* fiber) {
  scheduler.running = fiber;
  threadIdx.x = fiber->thread;
  if (_setjmp(scheduler.resume) != 0) return;
  if (scheduler.running->has_started) _longjmp(scheduler.running->resume, 1);
  scheduler.running->has_started = true;
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = scheduler.running->stack.data();
  context.uc_stack.ss_size = kStackBytes;
  makecontext(&context, run_threads, 0);
  setcontext(&context);
}

void run_block() {
  scheduler.started = scheduler.finished = 0;
  while (scheduler.finished < blockDim.x) {
    if (scheduler.ready.empty() && scheduler.started == blockDim.x) {
      die("some threads wait at a barrier or a shuffle that others do not reach");
    }
    std::vector<Fiber*>& source = scheduler.ready.empty() ? scheduler.idle : scheduler.ready;
    if (source.empty()) source.push_back(new Fiber);
    Fiber* const next = source.back();
    source.pop_back();
    switch_to(next);
  }
}

void meet(Meeting& meeting, unsigned members) {
  if (meeting.waiting.size() + 1 < members) {
    meeting.waiting.push_back(scheduler.running);
    return suspend();
  }
  meeting.exchanged = meeting.offered;
  scheduler.ready.insert(scheduler.ready.end(), meeting.waiting.begin(), meeting.waiting.end());
  meeting.waiting.clear();
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const std::function<void()>& thread) {
  scheduler.body = &thread;
  scheduler.reversed = !scheduler.reversed;
  blockDim.x = threads;
  gridDim.x = blocks;
  for (unsigned block = 0; block < blocks; ++block) {
    blockIdx.x = scheduler.reversed ? blocks - 1 - block : block;
    run_block();
  }
}

}  // namespace emulation

// NOLINTBEGIN(bugprone-reserved-identifier): they are CUDA's names.
void __syncthreads() { emulation::meet(emulation::scheduler.block, blockDim.x); }

unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance) {
  using emulation::kWarp;
  if (mask != ~0U) emulation::die("only shuffles of a whole warp are emulated");
  emulation::Meeting& warp = emulation::scheduler.warps[threadIdx.x / kWarp];
  warp.offered[threadIdx.x % kWarp] = value;
  emulation::meet(warp, kWarp);
  return warp.exchanged[(threadIdx.x ^ distance) % kWarp];
}
// NOLINTEND(bugprone-reserved-identifier)
