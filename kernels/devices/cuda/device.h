// What the back end keeps for each GPU. All of a GPU's work goes through its one stream, in order.
#pragma once

#include <mutex>
#include <vector>

#include "kernels/devices/cuda/allocator.h"
#include "kernels/devices/cuda/fault_record.h"
#include "kernels/devices/cuda/update_gate.h"
#include "kernels/devices/cuda/uploader.h"
#include "runtime/tensor/array.h"

namespace gs::cuda {

// Throws RuntimeError, with the cause, instead of giving zero.
int count_devices();

// A child of fork() inherits tensors, but cannot call CUDA.
bool is_forked();

class Device {
 public:
  // Makes it this thread's current device. The first use sets it up, for the rest of the process.
  static Device& use(int index);
  static Device& use(Place place);
  // Null if it has not been used.
  static Device* find(int index);
  static std::vector<Device*> all_in_use();

  int index() const { return index_; }
  int major() const { return major_; }  // Of its compute capability.
  cudaStream_t stream() const { return stream_; }
  Allocator& allocator() { return allocator_; }
  Uploader& uploader() { return uploader_; }
  UpdateGate& gate() { return gate_; }

  // `op` stands in if no outer call has a name. Call it only while holding the host's lock.
  FaultSink fault_sink(const char* op);

  // Waits, and throws what a kernel has reported: on any device, since data moves between them.
  void synchronize(bool keeps_error = false);
  // CUDA_LAUNCH_BLOCKING=1 makes the call that meets a fault raise it.
  void after_launch() {
    if (is_blocking_) synchronize();
  }
  // What is queued here from now on starts after all that `other` has queued so far.
  void follow(Device& other);

 private:
  explicit Device(int index);
  void wait();
  void throw_reported(bool keeps_error);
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
};

// Every array reaches a kernel through this, so that a host pointer is an error and no crash.
template <class T>
T* pointer(const Array& array) {
  if (array.place().is_cpu()) [[unlikely]]
    fail_mixed_places(array.place(), {DeviceKind::Cuda, 0});
  return array.data<T>();
}

}  // namespace gs::cuda
