// Access to GPUs. The CUDA back end is a separate shared library, which is loaded on first use.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "runtime/tensor/array.h"
#include "runtime/tensor/place.h"

namespace gs::gpu {

// A device's memory use, in bytes. Tensors occupy the allocated memory, which is a part of what the
// process has reserved.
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

  // The number of GPUs. If there is none, it throws a RuntimeError that gives the cause.
  virtual int count() = 0;
  virtual Properties properties(int device) = 0;

  // Waits for the device, and throws the first error that a kernel has met since the last wait.
  // With `keeps_error`, for a caller whose exception may be discarded, the next wait throws it too.
  virtual void synchronize(int device, bool keeps_error) = 0;
  // Synchronizes every device that this process has used.
  virtual void synchronize_all() = 0;
  // The device's one stream, for a library that will make it wait for its own work.
  virtual void* stream(int device) = 0;
  // These order work on the device with events. Neither makes the host wait, and both leave the
  // thread's current device as it was. `other` is a stream, or with no value every stream.
  //
  // The first makes later work on `other` follow what our stream holds, and the second the reverse.
  virtual void order_before(std::optional<void*> other, int device) = 0;
  virtual void order_after(std::optional<void*> other, int device) = 0;
  // Throws any error that a kernel has already reported. It waits only if there is one.
  virtual void throw_reported(int device) = 0;
  // Calls `queue_work`, whose work on the device follows what another library's `stream` holds, and
  // precedes what is queued there later. It waits for nothing, and leaves the thread's current
  // device as it was. It first throws any error that a kernel has already reported.
  virtual void run_in_order_with(void* stream, int device,
                                 const std::function<void()>& queue_work) = 0;
  // Copies bytes between two places, of which one may be the host. Only a copy to the host waits.
  virtual void transfer(const std::byte* from, Place source, std::byte* to, Place target,
                        size_t bytes) = 0;
  virtual int64_t take_skipped_updates(const Storage& storage) = 0;
  // Launches what multi-tensor scopes have held back, on every device.
  virtual void launch_deferred() = 0;
  // The version of cuDNN, such as 91900 for 9.19.0, or 0 if it cannot be loaded.
  virtual int64_t cudnn_version() = 0;

  virtual MemoryStats memory_stats(int device) = 0;
  virtual void reset_peak_allocated(int device) = 0;
  virtual void reset_peak_reserved(int device) = 0;
  // Returns to the system what no tensor uses, on every device.
  virtual void empty_cache() = 0;
};

void register_driver(Driver& driver);

// Returns the driver, and loads the back end on first use. Throws RuntimeError if the build has no
// back end, or it cannot be loaded.
Driver& driver();
// Returns the driver if the back end is already loaded, and otherwise null.
Driver* loaded_driver();

// Whether the back end's library file exists. This does not load it.
bool is_built();
// The number of GPUs, or 0 if there is no usable back end.
int count();
// Throws RuntimeError if there is no GPU, and ValueError if there is none with this index.
Place place(int64_t index);

// What the user has chosen for all GPUs. Changing it does not load the back end.
struct Settings {
  // Whether float32 products and convolutions may round their inputs to TF32.
  std::atomic<bool> allows_tf32 = false;
  std::atomic<bool> uses_cudnn = true;
};
Settings& settings();

// Between these two calls, which nest, a GPU may hold back this thread's copies and `multi_tensor`
// ops, to run many of them in one launch. The results are the same: see
// kernels/devices/cuda/deferred_launches.h.
void begin_multi_tensor_scope();
void end_multi_tensor_scope();
bool is_in_multi_tensor_scope();

// How many errors from GPU kernels this process has thrown so far.
int64_t raised_faults();
void count_raised_fault();
// While a kernel's error is pending, a GPU skips the ops whose entries say `update`, such as
// optimizer steps. This returns how many of those it has skipped since the last call, counting the
// ops whose last result is `target`. It is 0 on the CPU.
int64_t take_skipped_updates(const Array& target);

}  // namespace gs::gpu
