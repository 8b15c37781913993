// Detects foreign writes: those that another library, such as NumPy, makes to memory that a node
// has saved. They bypass the storage's version, so checksums have to find them.
//
// An array that is already shared when an op saves it gets a checksum, which the backward pass
// compares. An array that is shared only afterwards has none, so the export takes one:
//
//   y = x * w                   the node saves x, at version 0
//   a = numpy.from_dlpack(x)    an Exposure starts, and takes a checksum of x
//   a[0] = 5                    the version is still 0
//   del a                       the Exposure ends, finds another checksum, and sets version 1
//   y.backward()                raises RuntimeError, since the version is not 0
//
// If `a` were still alive, the backward pass would make the Exposure compare its checksum then.
// Memory that is never shared is never hashed.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/autograd/nodes/node.h"

namespace gs {

// Hashes the array's elements, and not the rest of its storage. On a GPU it waits for the device.
int64_t checksum_of(const Array& array);

// Marks the time during which another library can write to an array that gradsmith owns. Create and
// destroy it only under the interpreter's lock.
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

// Whether the storage's last write is one that an Exposure detected. The write itself may be older
// than a saved tensor, so for a tensor that has its own checksum, only that checksum counts.
bool was_last_write_foreign(const Storage& storage);

// These two protect an array that is kept for backward outside any node, as on a PyLayer's context.
// `watch_foreign_writes` returns its checksum if it is shared. Given that result later,
// `count_foreign_write` increments the version if a foreign write has happened in between.
std::optional<int64_t> watch_foreign_writes(const Array& array);
void count_foreign_write(const Array& array, std::optional<int64_t> checksum);

// Checks saved tensors for foreign writes. One object polls each exposed storage only once, so use
// a new one after the user's code has run.
class ForeignWriteCheck {
 public:
  // Throws RuntimeError if the elements are not those that the op at `site` saved.
  void operator()(const Saved& saved, const CallSite& site) {
    if (saved.state != Saved::State::Array) return;
    if (saved.has_checksum || saved.array.storage().is_exposed()) compare(saved, site);
  }

 private:
  void compare(const Saved& saved, const CallSite& site);

  std::vector<const Storage*> polled_;  // It is sorted by address.
};

}  // namespace gs
