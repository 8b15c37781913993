// The norms of many tensors on CUDA, in two launches: one over chunks of all tensors, and one that
// merges each tensor's chunks. Gradient clipping needs them at every step.
#include <cmath>
#include <limits>
#include <memory>

#include "kernels/loops/cuda/groups.cuh"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cuda::kernels {
namespace {

constexpr int kMostTensors = 512;  // In one launch, whose argument lists them.
constexpr int64_t kChunk = int64_t{64} * kThreads;

struct TensorTable {
  int count;
  std::array<Elements, kMostTensors> elements;
  std::array<int64_t, kMostTensors> sizes;
  std::array<int64_t, kMostTensors + 1> first_chunks;
};

// The norm of some elements, as `top * sum ** (1 / p)`. Dividing by the largest magnitude, `top`,
// keeps the powers from overflowing and underflowing.
template <class T>
struct PartialNorm {
  // Returns `(magnitude / top) ** p`, for a magnitude that is at most `top`.
  __device__ T share_of(T magnitude) const {
    const T ratio = magnitude == top ? 1 : magnitude / top;
    return p == 2 ? ratio * ratio : p == 1 ? ratio : power(ratio, p);
  }
  __device__ static __noinline__ T power(T base, T exponent) { return std::pow(base, exponent); }
  // It keeps a NaN.
  __device__ static T larger(T a, T b) { return a > b || a != a ? a : b; }

  __device__ static PartialNorm combine(const PartialNorm& a, const PartialNorm& b) {
    PartialNorm both{larger(a.top, b.top), 0, a.p};
    both.sum = a.sum * both.share_of(a.top) + b.sum * both.share_of(b.top);
    return both;
  }
  __device__ T finish() const {
    if (top == 0 || !(top < std::numeric_limits<T>::infinity())) return top;
    return top * (p == 2 ? std::sqrt(sum) : p == 1 ? sum : power(sum, 1 / p));
  }

  T top;
  T sum;
  T p;
};

// A block takes one chunk of one tensor.
template <class T>
__global__ void __launch_bounds__(kThreads)
    chunk_norms_kernel(const __grid_constant__ TensorTable table, T p, PartialNorm<T>* partials) {
  constexpr int kWidth = 4;
  int tensor = 0;
  for (int high = table.count; high - tensor > 1;) {
    const int middle = (tensor + high) / 2;
    (table.first_chunks[middle] <= blockIdx.x ? tensor : high) = middle;
  }
  const int64_t begin = (blockIdx.x - table.first_chunks[tensor]) * kChunk;
  const int64_t end = begin + kChunk < table.sizes[tensor] ? begin + kChunk : table.sizes[tensor];
  PartialNorm<T> own{0, 0, p};
  GS_UNROLL(1)
  for (int64_t at = begin + int64_t{threadIdx.x} * kWidth; at < end; at += kThreads * kWidth) {
    const int count = end - at < kWidth ? static_cast<int>(end - at) : kWidth;
    const auto values = load_lanes<T, kWidth>(table.elements[tensor], at, count);
    const T before = own.top;
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) {
      own.top = own.larger(own.top, std::abs(values.lanes[lane]));
    }
    if (own.top == 0) continue;
    own.sum *= own.share_of(before);
    GS_UNROLL(64)
    for (int lane = 0; lane < kWidth; ++lane) own.sum += own.share_of(std::abs(values.lanes[lane]));
  }
  own = ThreadGroup(kThreads).combined<PartialNorm<T>>(own);
  if (threadIdx.x == 0) partials[blockIdx.x] = own;
}

// A warp takes one tensor.
template <class T>
__global__ void __launch_bounds__(kThreads)
    merge_norms_kernel(const __grid_constant__ TensorTable table, T p,
                       const PartialNorm<T>* partials, T* norms) {
  const ThreadGroup warp(kWarp);
  if (warp.index() >= table.count) return;
  PartialNorm<T> own{0, 0, p};
  const int64_t end = table.first_chunks[warp.index() + 1];
  for (int64_t i = table.first_chunks[warp.index()] + warp.member(); i < end; i += kWarp) {
    own = PartialNorm<T>::combine(own, partials[i]);
  }
  own = warp.combined<PartialNorm<T>>(own);
  if (warp.member() == 0) norms[warp.index()] = own.finish();
}

}  // namespace

void list_norms(const ArrayList& tensors, double p, const Array& out) {
  Device& device = Device::use(out.place());
  const auto table = std::make_unique<TensorTable>();
  for (size_t first = 0; first < tensors.size(); first += kMostTensors) {
    table->count = static_cast<int>(std::min<size_t>(kMostTensors, tensors.size() - first));
    ArrayList held;
    for (int i = 0; i < table->count; ++i) {
      // The order of the elements does not matter, so any array without gaps is read as it lies.
      const Array& given = tensors[first + i];
      const Array& array = held.emplace_back(is_dense(given) ? given : clone(given));
      table->elements[i] = elements_of(array);
      table->sizes[i] = array.numel();
      table->first_chunks[i + 1] = table->first_chunks[i] + divide_up(array.numel(), kChunk);
    }
    const int64_t chunks = table->first_chunks[table->count];
    const Array partials({chunks, 3}, out.dtype(), out.place());
    visit_float_compute(out.dtype(), [&]<class T>(T) {
      launch_blocks(device, chunks, kThreads, chunk_norms_kernel<T>, *table, static_cast<T>(p),
                    pointer<PartialNorm<T>>(partials));
      launch(device, int64_t{table->count} * kWarp, merge_norms_kernel<T>, *table,
             static_cast<T>(p), pointer<PartialNorm<T>>(partials), pointer<T>(out) + first);
    });
  }
}

}  // namespace gs::cuda::kernels
