#include "runtime/core/random.h"

#include <optional>
#include <random>

#include "runtime/core/fork_safe_mutex.h"

namespace gs {
namespace {

constinit ForkSafeMutex mutex;
constinit std::optional<RandomState> state;

}  // namespace

void seed(uint64_t value) {
  const std::lock_guard lock(mutex);
  state = RandomState{value, 0};
}

RandomState reserve_random(uint64_t count) {
  const std::lock_guard lock(mutex);
  if (!state) {
    std::random_device source;
    state = RandomState{uint64_t{source()} << 32 | source(), 0};
  }
  const RandomState start = *state;
  state->position += count;
  return start;
}

}  // namespace gs
