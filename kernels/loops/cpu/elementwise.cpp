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

// A run of this many elements gets a call of the loop to itself, which spares it the buffers.
constexpr int64_t kLongRun = 32;
constexpr int64_t kBufferBytes = 2 * kBlockBytes;

struct alignas(kMaxVectorBytes) Vector {
  std::array<std::byte, kMaxVectorBytes> bytes;
};
struct alignas(kMaxVectorBytes) Block {
  std::array<std::byte, kBufferBytes> bytes;
};

// Returns the padding for the unused lanes of a tail. It is ones, which send no function down a
// slow path, and are no zero divisor.
const std::byte* padding_for(DType dtype) {
  static constexpr auto kOnes = [] {
    std::array<Vector, kDTypeCount> ones{};
    for (size_t each = 0; each < kDTypeCount; ++each) {
      visit_dtype(static_cast<DType>(each), [&]<class T>(T) {
        std::array<T, kMaxVectorBytes / sizeof(T)> lanes{};
        if constexpr (std::same_as<T, BFloat16>) lanes.fill({0x3F80});
        if constexpr (std::is_arithmetic_v<T>) lanes.fill(1);
        ones[each] = std::bit_cast<Vector>(lanes);
      });
    }
    return ones;
  }();
  return kOnes[static_cast<size_t>(dtype)].bytes.data();
}

bool all_contiguous(const ElementwiseTask& task, DType dtype) {
  const auto contiguous = [&](const Array* array) {
    return array == nullptr ||
           (array->dtype() == dtype && array->is_contiguous() && array->numel() == task.numel);
  };
  return std::all_of(task.outputs.begin(), task.outputs.end(), contiguous) &&
         std::all_of(task.inputs.begin(), task.inputs.end(),
                     [&](const Source& input) { return contiguous(input.array); });
}

void set_number(LoopOperands& operands, size_t i, const Scalar& number, DType dtype,
                std::byte* vector) {
  splat(number, dtype == DType::BFloat16 ? DType::Float32 : dtype, vector);
  operands.inputs[i] = vector;
  operands.advance[i] = 0;
  operands.numbers |= 1U << i;
}

// The fast path: every array is contiguous, of full size and of the loop's dtype, so the loop works
// on it directly.
void run_contiguous(const ElementwiseTask& task, const BlockLoop& loop, int64_t begin,
                    int64_t end) {
  const int64_t size = item_size(loop.dtype);
  std::array<Vector, kMaxSources> in;
  LoopOperands operands;
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    if (const Source& input = task.inputs[i]; input.array == nullptr) {
      set_number(operands, i, input.number, loop.dtype, in[i].bytes.data());
    } else {
      operands.inputs[i] = input.array->bytes() + begin * size;
      operands.advance[i] = -1;
    }
  }
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    operands.outputs[i] = task.outputs[i] ? task.outputs[i]->bytes() + begin * size : nullptr;
  }
  run_with_tail(loop, operands, task.inputs.size(), task.outputs.size(), end - begin);
}

// The path for any strides and dtypes, which works a block at a time. An array goes through a
// buffer only in the blocks where the loop cannot use it directly.
class GeneralLoop {
 public:
  GeneralLoop(const ElementwiseTask& task, const BlockLoop& loop) : task_(task), loop_(loop) {
    for (size_t i = 0; i < task.inputs.size(); ++i) {
      if (const Source& input = task.inputs[i]; input.array != nullptr) {
        inputs_.emplace_back(i, *input.array, *task.shape);
      } else {
        set_number(operands_, i, input.number, loop.dtype, in_[i].bytes.data());
      }
    }
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      operands_.outputs[i] = nullptr;
      if (task.outputs[i] != nullptr) outputs_.emplace_back(i, *task.outputs[i], *task.shape);
    }
    // With conversions, a call for each run pays only for longer ones.
    const auto converts = [&](const Operand& each) { return each.dtype() != loop.dtype; };
    const bool has_conversion = std::any_of(inputs_.begin(), inputs_.end(), converts) ||
                                std::any_of(outputs_.begin(), outputs_.end(), converts);
    long_run_ = std::max(has_conversion ? 4 * kLongRun : kLongRun, 2 * loop.lanes);
  }

  void run(int64_t begin, int64_t end) {
    for (int64_t at = begin, count = 0; at < end; at += count) {
      count = next_count(at, end);
      if (const int64_t blocks = run_even_blocks(at, count, (end - at) / count); blocks > 0) {
        count *= blocks;
        continue;
      }
      for (const Operand& input : inputs_) prepare_input(input, at, count);
      for (const Operand& output : outputs_) {
        std::byte* const buffer = out_[output.index].bytes.data();
        operands_.outputs[output.index] = is_direct(output, count) ? output.run.data : buffer;
      }
      run_with_tail(loop_, operands_, task_.inputs.size(), task_.outputs.size(), count);
      for (const Operand& output : outputs_) {
        if (is_direct(output, count)) continue;
        std::byte* const buffer = out_[output.index].bytes.data();
        if (output.run.length >= count) {
          converter(loop_.dtype, output.dtype())(buffer, 1, output.run.data, output.run.stride,
                                                 count);
        } else {
          output.accessor.write(at, count, buffer, loop_.dtype);
        }
      }
    }
  }

 private:
  struct Operand {
    Operand(size_t index, const Array& array, const Dims& shape)
        : index(index), accessor(array, shape) {}
    DType dtype() const { return accessor.dtype(); }

    size_t index;
    StridedAccessor accessor;
    StridedAccessor::Run run;  // From the start of the current block on.
    int64_t step;              // The bytes to the next block, while `run_even_blocks` runs.
  };

  // Finds the operands' runs, and returns the length of the block that starts at `at`.
  int64_t next_count(int64_t at, int64_t end) {
    int64_t count = std::min(end - at, kBufferBytes / item_size(loop_.dtype));
    const auto locate = [&](Operand& operand) {
      operand.run = operand.accessor.run_at(at);
      if (operand.accessor.run_length() >= long_run_) count = std::min(count, operand.run.length);
    };
    std::for_each(inputs_.begin(), inputs_.end(), locate);
    std::for_each(outputs_.begin(), outputs_.end(), locate);
    return count;
  }

  bool is_direct(const Operand& operand, int64_t count) const {
    return operand.dtype() == loop_.dtype && operand.run.stride == 1 && operand.run.length >= count;
  }

  // Runs up to `most` blocks that lie evenly in every operand, as the rows do when a bias is added,
  // and returns how many. It runs none unless each operand is direct, is one value for a block, or
  // is the same in every block.
  int64_t run_even_blocks(int64_t at, int64_t count, int64_t most) {
    const auto limit = [&](Operand& operand, bool is_input) {
      if (most < 2 || operand.run.length < count) return void(most = 0);
      const auto blocks = operand.accessor.blocks_at(at, count);
      operand.step = blocks.step;
      const bool suits =
          is_direct(operand, count) || (is_input && (operand.run.stride == 0 || blocks.step == 0));
      most = suits ? std::min(most, blocks.count) : 0;
    };
    for (Operand& input : inputs_) limit(input, true);
    for (Operand& output : outputs_) limit(output, false);
    if (most < 2) return 0;
    for (const Operand& input : inputs_) prepare_input(input, at, count);
    for (const Operand& output : outputs_) operands_.outputs[output.index] = output.run.data;
    for (int64_t done = 1;; ++done) {
      run_with_tail(loop_, operands_, task_.inputs.size(), task_.outputs.size(), count);
      if (done == most) return most;
      for (Operand& input : inputs_) {
        if (input.step == 0) continue;
        if (operands_.advance[input.index] != 0) {
          operands_.inputs[input.index] += input.step;
        } else {
          repeat(input, input.run.data += input.step);
        }
      }
      for (const Operand& output : outputs_) operands_.outputs[output.index] += output.step;
    }
  }

  // Fills an input's vector with one element.
  void repeat(const Operand& input, const std::byte* element) {
    const auto convert =
        conversions_.convert[static_cast<size_t>(input.dtype())][static_cast<size_t>(loop_.dtype)];
    convert(element, 0, in_[input.index].bytes.data(), 1, loop_.lanes);
  }

  void prepare_input(const Operand& input, int64_t at, int64_t count) {
    std::byte* const buffer = in_[input.index].bytes.data();
    const bool is_one_run = input.run.length >= count;
    const bool repeats = is_one_run && input.run.stride == 0;
    operands_.advance[input.index] = repeats ? 0 : -1;
    operands_.inputs[input.index] = is_direct(input, count) ? input.run.data : buffer;
    if (is_direct(input, count)) return;
    if (!is_one_run) return input.accessor.read(at, count, buffer, loop_.dtype);
    if (repeats) return repeat(input, input.run.data);
    converter(input.dtype(), loop_.dtype)(input.run.data, input.run.stride, buffer, 1, count);
  }

  std::array<Block, kMaxSources> in_;
  std::array<Block, kMaxResults> out_;
  const ElementwiseTask& task_;
  const Conversions& conversions_ = conversions();
  BlockLoop loop_;
  SmallVector<Operand, kMaxSources> inputs_;
  SmallVector<Operand, kMaxResults> outputs_;
  LoopOperands operands_;
  int64_t long_run_;
};

[[gnu::noinline]] void run_general(const ElementwiseTask& task, const BlockLoop& loop,
                                   int64_t begin, int64_t end) {
  GeneralLoop(task, loop).run(begin, end);
}

[[gnu::noinline]] void run_summing(const ElementwiseTask& task, const BlockLoop& loop) {
  const NestBuilder nest(task);
  run_nest(nest.task(), nest.schedule(), std::array{StageLoop{loop.run}});
}

// Returns the axis along which a full-size input is contiguous, if that is not the innermost one.
std::optional<size_t> crosswise_axis(const Array* input, const ElementwiseTask& task) {
  if (input == nullptr || input->is_contiguous() || input->shape() != *task.shape) return {};
  std::optional<size_t> found;
  int64_t innermost_stride = 0;
  for (size_t axis = 0; axis < input->ndim(); ++axis) {
    if (input->shape()[axis] == 1) continue;
    innermost_stride = input->strides()[axis];
    if (innermost_stride == 1) found = axis;
  }
  return innermost_stride > 1 ? found : std::nullopt;
}

// Runs a task in slabs of its first axis, and transposes each slab of a crosswise input first.
// Reading such an input in place would use one element of each cache line.
[[gnu::noinline]] bool run_transposing(const ElementwiseTask& task, const BlockLoop& loop) {
  constexpr int64_t kLeastRows = 64;
  int64_t rows = 0;
  for (const Source& input : task.inputs) {
    if (const auto axis = crosswise_axis(input.array, task)) {
      rows = std::max(rows, *axis == 0 ? kLeastRows : 1);
    }
  }
  if (rows == 0) return false;
  const int64_t height = (*task.shape)[0];
  rows *= std::max<int64_t>(kTaskElements / (task.numel / height * rows), 1);
  parallel_for(height, rows, [&](int64_t begin, int64_t end) {
    SmallVector<Array, kMaxSources + kMaxResults> held;
    const auto slab_of = [&](const Array& array) -> Array& {
      Geometry slab = array.geometry();
      if (array.ndim() == task.shape->size() && slab.shape[0] > 1) {
        slab.shape[0] = end - begin;
        slab.offset += begin * slab.strides[0];
      }
      return held.emplace_back(array, slab);
    };
    SmallVector<Source, kMaxSources> inputs;
    SmallVector<const Array*, kMaxResults> outputs;
    for (const Source& input : task.inputs) {
      inputs.push_back(input.array != nullptr ? Source(slab_of(*input.array)) : input);
      if (crosswise_axis(input.array, task)) held.back() = clone(held.back());
    }
    for (const Array* output : task.outputs) outputs.push_back(output ? &slab_of(*output) : output);
    Dims shape = *task.shape;
    shape[0] = end - begin;
    const ElementwiseTask slab{task.compute,
                               &shape,
                               numel_of(shape),
                               {inputs.data(), inputs.size()},
                               {outputs.data(), outputs.size()}};
    (all_contiguous(slab, loop.dtype) ? run_contiguous : run_general)(slab, loop, 0, slab.numel);
  });
  return true;
}

// Runs the last, partial vector through padded copies of its operands.
[[gnu::noinline]] void run_padded(const BlockLoop& loop, const LoopOperands& operands,
                                  size_t inputs, size_t outputs, int64_t done_bytes,
                                  int64_t tail_bytes) {
  const Conversions& table = conversions();
  LoopOperands tail;
  tail.numbers = operands.numbers;
  std::array<Vector, kMaxSources> in;
  for (size_t i = 0; i < inputs; ++i) {
    tail.advance[i] = operands.advance[i];
    tail.inputs[i] = operands.advance[i] == 0 ? operands.inputs[i] : in[i].bytes.data();
    if (operands.advance[i] == 0) continue;
    table.load_partial(operands.inputs[i] + done_bytes, tail_bytes, padding_for(loop.dtype),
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

// Runs the last vector again, as it ends with the last element. It cannot if the loop works in
// place.
bool run_overlapping(const BlockLoop& loop, const LoopOperands& operands, size_t inputs,
                     size_t outputs, int64_t skipped_bytes) {
  LoopOperands last;
  last.numbers = operands.numbers;
  for (size_t i = 0; i < outputs; ++i) {
    const auto* const first = operands.inputs.begin();
    if (std::find(first, first + inputs, operands.outputs[i]) != first + inputs) return false;
    last.outputs[i] =
        operands.outputs[i] != nullptr ? operands.outputs[i] + skipped_bytes : nullptr;
  }
  for (size_t i = 0; i < inputs; ++i) {
    last.advance[i] = operands.advance[i];
    last.inputs[i] = operands.inputs[i] + (skipped_bytes & operands.advance[i]);
  }
  loop.run(last, loop.lanes);
  return true;
}

}  // namespace

void splat(const Scalar& number, DType dtype, std::byte* vector) {
  visit_dtype(dtype, [&]<class T>(T) {
    const T value =
        number.kind() == Kind::Float ? convert<T>(number.real()) : convert<T>(number.integer());
    std::array<T, kMaxVectorBytes / sizeof(T)> lanes;
    lanes.fill(value);
    std::memcpy(vector, lanes.data(), kMaxVectorBytes);
  });
}

void run_with_tail(const BlockLoop& loop, const LoopOperands& operands, size_t inputs,
                   size_t outputs, int64_t count) {
  const int64_t whole = count & -loop.lanes;
  if (whole > 0) loop.run(operands, whole);
  if (whole == count) return;
  const int64_t size = item_size(loop.dtype);
  if (whole > 0 && run_overlapping(loop, operands, inputs, outputs, (count - loop.lanes) * size))
    return;
  run_padded(loop, operands, inputs, outputs, whole * size, (count - whole) * size);
}

void run_blocks(const ElementwiseTask& task, const BlockLoop& loop) {
  constexpr int64_t kLeastTransposed = 4096;
  if (task.sums) return run_summing(task, loop);
  const bool is_contiguous = all_contiguous(task, loop.dtype);
  if (!is_contiguous && task.numel >= kLeastTransposed && run_transposing(task, loop)) return;
  const auto run = is_contiguous ? run_contiguous : run_general;
  if (task.numel <= kTaskElements) return run(task, loop, 0, task.numel);
  // A task of narrow elements has as many bytes as one of floats.
  const int64_t grain = kTaskElements * 4 / std::min<int64_t>(item_size(loop.dtype), 4);
  parallel_for(task.numel, grain, [&](int64_t begin, int64_t end) { run(task, loop, begin, end); });
}

}  // namespace gs::cpu
