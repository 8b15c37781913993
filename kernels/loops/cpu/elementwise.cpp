// The driver of all elementwise kernels on the CPU. It feeds a functor's loop with contiguous data.
#include "kernels/loops/cpu/elementwise.h"

#include <algorithm>
#include <cstring>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/cpu/nest/run.h"
#include "kernels/loops/nest_builder.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/element.h"

// The buffers in this file are left uninitialised, because clearing them would cost more than a
// small op.
namespace gs::cpu {
namespace {

struct alignas(kMaxVectorBytes) Vector {
  std::array<std::byte, kMaxVectorBytes> bytes;
};
struct alignas(kMaxVectorBytes) Block {
  std::array<std::byte, kBlockBytes> bytes;
};

// Returns the padding for the unused lanes of a tail. It is ones, which send no function down a
// slow path.
const std::byte* padding_for(DType compute) {
  alignas(kMaxVectorBytes) static constexpr std::array<float, 16> kFloats{1, 1, 1, 1, 1, 1, 1, 1,
                                                                          1, 1, 1, 1, 1, 1, 1, 1};
  alignas(kMaxVectorBytes) static constexpr std::array<double, 8> kDoubles{1, 1, 1, 1, 1, 1, 1, 1};
  return compute == DType::Float32 ? reinterpret_cast<const std::byte*>(kFloats.data())
                                   : reinterpret_cast<const std::byte*>(kDoubles.data());
}

bool all_contiguous(const ElementwiseTask& task) {
  const auto contiguous = [&](const Array* array) {
    return array == nullptr || (array->dtype() == task.compute && array->is_contiguous() &&
                                array->numel() == task.numel);
  };
  return std::all_of(task.outputs.begin(), task.outputs.end(), contiguous) &&
         std::all_of(task.inputs.begin(), task.inputs.end(),
                     [&](const Source& input) { return contiguous(input.array); });
}

// The fast path: every array is contiguous, of full size and of the compute dtype, so the loop
// works on it directly.
void run_contiguous(const ElementwiseTask& task, BlockLoop loop, int64_t begin, int64_t end) {
  const int64_t size = item_size(task.compute);
  std::array<Vector, kMaxSources> in;
  LoopOperands operands;
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    const Source& input = task.inputs[i];
    if (input.array == nullptr) splat(input.number, task.compute, in[i].bytes.data());
    operands.inputs[i] = input.array ? input.array->bytes() + begin * size : in[i].bytes.data();
    operands.advance[i] = input.array ? -1 : 0;
  }
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    operands.outputs[i] = task.outputs[i] ? task.outputs[i]->bytes() + begin * size : nullptr;
  }
  run_with_tail(loop, operands, task.inputs.size(), task.outputs.size(), end - begin, task.compute);
}

// The path for any strides and dtypes, which works a block at a time. An array goes through a
// buffer only in the blocks where the loop cannot use it directly.
class GeneralLoop {
 public:
  GeneralLoop(const ElementwiseTask& task, BlockLoop loop) : task_(task), loop_(loop) {
    for (size_t i = 0; i < task.inputs.size(); ++i) {
      const Source& input = task.inputs[i];
      if (input.array != nullptr) {
        inputs_.emplace_back(i, StridedAccessor(*input.array, *task.shape));
      } else {
        splat(input.number, task.compute, in_[i].bytes.data());
        operands_.inputs[i] = in_[i].bytes.data();
        operands_.advance[i] = 0;
      }
    }
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      operands_.outputs[i] = nullptr;
      if (task.outputs[i] != nullptr)
        outputs_.emplace_back(i, StridedAccessor(*task.outputs[i], *task.shape));
    }
  }

  void run(int64_t begin, int64_t end) {
    const int64_t block = kBlockBytes / item_size(task_.compute);
    for (int64_t at = begin; at < end; at += block) {
      const int64_t count = std::min(block, end - at);
      const int64_t padded = (count + loop_.lanes - 1) & -loop_.lanes;
      for (const auto& [i, accessor] : inputs_) prepare_input(i, accessor, at, count, padded);
      for (const auto& [i, accessor] : outputs_) {
        const StridedAccessor::Run run = accessor.run_at(at);
        const bool direct = count == padded && is_direct(accessor, run, count);
        operands_.outputs[i] = direct ? run.data : out_[i].bytes.data();
      }
      loop_.run(operands_, padded);
      for (const auto& [i, accessor] : outputs_) {
        std::byte* const buffer = out_[i].bytes.data();
        if (operands_.outputs[i] == buffer) accessor.write(at, count, buffer, task_.compute);
      }
    }
  }

 private:
  bool is_direct(const StridedAccessor& accessor, const StridedAccessor::Run& run,
                 int64_t count) const {
    return accessor.dtype() == task_.compute && run.stride == 1 && run.length >= count;
  }

  void prepare_input(size_t i, const StridedAccessor& accessor, int64_t at, int64_t count,
                     int64_t padded) {
    const StridedAccessor::Run run = accessor.run_at(at);
    std::byte* const buffer = in_[i].bytes.data();
    operands_.inputs[i] = buffer;
    operands_.advance[i] = -1;
    if (run.stride == 0 && run.length >= count) {
      converter(accessor.dtype(), task_.compute)(run.data, 0, buffer, 1, loop_.lanes);
      operands_.advance[i] = 0;
    } else if (count == padded && is_direct(accessor, run, count)) {
      operands_.inputs[i] = run.data;
    } else {
      const int64_t size = item_size(task_.compute);
      accessor.read(at, count, buffer, task_.compute);
      std::memcpy(buffer + count * size, padding_for(task_.compute), (padded - count) * size);
    }
  }

  std::array<Block, kMaxSources> in_;
  std::array<Block, kMaxResults> out_;
  const ElementwiseTask& task_;
  BlockLoop loop_;
  SmallVector<std::pair<size_t, StridedAccessor>, kMaxSources> inputs_;
  SmallVector<std::pair<size_t, StridedAccessor>, kMaxResults> outputs_;
  LoopOperands operands_;
};

[[gnu::noinline]] void run_general(const ElementwiseTask& task, BlockLoop loop, int64_t begin,
                                   int64_t end) {
  GeneralLoop(task, loop).run(begin, end);
}

[[gnu::noinline]] void run_summing(const ElementwiseTask& task, BlockLoop loop) {
  const NestBuilder nest(task);
  run_nest(nest.task(), nest.schedule(), std::array{StageLoop{loop.run}});
}

}  // namespace

void splat(const Scalar& number, DType compute, std::byte* vector) {
  visit_compute(compute, [&]<class T>(T) {
    const T value =
        number.kind() == Kind::Float ? convert<T>(number.real()) : convert<T>(number.integer());
    std::array<T, kMaxVectorBytes / sizeof(T)> lanes;
    lanes.fill(value);
    std::memcpy(vector, lanes.data(), kMaxVectorBytes);
  });
}

void run_with_tail(BlockLoop loop, const LoopOperands& operands, size_t inputs, size_t outputs,
                   int64_t count, DType compute) {
  const int64_t whole = count & -loop.lanes;
  if (whole > 0) loop.run(operands, whole);
  if (whole == count) return;

  const int64_t done_bytes = whole * item_size(compute);
  const int64_t tail_bytes = (count - whole) * item_size(compute);
  const Conversions& table = conversions();
  LoopOperands tail;
  std::array<Vector, kMaxSources> in;
  for (size_t i = 0; i < inputs; ++i) {
    tail.advance[i] = operands.advance[i];
    tail.inputs[i] = operands.advance[i] == 0 ? operands.inputs[i] : in[i].bytes.data();
    if (operands.advance[i] == 0) continue;
    table.load_partial(operands.inputs[i] + done_bytes, tail_bytes, padding_for(compute),
                       in[i].bytes.data());
  }
  std::array<Vector, kMaxResults> out;
  for (size_t i = 0; i < outputs; ++i) {
    tail.outputs[i] = operands.outputs[i] != nullptr ? out[i].bytes.data() : nullptr;
  }
  loop.run(tail, loop.lanes);
  for (size_t i = 0; i < outputs; ++i) {
    if (operands.outputs[i] == nullptr) continue;
    table.store_partial(out[i].bytes.data(), tail_bytes, operands.outputs[i] + done_bytes);
  }
}

void run_blocks(const ElementwiseTask& task, BlockLoop loop) {
  if (task.sums) return run_summing(task, loop);
  const auto run = all_contiguous(task) ? run_contiguous : run_general;
  if (task.numel <= kTaskElements) return run(task, loop, 0, task.numel);
  parallel_for(task.numel, kTaskElements,
               [&](int64_t begin, int64_t end) { run(task, loop, begin, end); });
}

}  // namespace gs::cpu
