// Registers the GPUs as devices when this library is opened. Registering makes no CUDA call.
#include "kernels/devices/cuda/backend.h"
#include "kernels/devices/cuda/cudnn/library.h"
#include "kernels/devices/cuda/device.h"
#include "kernels/devices/cuda/stream_order.h"
#include "runtime/base/error.h"

namespace gs::cuda {
namespace {

// Restores the thread's current device, on which another library may rely.
class CurrentDevice {
 public:
  CurrentDevice() { check(cudaGetDevice(&index_), "cudaGetDevice"); }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() { check_or_log(cudaSetDevice(index_), "cudaSetDevice"); }

 private:
  int index_ = 0;
};

class CudaDriver final : public gpu::Driver {
 public:
  int count() override { return count_devices(); }

  gpu::Properties properties(int device) override {
    cudaDeviceProp found{};
    check(cudaGetDeviceProperties(&found, device), "cudaGetDeviceProperties");
    return {found.name, found.major, found.minor, static_cast<int64_t>(found.totalGlobalMem),
            found.multiProcessorCount};
  }

  void synchronize(int device, bool keeps_error) override {
    Device::use(device).synchronize(keeps_error);
  }

  void synchronize_all() override {
    for (Device* device : Device::all_in_use()) device->synchronize();
  }

  void* stream(int device) override {
    const CurrentDevice restored;
    return Device::use(device).stream();
  }

  void order_before(std::optional<void*> other, int device) override {
    const CurrentDevice restored;
    order_streams(Device::use(device).stream(), as_stream(other));
  }

  void order_after(std::optional<void*> other, int device) override {
    const CurrentDevice restored;
    order_streams(as_stream(other), Device::use(device).stream());
  }

  void throw_reported(int device) override {
    const CurrentDevice restored;
    Device::use(device).throw_reported(/*keeps_error=*/false);
  }

  void run_in_order_with(void* stream, int device,
                         const std::function<void()>& queue_work) override {
    const CurrentDevice restored;
    throw_reported(device);
    order_after(stream, device);
    try {
      queue_work();
    } catch (...) {
      // The caller will free its tensors, which work that is already queued may still use.
      order_before(stream, device);
      throw;
    }
    order_before(stream, device);
  }

  void transfer(const std::byte* from, Place source, std::byte* to, Place target,
                size_t bytes) override {
    if (bytes == 0) return;
    if (source.is_cpu()) return Device::use(target).uploader().upload(from, to, bytes);
    Device& sender = Device::use(source);
    if (target.is_cpu()) {
      check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, sender.stream()),
            "cudaMemcpyAsync");
      return sender.synchronize();
    }
    // Kernels that are queued on the receiver may still be using the target block's memory.
    Device& receiver = Device::use(target);
    sender.wait_for(receiver);
    check(cudaMemcpyPeerAsync(to, target.index, from, source.index, bytes, sender.stream()),
          "cudaMemcpyPeerAsync");
    receiver.wait_for(sender);
    receiver.gate().refresh();
  }

  int64_t take_skipped_updates(const Storage& storage) override {
    return Device::use(storage.place()).gate().take_skipped(storage.data());
  }

  void launch_deferred() override {
    for (Device* device : Device::all_in_use()) device->launch_deferred();
  }

  int64_t cudnn_version() override {
    const cudnn::Library* const library = cudnn::library();
    return library != nullptr ? static_cast<int64_t>(library->cudnnGetVersion()) : 0;
  }

  gpu::MemoryStats memory_stats(int device) override {
    return Device::find(device) != nullptr ? allocator(device).stats() : gpu::MemoryStats{};
  }
  void reset_peak_allocated(int device) override { allocator(device).reset_peak_allocated(); }
  void reset_peak_reserved(int device) override { allocator(device).reset_peak_reserved(); }
  void empty_cache() override {
    for (Device* device : Device::all_in_use()) allocator(device->index()).empty_cache();
  }

 private:
  static StreamOrAll as_stream(std::optional<void*> handle) {
    return handle ? StreamOrAll(static_cast<cudaStream_t>(*handle)) : std::nullopt;
  }
  static Allocator& allocator(int device) { return Device::use(device).allocator(); }
};

void* allocate(size_t bytes, int index) {
  // A block from a free list needs no CUDA call, so the device need not be made current.
  Device* const known = is_forked() ? nullptr : Device::find(index);
  Device& device = known != nullptr ? *known : Device::use(index);
  try {
    return device.allocator().allocate(bytes);
  } catch (const MemoryError&) {
    // Deferred launches keep their tensors alive.
    if (!device.deferred().has_any()) throw;
    device.launch_deferred();
    return device.allocator().allocate(bytes);
  }
}

void release(void* block, size_t bytes, int index) noexcept {
  if (is_forked()) return;
  Device::find(index)->gate().forget(block);
  Device::find(index)->allocator().release(block, bytes);
}

constexpr Backend kBackend{
    .allocate = allocate,
    .release = release,
    .copy = copy,
    .fill = fill,
    .count_set = count_set,
    .checksum = checksum,
    .expect_same = expect_same,
    // Another thread may still be opening this library, and registering its kernels.
    .load_kernels = [] { gpu::driver(); },
};

[[maybe_unused]] const bool registered =
    (gpu::register_driver(*new CudaDriver), register_backend(DeviceKind::Cuda, kBackend), true);

}  // namespace
}  // namespace gs::cuda
