// Fetches the next tile's part of the large arrays while the stages work on this one. Most stages
// touch only values in the cache, and would leave the memory bus idle.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/base/small_vector.h"

namespace gs::cpu {

class Prefetcher {
 public:
  // A loop prefetches from this many places at once, each at the pace at which it reads.
  static constexpr size_t kPlaces = 2;
  using Places = std::array<const std::byte*, kPlaces>;

  // Starts on a new tile, which `stages` loops will each go through once.
  void restart(size_t stages) {
    ranges_.clear();
    next_ = 0;
    stages_ = stages;
  }
  void add(const std::byte* begin, int64_t bytes) { ranges_.push_back({begin, begin + bytes}); }

  // Returns where a loop that goes through `bytes` should prefetch. Null stands for nowhere.
  Places take(int64_t bytes) {
    Places places{};
    for (size_t i = 0; i < (ranges_.size() > stages_ ? kPlaces : 1) && next_ < ranges_.size();
         ++i) {
      Range& range = ranges_[next_];
      places[i] = range.begin;
      if (range.end - range.begin <= bytes) {
        ++next_;
      } else {
        range.begin += bytes;
      }
    }
    return places;
  }

 private:
  struct Range {
    const std::byte* begin;
    const std::byte* end;
  };

  SmallVector<Range, 8> ranges_;
  size_t next_ = 0;
  size_t stages_ = 0;
};

}  // namespace gs::cpu
