// Sets up each GPU on first use, and turns the faults that its kernels record into exceptions.
#include "kernels/devices/cuda/device.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <string_view>

#include "runtime/base/log.h"
#include "runtime/base/message.h"

namespace gs::cuda {
namespace {

constexpr int kMaxDevices = 256;  // A place has one byte for its index.

constinit std::array<std::atomic<Device*>, kMaxDevices> devices{};
constinit std::mutex setup_mutex;
constinit std::atomic<bool> forked{false};

int query_device_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    static_cast<void>(cudaGetLastError());
    const char* const cause = status == cudaErrorInsufficientDriver
                                  ? "the NVIDIA driver is missing, or too old for this build"
                              : status == cudaSuccess ? "the driver lists none"
                                                      : cudaGetErrorString(status);
    fail<RuntimeError>("there is no usable GPU: {}", cause);
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return std::min(count, kMaxDevices);
}

void check_not_forked() {
  if (is_forked()) [[unlikely]] {
    fail<RuntimeError>(
        "a forked process cannot use CUDA once its parent has; use the 'spawn' start method");
  }
}

bool is_blocking() {
  const char* setting = std::getenv("CUDA_LAUNCH_BLOCKING");
  return setting != nullptr && std::string_view(setting) == "1";
}

// The stream does not synchronize with the legacy default stream, which other libraries use.
cudaStream_t make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  return stream;
}

}  // namespace

int count_devices() {
  check_not_forked();
  static const int count = query_device_count();
  return count;
}

bool is_forked() { return forked.load(std::memory_order_relaxed); }

Device::Device(int index)
    : index_(index),
      is_blocking_(is_blocking()),
      stream_(make_stream()),
      allocator_(index, stream_),
      uploader_(stream_),
      gate_(stream_, *record_.on_host()) {
  check(cudaDeviceGetAttribute(&major_, cudaDevAttrComputeCapabilityMajor, index),
        "cudaDeviceGetAttribute");
}

Device& Device::use(int index) {
  check_not_forked();
  Device* device = find(index);
  if (device == nullptr) gpu::place(index);  // Throws if there is none.
  // The previous device is never restored, since that would create a context on GPU 0 in every
  // process.
  check(cudaSetDevice(index), "cudaSetDevice");
  if (device != nullptr) return *device;
  const std::lock_guard lock(setup_mutex);
  if (find(index) == nullptr) devices[index] = new Device(index);
  return *find(index);
}

Device& Device::use(Place place) {
  if (place.is_cpu()) fail_mixed_places(place, {DeviceKind::Cuda, 0});
  return use(place.index);
}

Device* Device::find(int index) { return devices[index].load(std::memory_order_acquire); }

std::vector<Device*> Device::all_in_use() {
  std::vector<Device*> found;
  for (int index = 0; index < kMaxDevices && !is_forked(); ++index) {
    if (Device* const device = find(index)) found.push_back(device);
  }
  return found;
}

void Device::launch_deferred() {
  if (deferred_.has_any()) deferred_.launch(use(index_));
}

FaultSink Device::fault_sink(const char* op) {
  const CallSite site = current_site(op);
  // Asking Python for the call site may run its garbage collector, which may free memory on another
  // GPU and so change the current device.
  return {use(index_).record_.on_device(), site};
}

void Device::wait() { check(cudaStreamSynchronize(use(index_).stream()), "cudaStreamSynchronize"); }

void Device::synchronize(bool keeps_error) {
  wait();
  for (int index = 0; index < count_devices(); ++index) {
    if (Device* const device = find(index)) device->throw_reported(keeps_error);
  }
}

void Device::throw_reported(bool keeps_error) {
  FaultRecord& record = *record_.on_host();
  const std::atomic_ref<unsigned> reported(record.fault);
  if (reported.load() == 0) return;
  wait();  // Otherwise threads that are still running could report the fault again.
  FaultRecord found{};
  {
    const std::lock_guard lock(record_mutex_);
    if (reported.load() == 0) return;
    found = record;
    if (!keeps_error) {
      reported.store(0);
      std::atomic_ref<unsigned>(record.claimed).store(0);
    }
  }
  if (!keeps_error) {
    reopen_gates();
    use(index_);
  }
  const auto fault = static_cast<Fault>(found.fault);
  if (fault == Fault::Mismatch) throw RuntimeError(found.site.op);
  try {
    if (fault == Fault::Domain) {
      throw_outside_domain(found.rule, std::bit_cast<double>(found.value));
    }
    throw_fault(fault, found.value, found.size);
  } catch (const Error& error) {
    if (is_blocking_) throw;
    const Place place{DeviceKind::Cuda, static_cast<uint8_t>(index_)};
    const std::string text =
        message("{}, in an earlier call on {}: {}", error.what(), place, found.site);
    // The fault surfaces in unrelated code, where an IndexError might silently end a loop over a
    // dataset. So it is logged as well.
    if (!keeps_error) log::warn(text);
    throw_as(error.kind(), text);
  }
}

// Corrupted values may have been copied to any GPU, so a fault may have closed every gate.
void Device::reopen_gates() {
  const std::vector<Device*> all = all_in_use();
  bool another_is_pending = false;
  for (Device* device : all) {
    device->wait();
    another_is_pending |= std::atomic_ref(device->record_.on_host()->fault).load() != 0;
  }
  for (Device* device : all) {
    device->gate_.settle(another_is_pending);
    use(device->index_).gate_.refresh();
  }
  gpu::count_raised_fault();
}

void Device::wait_for(Device& other) {
  use(other.index_);  // An event must be made on the device that records it.
  const Event reached;
  reached.record(other.stream());
  check(cudaStreamWaitEvent(use(index_).stream(), reached.get(), 0), "cudaStreamWaitEvent");
}

}  // namespace gs::cuda
