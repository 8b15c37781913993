// Takes back one thread's draws from the stream of random numbers, which all threads share.
#pragma once

#include "runtime/tensor/random.h"

namespace gs {

class RandomMark {
 public:
  RandomMark();
  // Returns to where the stream stood. It does nothing if another thread has drawn since, because
  // that thread would get its numbers again.
  void rewind() const;

 private:
  RandomState start_;
  uint64_t drawn_;  // By this thread, before the mark.
};

}  // namespace gs
