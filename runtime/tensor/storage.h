// A block of device memory, with the version counter that every tensor on it shares.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/base/call_site.h"
#include "runtime/base/ref.h"
#include "runtime/tensor/device.h"

namespace gs {

// Reference-counted memory on one place. It is either allocated here or borrowed from another
// library.
class alignas(16) Storage final : public RefCounted {
 public:
  // Allocates memory, and does not initialise it.
  static Ref<Storage> allocate(size_t bytes, Place place);
  // `borrow` wraps memory that another library owns, and calls `release(context)` once it is
  // unused.
  using Release = void (*)(void* context) noexcept;
  static Ref<Storage> borrow(std::byte* data, size_t bytes, Release release, void* context,
                             Place place = {});
  static void destroy(Storage* storage) noexcept;

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  Place place() const { return place_; }
  bool is_borrowed() const { return borrowed_; }
  // Whether another library may write to the memory while a node has it saved. It cannot if it
  // lends the memory for the length of one call.
  bool is_shared() const { return (borrowed_ && !lent_for_call_) || exposed_; }
  void mark_as_lent_for_call() { lent_for_call_ = true; }
  // Whether the memory has been exported to another library, which can still write to it.
  bool is_exposed() const { return exposed_; }
  void set_exposed(bool exposed) { exposed_ = exposed; }
  // Whether a node has saved this version without a checksum. An export must then take one: see
  // autograd/writes/foreign_writes.h.
  bool was_saved_without_checksum() const {
    return saved_without_checksum_.load(std::memory_order_relaxed);
  }
  void note_saved_without_checksum() {
    saved_without_checksum_.store(true, std::memory_order_relaxed);
  }
  // Whether this is the storage of a variable of static mode. Its values are only samples, so the
  // user must never read them.
  bool is_placeholder() const { return placeholder_; }
  void mark_as_placeholder() { placeholder_ = true; }

  // The number of writes so far. A node compares it to detect that a saved tensor was overwritten.
  uint64_t version() const { return version_; }
  const CallSite& last_write() const { return last_write_; }
  void note_write(const CallSite& site) {
    ++version_;
    last_write_ = site;
    saved_without_checksum_.store(false, std::memory_order_relaxed);
  }
  // Takes the version of a storage that this one replaces or backs up, so that a tensor's version
  // does not restart when its memory changes.
  void take_version_of(const Storage& earlier) { version_ = earlier.version_; }

 private:
  Storage(std::byte* data, size_t bytes, Place place) : place_(place), data_(data), bytes_(bytes) {}

  Place place_;
  // The flags share one byte, so that the header and a few elements fit in a cache line.
  bool borrowed_ : 1 = false;
  bool lent_for_call_ : 1 = false;
  bool exposed_ : 1 = false;
  bool placeholder_ : 1 = false;
  std::atomic<bool> saved_without_checksum_ = false;
  std::byte* data_;
  size_t bytes_;
  uint64_t version_ = 0;
  CallSite last_write_;
};

}  // namespace gs
