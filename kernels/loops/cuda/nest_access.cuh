// Reads, writes and reduces one thread's strip of a slot, in a loop nest that computes in `T`.
// nest_program.h explains the terms. These functions are not inlined, so a kernel has one copy of
// them, however many operands it has.
#pragma once

#include "kernels/devices/cuda/elements.cuh"
#include "kernels/loops/cuda/nest_program.h"
#include "kernels/math/philox.h"

namespace gs::cuda {

using Strip = std::array<Word, kStrip>;

// The positions of a strip along the run: `count` of them, `width` apart, from `first` on.
struct StripSpan {
  int64_t first;
  int width;
  int count;
};

// A line is given by the address or number of its element at position 0 of the run. This stands for
// one that a shift has moved beyond an edge, or that this thread does not write.
inline constexpr int64_t kNoLine = INT64_MIN;

template <class V>
using BitsOf = std::conditional_t<sizeof(V) == 4, uint32_t, uint64_t>;

template <class V>
__device__ __forceinline__ Word to_word(V value) {
  return std::bit_cast<BitsOf<V>>(value);
}

template <class V>
__device__ __forceinline__ V from_word(Word word) {
  return std::bit_cast<V>(static_cast<BitsOf<V>>(word));
}

template <class Stored>
__device__ __forceinline__ Stored& element_at(int64_t address) {
  return *reinterpret_cast<Stored*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Moves a position back by a shift. Returns false, and leaves it, if it falls beyond an edge.
__device__ __forceinline__ bool unshift(int64_t& at, int64_t shift, int64_t size, bool wraps) {
  const int64_t source = at - shift + (wraps && at < shift ? size : 0);
  if (source < 0 || source >= size) return false;
  at = source;
  return true;
}

namespace detail {

using Addresses = std::array<int64_t, kStrip>;

// Beyond the span's count, it repeats the last address.
__device__ __forceinline__ Addresses addresses_of(int64_t line, int64_t stride, StripSpan span) {
  Addresses at{line + span.first * stride};
  const int64_t step = span.width * stride;
  GS_UNROLL(64)
  for (int i = 1; i < kStrip; ++i) at[i] = at[i - 1] + (i < span.count ? step : 0);
  return at;
}

template <class V, class Stored>
__device__ __forceinline__ Strip gather(const Addresses& at) {
  Strip strip;
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) strip[i] = to_word(converted<V>(element_at<Stored>(at[i])));
  return strip;
}

template <class V, class Stored>
__device__ __forceinline__ void scatter(const Addresses& at, int count, const Strip& strip) {
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) {
    if (i < count) element_at<Stored>(at[i]) = converted<Stored>(from_word<V>(strip[i]));
  }
}

template <class T>
__device__ __noinline__ Word read_other(const NestAccess& access, int64_t at) {
  if (access.kind == NestAccess::Kind::Random) {
    return to_word(math::unit_uniform<T>(access.value, access.start + at));
  }
  const void* const data = &element_at<std::byte>(at);
  return access.is_integer ? to_word(load_other<int64_t>(data, access.dtype, 0))
                           : to_word(load_other<T>(data, access.dtype, 0));
}

template <class T>
__device__ __noinline__ void write_other(const NestAccess& access, int64_t at, Word word) {
  void* const data = &element_at<std::byte>(at);
  access.is_integer ? store_other(data, access.dtype, 0, from_word<int64_t>(word))
                    : store_other(data, access.dtype, 0, from_word<T>(word));
}

// The common dtypes have their loads side by side, so that the latencies overlap.
template <class T>
__device__ __forceinline__ Strip read_at(const NestAccess& access, const Addresses& at) {
  if (access.kind >= NestAccess::Kind::Array && !access.is_integer) {
    if (access.dtype == kDTypeOf<T>) return gather<T, T>(at);
    if (access.dtype == DType::Bool) return gather<T, StoredBool>(at);
    if constexpr (std::same_as<T, float>) {
      if (access.dtype == DType::BFloat16) return gather<T, BFloat16>(at);
      if (access.dtype == DType::Float16) return gather<T, Float16>(at);
    }
  } else if (access.kind >= NestAccess::Kind::Array && access.dtype == DType::Int64) {
    return gather<int64_t, int64_t>(at);
  }
  Strip strip;
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) {
    strip[i] = access.kind == NestAccess::Kind::Number     ? access.value
               : access.kind == NestAccess::Kind::Position ? to_word(at[i])
                                                           : read_other<T>(access, at[i]);
  }
  return strip;
}

template <class S>
__device__ __forceinline__ S combine(nest::Combine how, S a, S b) {
  if (how == nest::Combine::Sum) return math::add(a, b);
  return how == nest::Combine::Max ? math::maximum(a, b) : math::minimum(a, b);
}

__device__ inline std::array<Word, kThreads>& values_of_threads() {
  __shared__ std::array<Word, kThreads> values;
  return values;
}

// Combines the values of the threads that share a target. Only the first of them gets the result.
template <class S>
__device__ __noinline__ S combine_sharers(nest::Combine how, unsigned sharers, S value) {
  GS_UNROLL(1)
  for (int distance = 1; distance < kWarp; distance *= 2) {
    if ((sharers & distance) == 0) continue;
    const Word own = to_word(value);
    Word other = __shfl_xor_sync(~0U, static_cast<unsigned>(own), distance);
    if constexpr (sizeof(S) == 8) {
      other |= Word{__shfl_xor_sync(~0U, static_cast<unsigned>(own >> 32), distance)} << 32;
    }
    value = combine(how, value, from_word<S>(other));
  }
  const unsigned warps = sharers / kWarp * kWarp;
  if (warps == 0) return value;
  values_of_threads()[threadIdx.x] = to_word(value);
  __syncthreads();
  if ((threadIdx.x & sharers) == 0) {
    // This counts through the subsets of the bits in `warps`.
    GS_UNROLL(1)
    for (unsigned other = warps; other != 0; other = (other - 1) & warps) {
      value = combine(how, value, from_word<S>(values_of_threads()[threadIdx.x | other]));
    }
  }
  __syncthreads();  // The next call overwrites the shared memory.
  return value;
}

// The values have the type `V`, and the slot has `S`.
template <class V, class S>
__device__ __forceinline__ void reduce_as(const NestAccess& access, int64_t line, StripSpan span,
                                          const Strip& strip, Word& pending, bool ends_line) {
  const nest::Combine how = access.combine;
  const unsigned sharers = access.sharers;
  const bool updates = line != kNoLine && (threadIdx.x & sharers) == 0;
  std::array<S, kStrip> values;
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) {
    values[i] = i < span.count ? S{from_word<V>(strip[i])} : from_word<S>(access.value);
  }
  if (access.run.stride == 0) {
    const S own =
        combine(how, combine(how, values[0], values[1]), combine(how, values[2], values[3]));
    S total = combine(how, from_word<S>(pending), own);
    pending = to_word(total);
    if (!ends_line) return;
    total = combine_sharers(how, sharers, total);
    if (updates) element_at<S>(line) = combine(how, element_at<S>(line), total);
    return;
  }
  if (sharers != 0) {
    GS_UNROLL(64)
    for (S& value : values) value = combine_sharers(how, sharers, value);
  }
  if (!updates || span.count == 0) return;
  const Addresses at = addresses_of(line, access.run.stride, span);
  Strip totals = gather<S, S>(at);
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) {
    totals[i] = to_word(combine(how, from_word<S>(totals[i]), values[i]));
  }
  scatter<S, S>(at, span.count, totals);
}

}  // namespace detail

// The span must not be empty.
template <class T>
__device__ __noinline__ Strip read_strip(const NestAccess& access, int64_t line, StripSpan span) {
  if (line == kNoLine) return {};
  const NestStep run = access.run;
  detail::Addresses at = detail::addresses_of(line, run.stride, span);
  unsigned outside = 0;
  if (run.shift != 0) {
    GS_UNROLL(64)
    for (int i = 0; i < kStrip; ++i) {
      int64_t source = span.first + (i < span.count ? i * span.width : 0);
      if (!unshift(source, run.shift, access.run_size, (access.wraps & 1) != 0)) outside |= 1U << i;
      at[i] = line + source * run.stride;
    }
  }
  Strip strip = detail::read_at<T>(access, at);
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) strip[i] = (outside >> i & 1) != 0 ? 0 : strip[i];
  return strip;
}

template <class T>
__device__ __noinline__ void assign_strip(const NestAccess& access, int64_t line, StripSpan span,
                                          Strip strip) {
  if (line == kNoLine || span.count == 0) return;
  // Along a loop that the slot lacks the values are equal, and only the first is stored.
  if (access.run.stride == 0) span.count = span.first == 0 ? 1 : 0;
  const detail::Addresses at = detail::addresses_of(line, access.run.stride, span);
  if (!access.is_integer) {
    if (access.dtype == kDTypeOf<T>) return detail::scatter<T, T>(at, span.count, strip);
    if constexpr (std::same_as<T, float>) {
      if (access.dtype == DType::BFloat16)
        return detail::scatter<T, BFloat16>(at, span.count, strip);
      if (access.dtype == DType::Float16) return detail::scatter<T, Float16>(at, span.count, strip);
    }
  }
  GS_UNROLL(64)
  for (int i = 0; i < kStrip; ++i) {
    if (i < span.count) detail::write_other<T>(access, at[i], strip[i]);
  }
}

// All threads of the block must call it. `pending` holds what this thread has reduced of the line.
template <class T>
__device__ __noinline__ void reduce_strip(const NestAccess& access, int64_t line, StripSpan span,
                                          Strip strip, Word& pending, bool ends_line) {
  if (access.is_integer) {
    detail::reduce_as<int64_t, int64_t>(access, line, span, strip, pending, ends_line);
  } else if (std::same_as<T, double> || access.dtype == DType::Float64) {
    detail::reduce_as<T, double>(access, line, span, strip, pending, ends_line);
  } else {
    detail::reduce_as<T, T>(access, line, span, strip, pending, ends_line);
  }
}

}  // namespace gs::cuda
