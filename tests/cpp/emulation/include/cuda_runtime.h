// Stands in for the CUDA runtime's header: the part of it that the back end uses.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <tuple>

// NOLINTBEGIN(bugprone-reserved-identifier, modernize-avoid-c-arrays): they are CUDA's names.
#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __noinline__
#define __forceinline__ inline
#define __launch_bounds__(...)
// One block runs at a time.
#define __shared__ static

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorCudartUnloading,
  cudaErrorInvalidConfiguration,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorInvalidDevice,
  cudaErrorNoKernelImageForDevice,
  cudaErrorInvalidResourceHandle,
  cudaErrorNotReady,
  cudaErrorLaunchFailure,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaDeviceAttr { cudaDevAttrComputeCapabilityMajor, cudaDevAttrMemoryPoolsSupported };
enum cudaMemPoolAttr {
  cudaMemPoolAttrReleaseThreshold,
  cudaMemPoolAttrReservedMemCurrent,
  cudaMemPoolAttrReservedMemHigh,
};
enum cudaMemAllocationType { cudaMemAllocationTypePinned = 1 };
enum cudaMemLocationType { cudaMemLocationTypeDevice = 1 };
inline constexpr unsigned cudaEnableDefault = 0;
inline constexpr unsigned cudaStreamNonBlocking = 1;
inline constexpr unsigned cudaEventDisableTiming = 2;
inline constexpr unsigned cudaHostAllocDefault = 0;
inline constexpr unsigned cudaHostAllocPortable = 1;
inline constexpr unsigned cudaHostAllocMapped = 2;

namespace emulation {
class Stream;
class Memory;
struct Event;
}  // namespace emulation
using cudaStream_t = emulation::Stream*;
using cudaMemPool_t = emulation::Memory*;
using cudaEvent_t = emulation::Event*;

struct dim3 {
  constexpr dim3(unsigned x = 1) : x(x) {}
  unsigned x;
};

struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem;
  int major;
  int minor;
  int multiProcessorCount;
};

struct cudaMemPoolProps {
  cudaMemAllocationType allocType;
  struct {
    cudaMemLocationType type;
    int id;
  } location;
};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  cudaStream_t stream;
};

const char* cudaGetErrorName(cudaError_t status);
const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device);
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long flags);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventQuery(cudaEvent_t event);
cudaError_t cudaEventSynchronize(cudaEvent_t event);

cudaError_t cudaMemGetInfo(size_t* unused, size_t* total);
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value);
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept);
cudaError_t cudaMallocFromPoolAsync(void** block, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream);
cudaError_t cudaFreeAsync(void* block, cudaStream_t stream);
cudaError_t cudaMalloc(void** block, size_t bytes);
cudaError_t cudaHostAlloc(void** block, size_t bytes, unsigned flags);
cudaError_t cudaHostGetDevicePointer(void** mapped, void* block, unsigned flags);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaMemcpyPeerAsync(void* to, int target, const void* from, int source, size_t bytes,
                                cudaStream_t stream);

namespace emulation {

// `thread` is a kernel with its arguments.
cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread);
// For the stand-ins of libraries: work on a stream of the current device, which may see its memory.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
// Whether the bytes lie within one block of the current device.
bool is_device_range(const void* first, size_t bytes);

}  // namespace emulation

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...),
                               const Args&... args) {
  static_assert(sizeof(std::tuple<Params...>) <= 32764, "CUDA's limit on a kernel's arguments");
  static_assert((std::is_trivially_copyable_v<Params> && ...), "CUDA copies them as bytes");
  return emulation::launch(*config, [=] { kernel(args...); });
}

// What a kernel sees. Grids and blocks have one axis.
extern dim3 blockDim;
extern dim3 blockIdx;
extern dim3 gridDim;
extern dim3 threadIdx;

void __syncthreads();
unsigned __shfl_xor_sync(unsigned mask, unsigned value, int distance);
inline void __threadfence_system() {}
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned atomicCAS(unsigned* address, unsigned expected, unsigned value) {
  return __sync_val_compare_and_swap(address, expected, value);
}
// NOLINTEND(bugprone-reserved-identifier, modernize-avoid-c-arrays)
