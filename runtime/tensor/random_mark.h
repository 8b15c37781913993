// Takes back one thread's draws from the stream of random numbers, which all threads share.
#pragma once

#include "runtime/tensor/random.h"

namespace gs {

// Remembers the state of the stream when it is constructed.
class RandomMark {
 public:
  RandomMark();
  // Resets the stream to the remembered state. It does nothing if another thread has drawn since,
  // because that thread would get the same numbers again.
  void rewind() const;

 private:
  RandomState start_;
  uint64_t drawn_;  // How many counters this thread had drawn before the mark.
};

}  // namespace gs
