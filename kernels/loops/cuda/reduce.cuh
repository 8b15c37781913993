// The CUDA skeleton of a reduction over the middle axis of contiguous [outer, length, inner] data.
// groups.cuh describes the reducers that it takes.
//
// A long axis is cut into chunks, and a further round reduces their partial results. There are no
// atomics, so the order of the operations depends only on the shape.
#pragma once

#include "kernels/loops/axis_split.h"
#include "kernels/loops/cuda/groups.cuh"

namespace gs::cuda {

struct Extents {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Where a round writes. An earlier round writes its `states`, as [outer, chunks, inner]. In the
// last round `states` is null, and the finished values go to `result`.
template <class Reducer>
struct Destination {
  __device__ void put(int64_t at, typename Reducer::State state) const {
    if (states == nullptr) return result.store(at, reducer.finish(state));
    states[at] = state;
  }

  typename Reducer::State* states;
  Elements result;
  Reducer reducer;
};

// The kernel for inner == 1. A group of threads reduces one chunk of one row.
template <class Reducer, class Stored>
__global__ void __launch_bounds__(kThreads)
    reduce_rows(const Stored* from, Extents extents, int64_t chunk, FastDivisor chunks, int width,
                Destination<Reducer> to) {
  const ThreadGroup group(width);
  const int64_t row = chunks.value() == 1 ? group.index() : chunks.quotient(group.index());
  const bool has_work = row < extents.outer;
  const int64_t begin = has_work ? (group.index() - row * chunks.value()) * chunk : 0;
  const int64_t end = !has_work                        ? 0
                      : begin + chunk < extents.length ? begin + chunk
                                                       : extents.length;
  const auto state =
      group.reduce<Reducer>(from + (has_work ? row * extents.length : 0), begin, end);
  if (has_work && group.member() == 0) to.put(group.index(), state);
}

// The shape of a block for inner > 1. It has `threads_x` threads that take different columns, times
// `threads_y` threads that take different rows of the same columns.
struct Tiling {
  int threads_x;
  int threads_y;
  int64_t tiles;  // The number of blocks that cover the inner axis.
  int64_t chunk;
  int64_t chunks;
};

// The kernel for inner > 1. A block reduces one chunk of some columns, and each thread loads
// `Lanes` consecutive columns at a time.
template <class Reducer, class Stored, int Lanes>
__global__ void __launch_bounds__(kThreads)
    reduce_columns(const Stored* from, Extents extents, Tiling tiling, Destination<Reducer> to) {
  using State = typename Reducer::State;
  const int x = static_cast<int>(threadIdx.x) % tiling.threads_x;
  const int y = static_cast<int>(threadIdx.x) / tiling.threads_x;
  const int64_t piece = blockIdx.x / tiling.tiles;
  const int64_t column = (blockIdx.x % tiling.tiles * tiling.threads_x + x) * Lanes;
  const int64_t begin = piece % tiling.chunks * tiling.chunk;
  const int64_t end = begin + tiling.chunk < extents.length ? begin + tiling.chunk : extents.length;
  const int rows = column < extents.inner ? static_cast<int>(end - begin) : 0;
  const int64_t first = (piece / tiling.chunks * extents.length + begin) * extents.inner + column;

  std::array<State, Lanes> states;
  GS_UNROLL(64)
  for (int lane = 0; lane < Lanes; ++lane) states[lane] = Reducer::identity();
  GS_UNROLL(4)
  for (int row = y; row < rows; row += tiling.threads_y) {
    const auto vec = AlignedVector<Stored, Lanes>::load(from + first + row * extents.inner);
    GS_UNROLL(64)
    for (int lane = 0; lane < Lanes; ++lane) {
      states[lane] = Reducer::combine(states[lane], lifted<Reducer>(vec.lanes[lane], begin + row));
    }
  }

  __shared__ std::array<std::array<State, kThreads>, Lanes> shared;
  GS_UNROLL(64)
  for (int lane = 0; lane < Lanes; ++lane) shared[lane][threadIdx.x] = states[lane];
  __syncthreads();
  // Consecutive threads finish consecutive columns, so that their stores are coalesced.
  const int64_t start = column - x * Lanes;
  for (int i = threadIdx.x; i < tiling.threads_x * Lanes && start + i < extents.inner;
       i += blockDim.x) {
    const std::array<State, kThreads>& lane = shared[i % Lanes];
    State state = lane[i / Lanes];
    for (int below = 1; below < tiling.threads_y; ++below) {
      state = Reducer::combine(state, lane[below * tiling.threads_x + i / Lanes]);
    }
    to.put(piece * extents.inner + start + i, state);
  }
}

// Returns `threads_y`. It does not depend on the width of the loads, so alignment cannot change the
// order of a sum.
inline int block_height(const Extents& extents) {
  const auto columns = std::bit_ceil(static_cast<uint64_t>(divide_up(extents.inner, 4)));
  const auto wanted = std::bit_ceil(static_cast<uint64_t>(divide_up(extents.length, 8)));
  return static_cast<int>(std::min(wanted, kThreads / std::min<uint64_t>(columns, kWarp)));
}

template <class Reducer, class Stored, int Lanes>
void launch_columns(Device& device, const Stored* from, const Extents& extents, int64_t chunk,
                    int64_t chunks, const Destination<Reducer>& to) {
  const int64_t vecs = extents.inner / Lanes;
  const int threads_y = block_height(extents);
  const auto threads_x = static_cast<int>(std::min<int64_t>(vecs, kThreads / threads_y));
  const Tiling tiling{threads_x, threads_y, divide_up(vecs, threads_x), chunk, chunks};
  launch_blocks(device, extents.outer * chunks * tiling.tiles, threads_x * threads_y,
                reduce_columns<Reducer, Stored, Lanes>, from, extents, tiling, to);
}

// Reduces `from` into `out`, in as many rounds as the length needs.
template <class Reducer, class Stored>
void reduce_dense(const Reducer& reducer, const Stored* from, const Extents& extents,
                  const Array& out) {
  using State = typename Reducer::State;
  // No thread adds more than this many vectors in sequence, which bounds the rounding error.
  constexpr int64_t kSteps = 32;
  const bool by_rows = extents.inner == 1;
  const int64_t chunk = kSteps * (by_rows ? kThreads * kLanes<Stored> : block_height(extents));
  const int64_t chunks = std::max<int64_t>(divide_up(extents.length, chunk), 1);
  const int64_t pieces = extents.outer * chunks;
  const Array states = chunks == 1 ? Array()
                                   : Array({pieces, extents.inner, int64_t{sizeof(State)}},
                                           DType::UInt8, out.place());
  const Destination<Reducer> to{chunks == 1 ? nullptr : pointer<State>(states), elements_of(out),
                                reducer};
  Device& device = Device::use(out.place());
  constexpr int kWidth = std::min(kLanes<Stored>, 8);  // More would not fit in shared memory.
  if (by_rows) {
    const int width = group_width<Stored>(std::min(extents.length, chunk));
    launch(device, pieces * width, reduce_rows<Reducer, Stored>, from, extents, chunk,
           FastDivisor(chunks, pieces + kThreads), width, to);
  } else if (extents.inner % kWidth == 0 && is_aligned(from, kWidth * sizeof(Stored))) {
    launch_columns<Reducer, Stored, kWidth>(device, from, extents, chunk, chunks, to);
  } else {
    launch_columns<Reducer, Stored, 1>(device, from, extents, chunk, chunks, to);
  }
  if (chunks > 1) {
    reduce_dense<Reducer, State>(reducer, to.states, {extents.outer, chunks, extents.inner}, out);
  }
}

// Does the same as `visit_float_rows`, for any dtype. Integers narrower than int32 are read as
// int32.
template <class Visitor>
void visit_rows(DType dtype, const Visitor& visitor) {
  if (is_float(dtype)) return visit_float_rows(dtype, visitor);
  if (dtype == DType::Bool) return visitor(StoredBool{}, dtype);
  dtype == DType::Int64 ? visitor(int64_t{}, dtype) : visitor(int32_t{}, DType::Int32);
}

// Reduces `x` along `axes` into `out`, which is contiguous. `dtype` is the dtype of `Stored`.
template <class Stored, class Reducer>
void reduce_axes(const Reducer& reducer, const Array& x, DType dtype, AxisSet axes,
                 const Array& out) {
  if (out.numel() == 0) return;
  const AxisSplit split(x.shape(), axes, false);
  const Array input = split.input(x, dtype);
  reduce_dense(reducer, pointer<const Stored>(input),
               {split.outer(), split.length(), split.inner()}, out);
}

}  // namespace gs::cuda
