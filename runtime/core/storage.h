// A block of device memory, with the version counter that every tensor on it shares.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/core/device.h"
#include "runtime/core/host.h"
#include "runtime/core/ref.h"

namespace gs {

// An op's name and the source line that called it.
struct CallSite {
  const char* op = "";
  LineId line = 0;
};

class alignas(16) Storage final : public Counted {
 public:
  // The contents are not initialised.
  static Ref<Storage> allocate(size_t bytes, Place place);
  static void destroy(Storage* storage) noexcept;

  std::byte* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  Place place() const { return place_; }

  uint64_t version() const { return version_; }
  const CallSite& last_write() const { return last_write_; }
  void note_write(const CallSite& site) {
    ++version_;
    last_write_ = site;
  }
  // For a function that wrote through an op, so that errors name what the user called.
  void rename_last_write(const char* op) { last_write_.op = op; }

 private:
  Storage(std::byte* data, size_t bytes, Place place) : place_(place), data_(data), bytes_(bytes) {}

  Place place_;
  std::byte* data_;
  size_t bytes_;
  uint64_t version_ = 0;
  CallSite last_write_;
};

}  // namespace gs
