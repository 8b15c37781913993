// The CUDA skeleton that runs an elementwise functor on the tensors of many calls in one launch.
// kernels/devices/cuda/deferred_launches.h explains how the calls are gathered.
#pragma once

#include "kernels/loops/cuda/elementwise.cuh"

namespace gs::cuda {

// Returns the call to which this block belongs, by bisection.
__device__ inline int call_of_block(const MultiTensorArguments& args) {
  int low = 0;
  for (int high = args.calls; high - low > 1;) {
    const int middle = (low + high) / 2;
    (args.first_blocks[middle] <= blockIdx.x ? low : high) = middle;
  }
  return low;
}

template <class T>
__device__ __forceinline__ AlignedVector<T, kLanes<T>> load_operand(const CallOperand& operand,
                                                                    int64_t at, int count) {
  using Kind = CallOperand::Kind;
  if (operand.kind == Kind::Contiguous) {
    return load_lanes<T, kLanes<T>>({operand.data, operand.dtype}, at, count);
  }
  const T value = operand.kind == Kind::Number ? static_cast<T>(operand.number)
                                               : Elements{operand.data, operand.dtype}.load<T>(0);
  AlignedVector<T, kLanes<T>> repeated;
  GS_UNROLL(64)
  for (int lane = 0; lane < kLanes<T>; ++lane) repeated.lanes[lane] = value;
  return repeated;
}

// A block takes one piece of one call. The operands may have any float dtypes, as a half-precision
// gradient and its float32 state do.
template <class T, class Functor>
__global__ void __launch_bounds__(kThreads)
    multi_tensor_kernel(const __grid_constant__ MultiTensorArguments args) {
  using Counts = ArityOf<Functor>;
  using Vector = AlignedVector<T, kLanes<T>>;
  constexpr int64_t kPiece = MultiTensorArguments::kElementsPerBlock;
  if (!may_write(args.ticket)) return;
  const int call = call_of_block(args);
  const CallOperand* const operands = &args.operands[call * Counts::kOperands];
  const int64_t begin = (blockIdx.x - args.first_blocks[call]) * kPiece;
  const int64_t end = math::minimum(begin + kPiece, args.counts[call]);
  GS_UNROLL(1)
  for (int64_t at = begin + int64_t{threadIdx.x} * kLanes<T>; at < end;
       at += int64_t{blockDim.x} * kLanes<T>) {
    const int count = static_cast<int>(math::minimum<int64_t>(end - at, kLanes<T>));
    std::array<Vector, Counts::kInputs> inputs;
    GS_UNROLL(64)
    for (size_t i = 0; i != Counts::kInputs; ++i)
      inputs[i] = load_operand<T>(operands[i], at, count);
    std::array<Vector, Counts::kResults> results;
    GS_UNROLL(64)
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      Cursor<T, Counts> cursor{.wanted = ~0U};
      GS_UNROLL(64)
      for (size_t i = 0; i != Counts::kInputs; ++i) cursor.inputs[i] = inputs[i].lanes[lane];
      Functor::apply(cursor);
      GS_UNROLL(64)
      for (size_t i = 0; i != Counts::kResults; ++i) results[i].lanes[lane] = cursor.results[i];
    }
    GS_UNROLL(64)
    for (size_t i = 0; i != Counts::kResults; ++i) {
      const CallOperand& result = operands[Counts::kInputs + i];
      store_lanes({result.data, result.dtype}, at, count, results[i]);
    }
  }
}

// Holds back a task on floats if it can, and returns whether it did.
template <class Functor>
bool defer_elementwise(const ElementwiseTask& task) {
  return is_float(task.compute) &&
         try_to_defer(task, {task.compute == DType::Float32 ? multi_tensor_kernel<float, Functor>
                                                            : multi_tensor_kernel<double, Functor>,
                             launch_blocks<MultiTensorArguments>});
}

// The kernel that generated code registers for an op with `update` or `multi_tensor`. `Single`
// launches one task by itself.
template <class Functor, void (*Single)(const ElementwiseTask&)>
void multi_tensor_or(const ElementwiseTask& task) {
  if (!defer_elementwise<Functor>(task)) Single(task);
}

}  // namespace gs::cuda
