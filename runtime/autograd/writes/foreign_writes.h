// Finds writes to saved tensors by other libraries, which no version counts.
//
// An array that is shared when an op saves it gets a checksum, which a pass compares. One that is
// shared only afterwards has none:
//
//   y = x * w                       saves x, at version 0
//   a = numpy.from_dlpack(x)        an Exposure takes the checksum instead
//   a[0] = 5
//   del a                           the Exposure ends, finds the change, and counts a write
//   y.backward()                    version 1 is not 0
//
// If `a` still lived, the pass would ask the Exposure to look. Memory that is not shared is never
// read for any of this.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// A hash of the array's own elements. On a GPU it waits for the device.
int64_t checksum_of(const Array& array);

// Lasts while another library can write to an array of ours. Use it only under the host's lock.
class Exposure {
 public:
  struct Baseline;

  explicit Exposure(const Array& array);
  Exposure(const Exposure&) = delete;
  Exposure& operator=(const Exposure&) = delete;
  ~Exposure();

 private:
  std::shared_ptr<Baseline> baseline_;
};

// Whether the storage's last write is one that an Exposure found. That may have been made before
// a tensor was saved, so it says nothing of a tensor that has a checksum of its own.
bool was_last_write_foreign(const Storage& storage);

// For an array that is kept for backward, but by no node. `watch_foreign_writes` gives its checksum
// if it is shared. With that, `count_foreign_write` makes its version show such a write.
std::optional<int64_t> watch_foreign_writes(const Array& array);
void count_foreign_write(const Array& array, std::optional<int64_t> checksum);

// One look at the shared memory that some nodes have saved.
class ForeignWriteCheck {
 public:
  // Throws RuntimeError if the elements are not those that the op at `site` saved.
  void operator()(const Saved& saved, const CallSite& site) {
    if (saved.state != Saved::State::Array) return;
    if (saved.has_checksum || saved.array.storage().is_exposed()) compare(saved, site);
  }

 private:
  void compare(const Saved& saved, const CallSite& site);

  std::vector<const Storage*> polled_;  // Sorted.
};

}  // namespace gs
