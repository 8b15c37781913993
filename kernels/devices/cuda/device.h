// The state that the CUDA back end keeps for each GPU: its stream, allocator and fault record.
#pragma once

#include <mutex>
#include <vector>

#include "kernels/devices/cuda/allocator.h"
#include "kernels/devices/cuda/deferred_launches.h"
#include "kernels/devices/cuda/fault_record.h"
#include "kernels/devices/cuda/update_gate.h"
#include "kernels/devices/cuda/uploader.h"
#include "runtime/tensor/array.h"

namespace gs::cuda {

// Returns the number of GPUs. If there is none, it throws a RuntimeError that names the cause.
int count_devices();

// Whether this process was forked from one that had used CUDA. It then cannot call CUDA, although
// it has inherited tensors on the GPU.
bool is_forked();

// One GPU. All of its work goes through its one stream, and so runs in the order it was queued.
class Device {
 public:
  // Makes a GPU this thread's current device, and returns it. The first use creates the `Device`,
  // which lasts until the process ends.
  static Device& use(int index);
  static Device& use(Place place);
  // Returns the device without making it current, or null if it has not been used yet.
  static Device* find(int index);
  static std::vector<Device*> all_in_use();

  int index() const { return index_; }
  int major() const { return major_; }  // The major version of its compute capability.
  // These two first queue any deferred launches, so that no work can overtake those. Ask for the
  // stream each time that you queue work, and do not keep it.
  cudaStream_t stream() { return launch_deferred(), stream_; }
  Uploader& uploader() { return launch_deferred(), uploader_; }
  Allocator& allocator() { return allocator_; }
  UpdateGate& gate() { return gate_; }
  // Numbers the next update, after any that were deferred.
  UpdateTicket issue_ticket(const void* block) { return launch_deferred(), gate_.issue(block); }
  DeferredLaunches& deferred() { return deferred_; }

  // Queues the launches that a multi-tensor scope has held back, if there are any.
  void launch_deferred();

  // Returns the argument through which a kernel reports a fault. The report names the outermost op
  // call, or `op` if there is none. The caller must hold the embedder's lock (Python's GIL).
  FaultSink fault_sink(const char* op);

  // Waits for the stream, and then throws any fault that a kernel has reported. It looks at every
  // GPU, because a bad value may have been copied here from another. With `keeps_error`, the fault
  // stays pending and is thrown again by the next call.
  void synchronize(bool keeps_error = false);
  // With CUDA_LAUNCH_BLOCKING=1 this waits, so that a fault is thrown by the call that caused it.
  void after_launch() {
    if (is_blocking_) synchronize();
  }
  // Makes all later work on this stream wait for the work that `other` has queued so far.
  void wait_for(Device& other);
  // Throws any fault that a kernel has reported so far. It waits only if there is one.
  void throw_reported(bool keeps_error);

 private:
  explicit Device(int index);
  void wait();
  static void reopen_gates();

  int index_;
  int major_ = 0;
  bool is_blocking_;
  cudaStream_t stream_;
  Allocator allocator_;
  Uploader uploader_;
  std::mutex record_mutex_;
  Mapped<FaultRecord> record_;
  UpdateGate gate_;
  DeferredLaunches deferred_;
};

// Returns an array's device pointer. Every array reaches a kernel through this function, so that an
// array on the CPU causes an error instead of a crash.
template <class T>
T* pointer(const Array& array) {
  if (array.place().is_cpu()) [[unlikely]]
    fail_mixed_places(array.place(), {DeviceKind::Cuda, 0});
  return array.data<T>();
}

}  // namespace gs::cuda
