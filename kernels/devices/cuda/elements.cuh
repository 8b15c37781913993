// How CUDA kernels read and write memory: by vectorized loads and stores of a type that is known at
// compile time, or one element at a time of any dtype.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "kernels/devices/cuda/launch.cuh"

namespace gs::cuda {

// A bool in memory. It is not a C++ bool, because memory from NumPy may hold any nonzero byte for
// true.
struct StoredBool {
  uint8_t byte;
};

// The type in which kernels compute on elements that are stored as `Stored`.
template <class Stored>
using ComputeType = std::conditional_t<std::floating_point<Stored>, Stored,
                                       std::conditional_t<Narrow<Stored>, float, int64_t>>;

// Converts as `convert` does, but with the GPU's instructions for 16-bit floats. Only the payload
// of a NaN can differ.
template <class To, class From>
__device__ __forceinline__ To converted(From value) {
  if constexpr (std::same_as<From, StoredBool>) {
    return converted<To>(value.byte != 0);
  } else if constexpr (std::same_as<To, StoredBool>) {
    return {converted<bool>(value)};
  } else if constexpr (std::same_as<From, Float16> && std::same_as<To, float>) {
    return __half2float(__ushort_as_half(value.bits));
  } else if constexpr (std::same_as<From, BFloat16> && std::same_as<To, float>) {
    return std::bit_cast<float>(uint32_t{value.bits} << 16);
  } else if constexpr (std::same_as<From, float> && std::same_as<To, Float16>) {
    return {__half_as_ushort(__float2half_rn(value))};
  } else if constexpr (std::same_as<From, float> && std::same_as<To, BFloat16>) {
    return {__bfloat16_as_ushort(__float2bfloat16_rn(value))};
  } else {
    return convert<To>(value);
  }
}

// Calls `visitor(Stored{})` with the type in which a dtype is stored.
template <class Visitor>
constexpr decltype(auto) visit_stored(DType dtype, const Visitor& visitor) {
  return visit_dtype(dtype, [&]<class T>(T) {
    return visitor(std::conditional_t<std::same_as<T, bool>, StoredBool, T>{});
  });
}

// The dtype of a compute type.
template <class T>
inline constexpr DType kDTypeOf = std::same_as<T, float>    ? DType::Float32
                                  : std::same_as<T, double> ? DType::Float64
                                                            : DType::Int64;

namespace detail {

// These two are not inlined, or each kernel would contain every conversion once for each operand.
template <class T>
__device__ __noinline__ T load_other(const void* data, DType dtype, int64_t at) {
  return visit_stored(dtype,
                      [&]<class S>(S) { return converted<T>(static_cast<const S*>(data)[at]); });
}

template <class T>
__device__ __noinline__ void store_other(void* data, DType dtype, int64_t at, T value) {
  visit_stored(dtype, [&]<class S>(S) { static_cast<S*>(data)[at] = converted<S>(value); });
}

}  // namespace detail

// Contiguous elements whose dtype is known only at run time. `load` and `store` convert them to and
// from the compute type `T`.
struct Elements {
  template <class T>
  __device__ T load(int64_t at) const {
    return dtype == kDTypeOf<T> ? static_cast<const T*>(data)[at]
                                : detail::load_other<T>(data, dtype, at);
  }
  template <class T>
  __device__ void store(int64_t at, T value) const {
    if (dtype != kDTypeOf<T>) return detail::store_other(data, dtype, at, value);
    static_cast<T*>(data)[at] = value;
  }

  void* data;
  DType dtype;
};

inline Elements elements_of(const Array& array) { return {pointer<void>(array), array.dtype()}; }

// The size of the widest load or store that a thread can issue.
inline constexpr int kVectorBytes = 16;
// The number of elements in such a vector.
template <class Stored>
inline constexpr int kLanes = kVectorBytes / sizeof(Stored);

GS_HOST_DEVICE inline bool is_aligned(const void* address, size_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

// `Lanes` consecutive elements. The alignment lets the compiler move them with one vectorized load
// or store, so the addresses given to `load` and `store` must have it too. A longer vector takes
// several, since the allocator promises no more alignment than `kVectorBytes`.
template <class Stored, int Lanes>
struct alignas(std::min<size_t>(sizeof(Stored) * Lanes, kVectorBytes)) AlignedVector {
  __device__ static AlignedVector load(const Stored* from) {
    return *reinterpret_cast<const AlignedVector*>(from);
  }
  // `to` must be in global memory. nvcc splits a plain store into lanes if it can then share the
  // last of them with the code for a tail, so the widest store is spelled out.
  __device__ void store(Stored* to) const {
#if defined(__NVCC__) && defined(__CUDA_ARCH__)
    if constexpr (sizeof(AlignedVector) == kVectorBytes) {
      std::array<uint32_t, 4> words;
      memcpy(&words, this, kVectorBytes);
      asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
                   "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                   : "memory");
    } else
#endif
    {
      *reinterpret_cast<AlignedVector*>(to) = *this;
    }
  }

  // These two accept any alignment, and touch only the first `count` elements.
  __device__ __forceinline__ static AlignedVector load_first(const Stored* from, int count) {
    if (count == Lanes && is_aligned(from, sizeof(AlignedVector))) return load(from);
    AlignedVector vec{};
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      if (lane < count) vec.lanes[lane] = from[lane];
    }
    return vec;
  }
  __device__ __forceinline__ void store_first(Stored* to, int count) const {
    if (count == Lanes && is_aligned(to, sizeof(AlignedVector))) return store(to);
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      if (lane < count) to[lane] = lanes[lane];
    }
  }

  std::array<Stored, Lanes> lanes;
};

namespace detail {

template <class T, int Lanes>
__device__ __noinline__ AlignedVector<T, Lanes> load_other_lanes(Elements from, int64_t at,
                                                                 int count) {
  AlignedVector<T, Lanes> values{};
  const auto widen = [&]<class S>(S) {
    const auto stored =
        AlignedVector<S, Lanes>::load_first(static_cast<const S*>(from.data) + at, count);
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) values.lanes[lane] = converted<T>(stored.lanes[lane]);
  };
  if (from.dtype == DType::BFloat16) return widen(BFloat16{}), values;
  if (from.dtype == DType::Float16) return widen(Float16{}), values;
  if (from.dtype == DType::Bool) return widen(StoredBool{}), values;
  GS_UNROLL(64)
  for (int lane = 0; lane < Lanes; ++lane) {
    if (lane < count) values.lanes[lane] = from.load<T>(at + lane);
  }
  return values;
}

template <class T, int Lanes>
__device__ __noinline__ void store_other_lanes(Elements to, int64_t at, int count,
                                               AlignedVector<T, Lanes> values) {
  const auto narrow = [&]<class S>(S) {
    AlignedVector<S, Lanes> stored;
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) stored.lanes[lane] = converted<S>(values.lanes[lane]);
    stored.store_first(static_cast<S*>(to.data) + at, count);
  };
  if (to.dtype == DType::BFloat16) return narrow(BFloat16{});
  if (to.dtype == DType::Float16) return narrow(Float16{});
  GS_UNROLL(64)
  for (int lane = 0; lane < Lanes; ++lane) {
    if (lane < count) to.store(at + lane, values.lanes[lane]);
  }
}

}  // namespace detail

// These two move the first `count` of `Lanes` consecutive elements of any dtype and alignment. An
// aligned vector of `T` or of half precision takes one access.
template <class T, int Lanes>
__device__ __forceinline__ AlignedVector<T, Lanes> load_lanes(Elements from, int64_t at,
                                                              int count) {
  using Vector = AlignedVector<T, Lanes>;
  const T* const first = static_cast<const T*>(from.data) + (from.dtype == kDTypeOf<T> ? at : 0);
  const bool is_plain =
      from.dtype == kDTypeOf<T> && count == Lanes && is_aligned(first, sizeof(Vector));
  return is_plain ? Vector::load(first) : detail::load_other_lanes<T, Lanes>(from, at, count);
}

template <class T, int Lanes>
__device__ __forceinline__ void store_lanes(Elements to, int64_t at, int count,
                                            const AlignedVector<T, Lanes>& values) {
  T* const first = static_cast<T*>(to.data) + (to.dtype == kDTypeOf<T> ? at : 0);
  const bool is_plain =
      to.dtype == kDTypeOf<T> && count == Lanes && is_aligned(first, sizeof values);
  is_plain ? values.store(first) : detail::store_other_lanes(to, at, count, values);
}

}  // namespace gs::cuda
