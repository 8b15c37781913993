// The GPUs of this machine. Their back end is a library of its own, which the first use opens.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "runtime/tensor/array.h"
#include "runtime/tensor/place.h"

namespace gs::gpu {

// In bytes. Tensors use the allocated memory, which is a part of what the process has reserved.
struct MemoryStats {
  int64_t allocated;
  int64_t peak_allocated;
  int64_t reserved;
  int64_t peak_reserved;
};

struct Properties {
  std::string name;
  int major;
  int minor;
  int64_t total_memory;
  int multiprocessors;
};

// What the back end provides beside a `Backend`. Each device runs its work in the order given.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  // Throws RuntimeError, with the cause, instead of giving zero.
  virtual int count() = 0;
  virtual Properties properties(int device) = 0;

  // Waits for the device, and throws the first error that a kernel has met since the last wait.
  // With `keeps_error`, for a caller whose exception may be discarded, the next wait throws it too.
  virtual void synchronize(int device, bool keeps_error) = 0;
  // The same for every device that this process has used.
  virtual void synchronize_all() = 0;
  // Waits for the work of other libraries on the device too. It leaves a kernel's error for later.
  virtual void wait_for_all_streams(int device);
  // Between two places, of which one may be the host. Only a copy to the host waits.
  virtual void transfer(const std::byte* from, Place source, std::byte* to, Place target,
                        size_t bytes) = 0;
  virtual int64_t take_skipped_updates(const Storage& storage) = 0;

  virtual MemoryStats memory_stats(int device) = 0;
  virtual void reset_peak_allocated(int device) = 0;
  virtual void reset_peak_reserved(int device) = 0;
  // Returns to the system what no tensor uses, on every device.
  virtual void empty_cache() = 0;
};

void register_driver(Driver& driver);

// Opens the back end if need be. Throws RuntimeError if the build or the machine has none.
Driver& driver();
// Null unless the back end is open already.
Driver* loaded_driver();

// Whether the back end's library is there. That does not open it.
bool is_built();
// Zero where `driver` would throw.
int count();
// Throws RuntimeError if there is no GPU, and ValueError if there is none with this index.
Place place(int64_t index);

// How many errors of kernels the waits of this process have raised.
int64_t raised_faults();
void count_raised_fault();
// While such an error is pending, a GPU skips the ops whose entries say `update`. This is how many
// it has skipped, since the last call, of those whose last result is `target`. Zero on the CPU.
int64_t take_skipped_updates(const Array& target);

}  // namespace gs::gpu
