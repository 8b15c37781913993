// The process-wide random state: a seed, and a position in the counter-based stream that it keys.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gs {

struct RandomState {
  uint64_t seed;
  uint64_t position;
};

// Restarts the stream. A process that never calls it gets a seed from the system.
void seed(uint64_t value);

// The current state of the stream. Setting it again later repeats the numbers that followed.
RandomState random_state();
void set_random_state(RandomState state);

// Sets `count` counters aside for one kernel and returns where they start.
RandomState reserve_random(uint64_t count);

// While it lives, records the state at which each random kernel on this thread starts, or replays
// those states for a second run of the same code. A replay does not advance the shared stream, and
// other threads cannot disturb it.
class RandomTape {
 public:
  // After the last recorded state, `ReplayThenDraw` draws new numbers.
  enum class Mode { Record, Replay, ReplayThenDraw };

  RandomTape(std::vector<RandomState>& starts, Mode mode);
  RandomTape(const RandomTape&) = delete;
  RandomTape& operator=(const RandomTape&) = delete;
  ~RandomTape();

 private:
  friend void set_random_state(RandomState state);
  friend RandomState reserve_random(uint64_t count);
  static RandomState reserve(RandomTape* tape, uint64_t count);

  std::vector<RandomState>* starts_;
  Mode mode_;
  size_t next_ = 0;
  RandomTape* outer_;
};

}  // namespace gs
