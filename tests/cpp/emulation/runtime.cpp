// The calls of the CUDA runtime, with the checks that it documents.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>
#include <utility>

#include "tests/cpp/emulation/machine.h"

namespace emulation {
namespace {

struct Machine {
  std::array<Memory, kDevices> memories;
  std::map<const std::byte*, size_t> pinned;
  std::map<const void*, int> unpooled;  // The device of each block from cudaMalloc.
  std::vector<Stream*> streams;
  // The streams that the handles 0, 1 and 2 name on each device.
  std::array<Stream*, kDevices> default_streams{};
  int64_t waits = 0;
  int64_t launches = 0;
  int64_t calls_until_failure = 0;
};

Machine& machine = *new Machine;
constinit std::mutex mutex;
thread_local constinit cudaError_t last_error = cudaSuccess;

// Every call goes through this. Its body gives a status, or whether its arguments were valid.
template <class Body>
cudaError_t call(const Body& body) {
  const std::lock_guard lock(mutex);
  cudaError_t status = cudaErrorLaunchFailure;
  if (--machine.calls_until_failure == 0) return last_error = status;
  if constexpr (std::same_as<decltype(body()), bool>) {
    status = body() ? cudaSuccess : cudaErrorInvalidValue;
  } else {
    status = body();
  }
  return status == cudaSuccess ? status : last_error = status;
}

bool is_device(int device) { return device >= 0 && device < kDevices; }

bool is_pinned(const void* first, size_t bytes) {
  const auto* const start = static_cast<const std::byte*>(first);
  auto block = machine.pinned.upper_bound(start);
  return block != machine.pinned.begin() &&
         (--block, start + bytes <= block->first + block->second);
}

void wait(Stream* stream, uint64_t mark) {
  ++machine.waits;
  stream->run_until(mark);
}

Stream* new_stream() {
  return machine.streams.emplace_back(new Stream(current_device, machine.memories[current_device]));
}

// Returns the stream that another library names by a handle, or null if there is none.
Stream* resolved(cudaStream_t handle) {
  if (reinterpret_cast<uintptr_t>(handle) > 2) {
    return std::ranges::count(machine.streams, handle) > 0 ? handle : nullptr;
  }
  Stream*& stream = machine.default_streams[current_device];
  return stream != nullptr ? stream : stream = new_stream();
}

void make_wait(Stream* stream, const Event& event) {
  stream->push([event] {
    for (const auto& [leader, mark] : event.marks) leader->run_until(mark);
  });
}

// The driver's functions on a context, each of which applies to every stream of its device.
template <class Each>
CUresult for_streams_of(CUcontext context, const Each& each) {
  const cudaError_t status = call([&] {
    for (Stream* stream : machine.streams) {
      if (&machine.memories[stream->device()] == context) each(stream);
    }
    return true;
  });
  return status == cudaSuccess ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

CUresult get_context(CUcontext* context) {
  return *context = &machine.memories[current_device], CUDA_SUCCESS;
}

CUresult record_context(CUcontext context, CUevent event) {
  event->marks.clear();
  return for_streams_of(context, [&](Stream* each) { event->marks[each] = each->queued(); });
}

CUresult make_context_wait(CUcontext context, CUevent event) {
  return for_streams_of(context, [&](Stream* each) { make_wait(each, *event); });
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  return call([&] {
    if (stream->device() != current_device) return cudaErrorInvalidResourceHandle;
    ++machine.launches;
    stream->push(std::move(work));
    return cudaSuccess;
  });
}

cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const unsigned blocks = config.gridDim.x;
  const unsigned threads = config.blockDim.x;
  // Our kernels promise no more than 256 in their launch bounds.
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 256) {
    return last_error = cudaErrorInvalidConfiguration;
  }
  return enqueue(config.stream,
                 [=, thread = std::move(thread)] { run_grid(blocks, threads, thread); });
}

bool is_device_range(const void* first, size_t bytes) {
  const std::lock_guard lock(mutex);
  return machine.memories[current_device].holds(first, bytes);
}

}  // namespace emulation

using namespace emulation;

// For tests, through ctypes.
extern "C" int64_t emulation_waits() { return machine.waits; }
extern "C" int64_t emulation_launches() { return machine.launches; }
// Makes one call fail, counting from the next. Returns what was left of the earlier count.
extern "C" int64_t emulation_fail_call(int64_t number) {
  return std::exchange(machine.calls_until_failure, number);
}

const char* cudaGetErrorName(cudaError_t status) {
  return status == cudaErrorLaunchFailure ? "cudaErrorLaunchFailure" : "cudaError";
}

const char* cudaGetErrorString(cudaError_t /*status*/) { return "an emulated error"; }

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDeviceCount(int* count) {
  return call([&] { return *count = kDevices, true; });
}

cudaError_t cudaGetDevice(int* device) {
  return call([&] { return *device = current_device, true; });
}

cudaError_t cudaSetDevice(int device) {
  return call([&] {
    return is_device(device) ? (current_device = device, cudaSuccess) : cudaErrorInvalidDevice;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return call([&] {
    if (!is_device(device)) return cudaErrorInvalidDevice;
    *properties = {"host emulation (no GPU)", machine.memories[device].capacity(), major_of(device),
                   0, 1};
    return cudaSuccess;
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  return call([&] {
    *value = which == cudaDevAttrComputeCapabilityMajor ? major_of(device) : 1;
    return is_device(device);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return call([&] { return *stream = new_stream(), true; });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/) {
  const std::map<std::string_view, void*> functions{
      {"cuCtxGetCurrent", reinterpret_cast<void*>(get_context)},
      {"cuCtxRecordEvent", reinterpret_cast<void*>(record_context)},
      {"cuCtxWaitEvent", reinterpret_cast<void*>(make_context_wait)}};
  return call([&] { return *function = functions.at(name), true; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&] { return stream = resolved(stream), wait(stream, stream->queued()), true; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call([&] {
    if (resolved(stream) == nullptr) return cudaErrorInvalidResourceHandle;
    return make_wait(resolved(stream), *event), cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call([&] { return *event = new Event{current_device}, true; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&] { return delete event, true; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&] {
    stream = resolved(stream);
    if (stream == nullptr || event->device != stream->device())
      return cudaErrorInvalidResourceHandle;
    event->marks = {{stream, stream->queued()}};
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return call([&] {
    const auto is_reached = [](const auto& each) { return each.first->has_reached(each.second); };
    return std::ranges::all_of(event->marks, is_reached) ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&] {
    for (const auto& [stream, mark] : event->marks) wait(stream, mark);
    return true;
  });
}

cudaError_t cudaMemGetInfo(size_t* unused, size_t* total) {
  return call([&] {
    const Memory& memory = machine.memories[current_device];
    *total = memory.capacity();
    *unused = *total - std::min(*total, memory.reserved());
    return true;
  });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return call([&] {
    if (!is_device(properties->location.id)) return false;
    *pool = &machine.memories[properties->location.id];
    return properties->allocType == cudaMemAllocationTypePinned &&
           properties->location.type == cudaMemLocationTypeDevice;
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value) {
  return call([&] {
    if (which != cudaMemPoolAttrReservedMemHigh) return which == cudaMemPoolAttrReleaseThreshold;
    pool->reset_peak();
    return *static_cast<const uint64_t*>(value) == 0;
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value) {
  return call([&] {
    *static_cast<uint64_t*>(value) =
        which == cudaMemPoolAttrReservedMemHigh ? pool->peak_reserved() : pool->reserved();
    return which != cudaMemPoolAttrReleaseThreshold;
  });
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept) {
  return call([&] { return pool->trim(), kept == 0; });
}

cudaError_t cudaMallocFromPoolAsync(void** block, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  return call([&] {
    if (pool != &machine.memories[stream->device()] || bytes == 0) return cudaErrorInvalidValue;
    std::byte* const taken = pool->take(bytes);
    if (taken == nullptr) return cudaErrorMemoryAllocation;
    stream->push([=] { pool->begin_use(taken, bytes); });
    *block = taken;
    return cudaSuccess;
  });
}

cudaError_t cudaFreeAsync(void* block, cudaStream_t stream) {
  return call([&] {
    Memory* const memory = &machine.memories[stream->device()];
    const size_t bytes = memory->give_up(static_cast<std::byte*>(block));
    stream->push([=] { memory->end_use(static_cast<std::byte*>(block), bytes); });
    return true;
  });
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return call([&] {
    *block = std::malloc(bytes);
    if (*block == nullptr) return cudaErrorMemoryAllocation;
    std::memset(*block, 0xff, bytes);
    machine.unpooled[*block] = current_device;
    return cudaSuccess;
  });
}

cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned /*flags*/) {
  return call([&] {
    *block = std::malloc(bytes);
    if (*block == nullptr) return cudaErrorMemoryAllocation;
    machine.pinned[static_cast<std::byte*>(*block)] = bytes;
    return cudaSuccess;
  });
}

cudaError_t cudaHostGetDevicePointer(void** mapped, void* block, unsigned flags) {
  return call([&] { return *mapped = block, is_pinned(block, 1) && flags == 0; });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return call([&] {
    stream = resolved(stream);
    const bool uploads = kind == cudaMemcpyHostToDevice;
    const void* const block = uploads ? to : from;
    const bool is_held = machine.unpooled.contains(block)
                             ? machine.unpooled[block] == stream->device()
                             : machine.memories[stream->device()].holds(block, bytes);
    if (!is_held) return false;
    stream->push([=] { std::memcpy(to, from, bytes); });
    // CUDA may wait when the host's memory is pageable.
    if (!is_pinned(uploads ? from : to, bytes)) wait(stream, stream->queued());
    return true;
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int target, const void* from, int source, size_t bytes,
                                cudaStream_t stream) {
  return call([&] {
    if (source != stream->device() || !is_device(target) ||
        !machine.memories[source].holds(from, bytes) ||
        !machine.memories[target].holds(to, bytes)) {
      return false;
    }
    stream->push([=] {
      const Memory::Access access(machine.memories[target]);
      std::memcpy(to, from, bytes);
    });
    return true;
  });
}
