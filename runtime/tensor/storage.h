// A block of device memory, with the version counter that every tensor on it shares.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/base/call_site.h"
#include "runtime/base/ref.h"
#include "runtime/tensor/device.h"

namespace gs {

class alignas(16) Storage final : public Counted {
 public:
  // The contents are not initialised.
  static Ref<Storage> allocate(size_t bytes, Place place);
  // Memory that another library owns. `release(context)` is called once it is unused.
  using Release = void (*)(void* context) noexcept;
  static Ref<Storage> borrow(std::byte* data, size_t bytes, Release release, void* context,
                             Place place = {});
  static void destroy(Storage* storage) noexcept;

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  Place place() const { return place_; }
  bool is_borrowed() const { return borrowed_; }
  // Whether another library has been given memory of ours, and still has it.
  bool is_exposed() const { return exposed_; }
  void set_exposed(bool exposed) { exposed_ = exposed; }
  // Whether an op has saved this version for backward, with no checksum.
  bool was_saved_unshared() const { return saved_unshared_.load(std::memory_order_relaxed); }
  void note_saved_unshared() { saved_unshared_.store(true, std::memory_order_relaxed); }
  // Its values only stand in for those that a program will compute, so nobody may read them.
  bool is_placeholder() const { return placeholder_; }
  void mark_as_placeholder() { placeholder_ = true; }

  uint64_t version() const { return version_; }
  const CallSite& last_write() const { return last_write_; }
  void note_write(const CallSite& site) {
    ++version_;
    last_write_ = site;
    saved_unshared_.store(false, std::memory_order_relaxed);
  }
  // For memory that takes the place of `earlier`, so that a tensor's version never goes back.
  void continue_from(const Storage& earlier) { version_ = earlier.version_; }

 private:
  Storage(std::byte* data, size_t bytes, Place place) : place_(place), data_(data), bytes_(bytes) {}

  Place place_;
  // One byte, so that the header and a few elements fit a cache line.
  bool borrowed_ : 1 = false;
  bool exposed_ : 1 = false;
  bool placeholder_ : 1 = false;
  std::atomic<bool> saved_unshared_ = false;
  std::byte* data_;
  size_t bytes_;
  uint64_t version_ = 0;
  CallSite last_write_;
};

}  // namespace gs
