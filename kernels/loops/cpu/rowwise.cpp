// The driver of all rowwise kernels on the CPU. It takes groups of rows through a schedule's steps.
#include "kernels/loops/cpu/rowwise.h"

#include <algorithm>
#include <cstring>

#include "kernels/loops/cpu/nest/run.h"
#include "kernels/loops/cpu/rowwise_plan.h"
#include "kernels/loops/nest_builder.h"
#include "runtime/base/allocator.h"
#include "runtime/base/thread_pool.h"

// The buffers in this file are left uninitialised, because clearing them would cost more than a
// small op.
namespace gs::cpu {
namespace {

// One thread's work: it takes a range of rows through every step, one group at a time.
class Worker {
 public:
  explicit Worker(const RowPlan& plan);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    if (memory_ != on_stack_.data()) host_memory::release(memory_, plan_.bytes);
  }

  void run(int64_t begin, int64_t end);

 private:
  std::byte* buffer(size_t slot) const { return memory_ + plan_.buffer_at[slot]; }
  std::byte* extra(size_t slot) const { return memory_ + plan_.extra_at[slot]; }
  // Returns the operand's own memory if the loops can use it for this group, and otherwise its
  // buffer.
  std::byte* locate(const RowPlan::BufferedOperand& operand) const;
  // Copies the group's part of an operand into its buffer or out of it, if it uses the buffer.
  void transfer(const RowPlan::BufferedOperand& operand, bool reads) const;
  void run_step(const RowStep& step);
  void reduce(RowStep::Kind kind, size_t slot, std::byte* to) const;
  const std::byte* next_prefetch();
  // Runs a step that applies a functor.
  void map(const RowStep& step);
  // Broadcasts a per-row value, so that a loop over elements can read it like any other input.
  void repeat(size_t slot, bool by_row) const;
  int64_t piece_length() const;

  const RowPlan& plan_;
  std::byte* memory_;
  // The state of the current group.
  int64_t first_ = 0;
  int64_t rows_ = 0;
  std::array<std::byte*, kMaxSlots> data_;
  SlotBits is_repeated_ = 0;
  SlotBits to_prefetch_ = 0;
  alignas(kMaxVectorBytes) std::array<std::byte, 8192> on_stack_;
};

Worker::Worker(const RowPlan& plan) : plan_(plan) {
  const bool fits = plan.bytes <= on_stack_.size();
  memory_ = fits ? on_stack_.data() : static_cast<std::byte*>(host_memory::allocate(plan.bytes));
  for_slots(plan.live & ~plan.contiguous, [&](size_t slot) { data_[slot] = buffer(slot); });
  for_slots(plan.numbers, [&](size_t slot) {
    splat(plan.task.inputs[slot].number, plan.task.compute, extra(slot));
  });
}

std::byte* Worker::locate(const RowPlan::BufferedOperand& operand) const {
  const auto& [slot, accessor] = operand;
  const bool is_interleaved = plan_.interleaved && !plan_.is_per_row(slot);
  const int64_t each = is_interleaved ? 1 : plan_.count(slot, 1);
  const StridedAccessor::Run run = accessor.run_at(first_ * each);
  bool is_direct =
      accessor.dtype() == plan_.task.compute && run.stride == 1 && run.length >= rows_ * each;
  if (is_direct && is_interleaved) {
    const StridedAccessor::Run along_row =
        StridedAccessor(*plan_.array(slot), plan_.task.rows->one_row()).run_at(0);
    is_direct = along_row.stride == rows_ && along_row.length == plan_.length;
  }
  return is_direct ? run.data : buffer(slot);
}

void Worker::transfer(const RowPlan::BufferedOperand& operand, bool reads) const {
  const auto& [slot, accessor] = operand;
  std::byte* values = buffer(slot);
  if (data_[slot] != values) return;
  const DType compute = plan_.task.compute;
  if (!plan_.interleaved || plan_.is_per_row(slot)) {
    const int64_t at = plan_.count(slot, first_);
    const int64_t count = plan_.count(slot, rows_);
    return reads ? accessor.read(at, count, values, compute)
                 : accessor.write(at, count, values, compute);
  }
  const Array& array = *plan_.array(slot);
  const StridedAccessor along_row(array, plan_.task.rows->one_row());
  const DType stored = array.dtype();
  const Converter convert = reads ? converter(stored, compute) : converter(compute, stored);
  accessor.for_runs(first_, rows_, [&](const StridedAccessor::Run& starts) {
    std::byte* held = values;
    along_row.for_runs(0, plan_.length, [&](const StridedAccessor::Run& run) {
      std::byte* elements = starts.data + (run.data - array.bytes());
      const bool is_one_piece = starts.length == rows_ && run.stride == rows_ * starts.stride;
      const int64_t step = is_one_piece ? run.length : 1;
      for (int64_t i = 0; i < run.length; i += step) {
        if (reads) {
          convert(elements, starts.stride, held, 1, step * starts.length);
        } else {
          convert(held, 1, elements, starts.stride, step * starts.length);
        }
        elements += run.stride * item_size(stored);
        held += step * rows_ * plan_.size;
      }
    });
    values += starts.length * plan_.size;
  });
}

void Worker::run(int64_t begin, int64_t end) {
  const RowPlan& plan = plan_;
  const int64_t row_bytes = plan.length * plan.size;
  for_slots(plan.summed, [&](size_t slot) { std::memset(extra(slot), 0, plan.group * row_bytes); });
  for (first_ = begin; first_ < end; first_ += plan.group) {
    rows_ = std::min(plan.group, end - first_);
    for_slots(plan.contiguous, [&](size_t slot) {
      data_[slot] = plan.array(slot)->bytes() + plan.count(slot, first_) * plan.size;
    });
    for (const RowPlan::BufferedOperand& input : plan.inputs) {
      if (first_ != begin && has(plan.row_invariant, input.slot)) continue;
      data_[input.slot] = locate(input);
      transfer(input, true);
    }
    for (const RowPlan::BufferedOperand& output : plan.outputs) data_[output.slot] = locate(output);
    is_repeated_ = 0;
    to_prefetch_ = first_ + 2 * rows_ <= plan.task.rows->count() ? plan.prefetched : 0;
    for (const RowStep& step : plan.schedule.steps) {
      if ((step.written & plan.live) != 0) run_step(step);
    }
    for (const RowPlan::BufferedOperand& output : plan.outputs) transfer(output, false);
    for_slots(plan.summed, [&](size_t slot) {
      plan.primitives.add(data_[slot], 1, rows_ * plan.length, extra(slot));
    });
  }
  for_slots(plan.summed, [&](size_t slot) {
    std::byte* const sum = plan.array(slot)->bytes() + begin / plan.task.rows_per_sum * row_bytes;
    std::memcpy(sum, extra(slot), row_bytes);
    plan.primitives.add(extra(slot) + row_bytes, plan.group - 1, plan.length, sum);
  });
}

void Worker::run_step(const RowStep& step) {
  if (step.run != nullptr) return map(step);
  const size_t from = step.reads[0];
  if (has(plan_.numbers, from))
    plan_.primitives.repeat(extra(from), 1, rows_ * plan_.length, data_[from]);
  reduce(step.kind, from, data_[step.writes[0]]);
}

void Worker::reduce(RowStep::Kind kind, size_t slot, std::byte* to) const {
  const auto& by_kind =
      plan_.interleaved ? plan_.primitives.reduce_interleaved : plan_.primitives.reduce;
  by_kind[static_cast<size_t>(kind)](data_[slot], rows_, plan_.length, to);
}

// Returns what the next step should prefetch. Most steps touch only buffers in the cache, and would
// leave the memory bus idle. So each element step prefetches the next group's part of one large
// array.
const std::byte* Worker::next_prefetch() {
  if (to_prefetch_ == 0) return nullptr;
  const size_t slot = std::countr_zero(to_prefetch_);
  to_prefetch_ &= to_prefetch_ - 1;
  return data_[slot] + rows_ * plan_.length * plan_.size;
}

// Interleaved rows are run in pieces of this length. All pieces read the same broadcast copies of
// the per-row values, which therefore stay in the L1 cache.
int64_t Worker::piece_length() const {
  constexpr int64_t kPieceElements = 1024;
  const int64_t lanes = plan_.schedule.lanes;
  return std::min(plan_.length, std::max(lanes, kPieceElements / rows_ & -lanes));
}

void Worker::repeat(size_t slot, bool by_row) const {
  if (plan_.interleaved) {
    plan_.primitives.repeat_interleaved(data_[slot], rows_, piece_length(), extra(slot));
  } else {
    plan_.primitives.repeat(data_[slot], rows_, by_row ? plan_.schedule.lanes : plan_.length,
                            extra(slot));
  }
}

void Worker::map(const RowStep& step) {
  const RowPlan& plan = plan_;
  const bool of_elements = step.kind == RowStep::Kind::Elements;
  const SlotBits of_rows = of_elements ? step.read & plan.repeated & ~plan.numbers : 0;
  const bool by_row = plan.loops_by_row && of_rows != 0;
  int64_t left = of_elements ? rows_ * plan.length : rows_;
  if (left == 0) return;
  const bool by_piece = plan.interleaved && of_rows != 0;
  const int64_t each = by_row ? plan.length : by_piece ? rows_ * piece_length() : left;
  for_slots(of_rows & ~is_repeated_, [&](size_t slot) { repeat(slot, by_row); });
  is_repeated_ |= of_rows;

  LoopOperands operands;
  // The bytes by which each input advances from one row or piece to the next.
  std::array<int64_t, kMaxSources> input_steps;
  const int64_t row_step = by_row ? plan.schedule.lanes * plan.size : 0;
  const int64_t bytes = each * plan.size;
  for (size_t i = 0; i < step.reads.size(); ++i) {
    const size_t slot = step.reads[i];
    const bool is_number = has(plan.numbers, slot);
    const bool of_row = has(of_rows, slot);
    operands.advance[i] = is_number || (of_row && by_row) ? 0 : -1;
    operands.inputs[i] = is_number || of_row ? extra(slot) : data_[slot];
    input_steps[i] = is_number ? 0 : of_row ? row_step : bytes;
  }
  for (size_t i = 0; i < step.writes.size(); ++i) {
    operands.outputs[i] = has(plan.live, step.writes[i]) ? data_[step.writes[i]] : nullptr;
  }
  operands.prefetch = of_elements ? next_prefetch() : nullptr;
  const BlockLoop loop{step.run, plan.schedule.lanes, plan.task.compute};
  while (true) {
    const int64_t count = std::min(each, left);
    if ((count & (loop.lanes - 1)) == 0) {
      loop.run(operands, count);
    } else {
      run_with_tail(loop, operands, step.reads.size(), step.writes.size(), count);
    }
    left -= count;
    if (left == 0) return;
    for (size_t i = 0; i < step.reads.size(); ++i) operands.inputs[i] += input_steps[i];
    for (size_t i = 0; i < step.writes.size(); ++i) {
      if (operands.outputs[i] != nullptr) operands.outputs[i] += bytes;
    }
    if (operands.prefetch != nullptr) operands.prefetch += bytes;
  }
}

[[gnu::noinline]] void run_summing(const RowwiseTask& task, const RowSchedule& schedule) {
  SlotBits used = SlotBits{1} << (task.inputs.size() + task.outputs.size() - 1);
  for (const RowStep& step : schedule.steps) used |= step.written;
  NestBuilder nest(task, std::bit_width(used), schedule.per_row);
  std::vector<StageLoop> loops;
  for (const RowStep& step : schedule.steps) {
    if (step.kind == RowStep::Kind::Skip) continue;
    loops.push_back({step.run});
    if (step.run != nullptr) {
      nest.add_map(step.kind == RowStep::Kind::Rows, step.reads, step.writes);
    } else {
      constexpr std::array kCombines{nest::Combine::Sum, nest::Combine::Max, nest::Combine::Min};
      nest.add_reduction(kCombines[static_cast<size_t>(step.kind)], step.reads[0], step.writes[0]);
    }
  }
  run_nest(nest.task(), nest.schedule(), loops);
}

}  // namespace

void run_rows(const RowwiseTask& task, const RowSchedule& schedule) {
  if (task.sums) return run_summing(task, schedule);
  const RowPlan plan(task, schedule);
  const auto run = [&](int64_t begin, int64_t end) { Worker(plan).run(begin, end); };
  const int64_t count = task.rows->count();
  if (task.summed != 0) return parallel_for(count, task.rows_per_sum, run);
  if (count == plan.group) return run(0, count);
  const int64_t per_task = kTaskElements / 2 / std::max<int64_t>(plan.length, 1);
  parallel_for(count, std::max<int64_t>(per_task / plan.group, 1) * plan.group, run);
}

}  // namespace gs::cpu
