// The process-wide random state: a seed, and a position in the counter-based stream that it keys.
#pragma once

#include <cstdint>

namespace gs {

struct RandomState {
  uint64_t seed;
  uint64_t position;
};

// Restarts the stream. A process that never calls it gets a seed from the system.
void seed(uint64_t value);

// Sets `count` counters aside for one kernel and returns where they start.
RandomState reserve_random(uint64_t count);

}  // namespace gs
