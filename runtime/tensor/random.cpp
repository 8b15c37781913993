#include "runtime/tensor/random.h"

#include <optional>
#include <random>
#include <utility>

#include "runtime/base/fork_safe_mutex.h"
#include "runtime/tensor/random_mark.h"

namespace gs {
namespace {

constinit ForkSafeMutex mutex;
constinit std::optional<RandomState> stream;
thread_local constinit RandomTape* innermost_tape = nullptr;
thread_local constinit uint64_t drawn_by_thread = 0;

RandomState advance_stream(uint64_t count) {
  const std::lock_guard lock(mutex);
  if (!stream) {
    std::random_device source;
    stream = RandomState{uint64_t{source()} << 32 | source(), 0};
  }
  const RandomState start = *stream;
  stream->position += count;
  drawn_by_thread += count;
  return start;
}

}  // namespace

void seed(uint64_t value) { set_random_state({value, 0}); }

RandomState random_state() { return advance_stream(0); }

void set_random_state(RandomState state) {
  for (const RandomTape* tape = innermost_tape; tape != nullptr; tape = tape->outer_) {
    if (tape->mode_ == RandomTape::Mode::Replay) return;
  }
  const std::lock_guard lock(mutex);
  stream = state;
}

RandomState reserve_random(uint64_t count) { return RandomTape::reserve(innermost_tape, count); }

RandomMark::RandomMark() : start_(random_state()), drawn_(drawn_by_thread) {}

void RandomMark::rewind() const {
  const std::lock_guard lock(mutex);
  const uint64_t own_end = start_.position + (drawn_by_thread - drawn_);
  if (stream && stream->seed == start_.seed && stream->position == own_end) stream = start_;
}

RandomTape::RandomTape(std::vector<RandomState>& starts, Mode mode)
    : starts_(&starts), mode_(mode), outer_(std::exchange(innermost_tape, this)) {}

RandomTape::~RandomTape() { innermost_tape = outer_; }

RandomState RandomTape::reserve(RandomTape* tape, uint64_t count) {
  if (tape == nullptr) return advance_stream(count);
  if (tape->mode_ == Mode::Record) return tape->starts_->emplace_back(reserve(tape->outer_, count));
  if (tape->next_ < tape->starts_->size()) return (*tape->starts_)[tape->next_++];
  // A `Replay` that draws more often than at first has diverged, which its caller will detect.
  return tape->mode_ == Mode::ReplayThenDraw ? reserve(tape->outer_, count) : RandomState{};
}

}  // namespace gs
