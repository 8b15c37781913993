// A block of device memory, with the version counter that every tensor on it shares.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/call_site.h"
#include "runtime/core/device.h"
#include "runtime/core/ref.h"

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
  // Its values only stand in for those that a program will compute, so nobody may read them.
  bool is_placeholder() const { return placeholder_; }
  void mark_as_placeholder() { placeholder_ = true; }

  uint64_t version() const { return version_; }
  const CallSite& last_write() const { return last_write_; }
  void note_write(const CallSite& site) {
    ++version_;
    last_write_ = site;
  }
  // For memory that takes the place of `earlier`, so that a tensor's version never goes back.
  void continue_from(const Storage& earlier) { version_ = earlier.version_; }

 private:
  Storage(std::byte* data, size_t bytes, Place place) : place_(place), data_(data), bytes_(bytes) {}

  Place place_;
  bool borrowed_ = false;
  bool placeholder_ = false;
  std::byte* data_;
  size_t bytes_;
  uint64_t version_ = 0;
  CallSite last_write_;
};

}  // namespace gs
