// The CUDA skeleton of a loop nest, which kernels/math/nest_schedule.h explains. One launch runs
// all stages: a block takes each tile of its tasks through them, with a barrier after each.
//
// Only the loop around a stage's functor is compiled for each op. The shapes, strides and dtypes
// reach it as the tables of nest_program.h, which the functions of nest_walk.cuh interpret.
#pragma once

#include "kernels/loops/cuda/elementwise.cuh"
#include "kernels/loops/cuda/nest_run.h"
#include "kernels/loops/cuda/nest_walk.cuh"

namespace gs::cuda {

// The `io` argument of a stage's functor, at one element of the strips.
template <class T>
struct NestCursor {
  __device__ static T constant(auto number) { return static_cast<T>(number); }
  __device__ static int64_t integer(int64_t number) { return number; }
  __device__ T load(size_t input) const { return from_word<T>(inputs[input][lane]); }
  __device__ int64_t load_integer(size_t input) const {
    return from_word<int64_t>(inputs[input][lane]);
  }
  __device__ bool wants(size_t result) const {
    return (wanted[result / 64] >> result % 64 & 1) != 0;
  }
  __device__ void store(size_t result, T value) const { results[result][lane] = to_word(value); }
  __device__ void store_integer(size_t result, int64_t value) const {
    results[result][lane] = to_word(value);
  }
  __device__ static T to_value(int64_t value) { return static_cast<T>(value); }
  __device__ static int64_t to_integer(T value) { return convert<int64_t>(value); }
  // A formula only compares the index with positions, so it can go on with a bad one.
  __device__ int64_t checked_index(int64_t index, int64_t size) const {
    if (index < 0 || index >= size) report(sink, Fault::Index, index, size);
    return index;
  }

  const Strip* inputs;
  Strip* results;
  int lane;
  decltype(NestStage::wanted) wanted;
  const FaultSink& sink;
};

namespace detail {

template <class T, class Functor>
__device__ __forceinline__ void run_map(const NestStage& stage, const FaultSink& sink) {
  constexpr size_t kInputs = Functor::kInputs;
  constexpr size_t kResults = Functor::kResults;
  std::array<typename StageWalk<T>::Operand, kInputs + kResults> operands;
  for (StageWalk<T> walk(stage, operands.data()); walk.next();) {
    std::array<Strip, kResults> results{};
    if (const int count = walk.count(); count > 0) {
      std::array<Strip, kInputs> inputs;
      GS_UNROLL(256)
      for (size_t i = 0; i != kInputs; ++i) inputs[i] = walk.read(i);
      NestCursor<T> cursor{inputs.data(), results.data(), 0, stage.wanted, sink};
      GS_UNROLL(64)
      for (int lane = 0; lane < kStrip; ++lane) {
        cursor.lane = lane;
        if (lane < count) Functor::apply(cursor);
      }
    }
    GS_UNROLL(256)
    for (size_t i = 0; i != kResults; ++i) walk.write(kInputs + i, results[i]);
  }
}

template <class T>
__device__ __noinline__ void run_copy(const NestStage& stage) {
  std::array<typename StageWalk<T>::Operand, 2> operands;
  for (StageWalk<T> walk(stage, operands.data()); walk.next();) {
    walk.write(1, walk.count() > 0 ? walk.read(0) : Strip{});
  }
}

// At each move, all threads bring their strips to shared memory, with coalesced loads. One thread
// for each line of the box then runs the recurrence there, step by step as the CPU does. A parallel
// scan would form products of factors, which can overflow where the recurrence does not.
template <class T>
__device__ __noinline__ void run_scan(const NestStage& stage) {
  constexpr int kElements = kStrip * kThreads;
  __shared__ std::array<T, kElements + kElements / kWarp> factors;
  __shared__ std::array<T, kElements + kElements / kWarp> terms;
  const NestSide run = stage.sides[0];
  const int thread = static_cast<int>(threadIdx.x);
  const int lines = stage.threads >> run.bits;
  // The gaps spread the steps of a line over the memory's banks.
  const auto index_of = [lines](int line, int step) {
    return step * lines + line + (step * lines + line) / kWarp;
  };
  const int own_line =
      (thread & ((1 << run.low) - 1)) | (thread >> (run.low + run.bits) << run.low);
  const auto own_index = [&](int lane) {
    return index_of(own_line, lane * run.width() + StageWalk<T>::place_along(run));
  };
  const bool is_reversed = stage.kind == nest::Stage::Kind::ReversedScan;
  T state = 0;
  std::array<typename StageWalk<T>::Operand, 3> operands;
  for (StageWalk<T> walk(stage, operands.data()); walk.next();) {
    const int count = walk.count();
    const Strip a = count > 0 ? walk.read(0) : Strip{};
    Strip h = count > 0 ? walk.read(1) : Strip{};
    GS_UNROLL(64)
    for (int lane = 0; lane < kStrip && thread < stage.threads; ++lane) {
      factors[own_index(lane)] = from_word<T>(a[lane]);
      terms[own_index(lane)] = from_word<T>(h[lane]);
    }
    __syncthreads();
    if (walk.starts_line()) state = 0;
    const int64_t left = nest_block().extent[run.loop] - walk.origin();
    const int steps = static_cast<int>(math::minimum<int64_t>(left, kStrip << run.bits));
    GS_UNROLL(4)
    for (int step = 0; step < (thread < lines ? steps : 0); ++step) {
      const int i = index_of(thread, is_reversed ? steps - 1 - step : step);
      terms[i] = state = factors[i] * state + terms[i];
    }
    __syncthreads();
    GS_UNROLL(64)
    for (int lane = 0; lane < kStrip; ++lane) {
      if (lane < count) h[lane] = to_word(terms[own_index(lane)]);
    }
    walk.write(2, h);
  }
}

// Runs the stage with functor `number` of the list, where `NoFunctor` does not count.
template <class T, class Functor, class... Later>
__device__ __forceinline__ void run_functor(const NestStage& stage, const FaultSink& sink,
                                            int number) {
  if constexpr (!std::same_as<Functor, nest::NoFunctor>) {
    if (number-- == 0) return run_map<T, Functor>(stage, sink);
  }
  if constexpr (sizeof...(Later) > 0) run_functor<T, Later...>(stage, sink, number);
}

template <class T, bool Scans, class... Functors>
__device__ __forceinline__ void run_stage(const NestStage& stage, const FaultSink& sink) {
  if constexpr ((std::same_as<Functors, nest::NoFunctor> || ...)) {
    if (stage.kind == nest::Stage::Kind::Copy) return run_copy<T>(stage);
  }
  if constexpr (Scans) {
    if (stage.kind != nest::Stage::Kind::Map) return run_scan<T>(stage);
  }
  run_functor<T, Functors...>(stage, sink, stage.functor);
}

}  // namespace detail

// With two blocks on a multiprocessor, one can compute while the other waits at a barrier.
template <class T, bool Scans, class... Functors>
__global__ void __launch_bounds__(kThreads, 2)
    nest_kernel(const __grid_constant__ NestArguments args) {
  // A single stage has no scratch slots.
  __shared__ std::array<Word, (sizeof...(Functors) > 1 ? kSharedScratchBytes / sizeof(Word) : 1)>
      scratch;
  NestBlock& block = nest_block();
  pending_fault() = Fault::None;
  for (block.start(args, reinterpret_cast<std::byte*>(scratch.data())); block.has_tile;
       block.advance(args)) {
    GS_UNROLL(1)
    for (uint32_t i = 0; i < args.stages; ++i) {
      detail::run_stage<T, Scans, Functors...>(block.stages[i], args.sink);
      __syncthreads();
    }
  }
  if (pending_fault() != Fault::None) report(args.sink, pending_fault());
}

// The list has the functors of the `Map` stages in order, and `NoFunctor` if there is any other
// stage.
template <bool Scans, class... Functors>
NestKernels kernels_of(nest::Functors<Functors...> /*functors*/) {
  return {nest_kernel<float, Scans, Functors...>, nest_kernel<double, Scans, Functors...>,
          launch_blocks<NestArguments>};
}

constexpr bool has_scan(const nest::Schedule& schedule) {
  return std::any_of(schedule.stages.begin(), schedule.stages.end(),
                     [](const nest::Stage& stage) { return stage.scan_axis != 0; });
}

// The kernel that generated code registers for a nest schedule.
template <class Nest>
void as_nest(const NestTask& task) {
  run_nest(task, Nest::kSchedule, kernels_of<has_scan(Nest::kSchedule)>(typename Nest::Functors()));
}

}  // namespace gs::cuda
