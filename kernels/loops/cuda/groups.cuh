// A group of threads, from part of a warp up to a whole block, that reduces one row together.
//
// The reduction is given by a reducer type, which has:
//   State                the accumulator's type
//   identity()           the state of no elements
//   lift(value, index)   the state of one element
//   combine(a, b)        an associative and commutative merge of two states
//   finish(state)        the result
#pragma once

#include <bit>
#include <cstring>

#include "kernels/devices/cuda/elements.cuh"

namespace gs::cuda {

// Returns the state of one stored element. A partial result of an earlier round is a state already.
template <class Reducer, class Stored>
__device__ __forceinline__ typename Reducer::State lifted(Stored element, int64_t index) {
  if constexpr (std::same_as<Stored, typename Reducer::State>) {
    return element;
  } else {
    return Reducer::lift(converted<ComputeType<Stored>>(element), index);
  }
}

// Returns the number of threads for a row, which is a power of two. A group grows beyond a warp
// only if each thread still has about four vectors to load.
template <class Stored>
int group_width(int64_t length) {
  const int64_t vecs = divide_up(length, kLanes<Stored>);
  const int64_t threads = vecs <= kWarp ? vecs : std::clamp<int64_t>(vecs / 4, kWarp, kThreads);
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(threads)));
}

// Calls `visitor(Stored{}, dtype)` with the type and dtype in which row kernels read a float dtype.
// The 8-bit floats have no such kernels, and are read as float32 from a copy.
template <class Visitor>
void visit_float_rows(DType dtype, const Visitor& visitor) {
  if (dtype == DType::Float16) return visitor(Float16{}, dtype);
  if (dtype == DType::BFloat16) return visitor(BFloat16{}, dtype);
  dtype == DType::Float64 ? visitor(double{}, dtype) : visitor(float{}, DType::Float32);
}

// Returns the state of the thread in this warp whose lane is this one's XOR `distance`.
template <class State>
__device__ State shuffle_xor(State state, int distance) {
  std::array<unsigned, sizeof(State) / sizeof(unsigned)> words;
  memcpy(&words, &state, sizeof state);
  GS_UNROLL(64)
  for (size_t i = 0; i < words.size(); ++i) words[i] = __shfl_xor_sync(~0U, words[i], distance);
  memcpy(static_cast<void*>(&state), &words, sizeof state);
  return state;
}

// `width` consecutive threads. `index()` numbers the groups of the grid, and `member()` numbers the
// threads of a group.
class ThreadGroup {
 public:
  __device__ explicit ThreadGroup(int width) : width_(width), member_(threadIdx.x & (width - 1)) {}

  __device__ int64_t index() const { return thread_position() >> (__ffs(width_) - 1); }
  __device__ int width() const { return width_; }
  __device__ int member() const { return member_; }

  // Reduces row[begin, end), and returns the result to every thread of the group. All threads of
  // the block must call it. The order of the operations does not depend on the row's alignment.
  template <class Reducer, class Stored>
  __device__ typename Reducer::State reduce(const Stored* row, int64_t begin, int64_t end) const {
    return combined<Reducer>(reduce_own_elements<Reducer>(row, begin, end));
  }

  // Combines one state from each thread of the group: by shuffles within a warp, and then through
  // shared memory between warps. All threads of the block must call it.
  template <class Reducer, class State>
  __device__ State combined(State state) const {
    for (int distance = (width_ < kWarp ? width_ : kWarp) / 2; distance > 0; distance /= 2) {
      state = Reducer::combine(state, shuffle_xor(state, distance));
    }
    if (width_ <= kWarp) return state;
    __shared__ std::array<State, kThreads / kWarp> of_warps;
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = state;
    __syncthreads();
    const int first = (static_cast<int>(threadIdx.x) - member_) / kWarp;
    state = of_warps[first];
    for (int i = 1; i < width_ / kWarp; ++i) state = Reducer::combine(state, of_warps[first + i]);
    __syncthreads();  // The next call overwrites the shared memory.
    return state;
  }

 private:
  // Reduces this thread's vectors of the row. Where it can, it loads four before it uses any.
  template <class Reducer, class Stored>
  __device__ typename Reducer::State reduce_own_elements(const Stored* row, int64_t begin,
                                                         int64_t end) const {
    constexpr int kWidth = kLanes<Stored>;
    constexpr int kAtOnce = 4;
    using Vector = AlignedVector<Stored, kWidth>;
    auto state = Reducer::identity();
    const auto absorb = [&](const Vector& vec, int64_t first) {
      auto part = lifted<Reducer>(vec.lanes[0], first);
      GS_UNROLL(64)
      for (int lane = 1; lane < kWidth; ++lane) {
        part = Reducer::combine(part, lifted<Reducer>(vec.lanes[lane], first + lane));
      }
      state = Reducer::combine(state, part);
    };
    const bool aligned = is_aligned(row + begin, kVectorBytes);
    const int64_t step = int64_t{width_} * kWidth;
    int64_t at = begin + int64_t{member_} * kWidth;
    GS_UNROLL(1)
    for (; aligned && at + (kAtOnce - 1) * step + kWidth <= end; at += kAtOnce * step) {
      std::array<Vector, kAtOnce> vecs;
      GS_UNROLL(64)
      for (int i = 0; i < kAtOnce; ++i) vecs[i] = Vector::load(row + at + i * step);
      GS_UNROLL(64)
      for (int i = 0; i < kAtOnce; ++i) absorb(vecs[i], at + i * step);
    }
    GS_UNROLL(1)
    for (; at + kWidth <= end; at += step) absorb(Vector::load_first(row + at, kWidth), at);
    GS_UNROLL(1)
    for (; at < end; ++at) state = Reducer::combine(state, lifted<Reducer>(row[at], at));
    return state;
  }

  int width_;
  int member_;
};

}  // namespace gs::cuda
