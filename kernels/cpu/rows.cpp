#include "kernels/cpu/rows.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/cpu/walk.h"
#include "runtime/core/allocator.h"
#include "runtime/core/thread_pool.h"

// The buffers here are not cleared: that would cost more than a small op.
namespace gs::cpu {
namespace {

constexpr int64_t kGroupBytes = 8192;
// Shorter rows run as one stream, which keeps the vectors full, with each row's values repeated.
constexpr int64_t kOwnLoopLength = 256;

constinit const Kernel<RowMoversKernel> row_movers(kRowMoversKey);

constexpr uint64_t bit(size_t slot) { return uint64_t{1} << slot; }

uint64_t bits(std::span<const uint8_t> slots) {
  uint64_t all = 0;
  for (const uint8_t slot : slots) all |= bit(slot);
  return all;
}

void for_bits(uint64_t slots, const auto& visit) {
  for (; slots != 0; slots &= slots - 1) visit(static_cast<size_t>(std::countr_zero(slots)));
}

// What holds for a whole task. The masks have a bit for each slot.
struct Plan {
  Plan(const RowwiseTask& task, const RowProgram& program);

  bool is_per_row(size_t slot) const { return (program.per_row & bit(slot)) != 0; }
  // The values that a slot holds for this many rows.
  int64_t count(size_t slot, int64_t rows) const { return is_per_row(slot) ? rows : rows * length; }

  struct Place {
    size_t slot;
    Walk walk;
  };

  const RowwiseTask& task;
  const RowProgram& program;
  const RowMovers& move;
  int64_t size;  // Of a value.
  int64_t length;
  int64_t group;  // The rows that are taken at a time.
  bool loops_by_row;
  uint64_t live = 0;  // Those that a wanted result depends on.
  uint64_t numbers = 0;
  uint64_t plain = 0;       // Arrays that the loops work on directly.
  uint64_t unchanging = 0;  // Inputs that are the same in every row.
  uint64_t repeated = 0;    // Values of a row that its elements read.
  uint64_t summed;
  SmallVector<Place, kMaxSources> inputs;
  SmallVector<Place, kMaxSources> outputs;

 private:
  void find_live();
  void add_array(size_t slot, const Array& array);
};

Plan::Plan(const RowwiseTask& task, const RowProgram& program)
    : task(task),
      program(program),
      move(*row_movers.on({})(task.compute)),
      size(item_size(task.compute)),
      length(task.rows->length()),
      group(kGroupBytes / size / std::max<int64_t>(length, 1)),
      loops_by_row(length >= kOwnLoopLength),
      summed(uint64_t{task.summed} << task.inputs.size()) {
  if (group > program.lanes) group &= -program.lanes;
  group = std::clamp<int64_t>(group, 1, task.rows->count());
  find_live();
  for_bits(live & ~summed, [&](size_t slot) {
    if (slot < task.inputs.size()) {
      const Array* const array = task.inputs[slot].array;
      if (array != nullptr) return add_array(slot, *array);
      numbers |= bit(slot);
    } else if (slot < task.inputs.size() + task.outputs.size()) {
      add_array(slot, *task.outputs[slot - task.inputs.size()]);
    }
  });
}

void Plan::find_live() {
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (task.outputs[i] != nullptr) live |= bit(task.inputs.size() + i);
  }
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    if ((bits(step->writes) & live) == 0) continue;
    live |= bits(step->reads);
    if (step->kind == RowStep::Kind::Elements) repeated |= bits(step->reads) & program.per_row;
  }
}

void Plan::add_array(size_t slot, const Array& array) {
  const RowShape& rows = *task.rows;
  if (count(slot, 1) == 0) return;
  const bool is_input = slot < task.inputs.size();
  const Walk walk = is_per_row(slot) ? Walk(array, rows.per_row()) : Walk(array, rows.whole());
  (is_input ? inputs : outputs).push_back({slot, walk});
  if (array.dtype() == task.compute && array.is_contiguous() &&
      array.numel() == count(slot, rows.count())) {
    plain |= bit(slot);
  } else if (is_input) {
    Dims distinct = array.shape();
    for (size_t axis = 0; axis < distinct.size(); ++axis) {
      if (array.strides()[axis] == 0) distinct[axis] = 1;
    }
    if (!rows.varies_by_row(distinct)) unchanging |= bit(slot);
  }
}

// Takes some rows through every step, a group at a time.
class Worker {
 public:
  explicit Worker(const Plan& plan);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { host_memory::release(memory_, bytes_); }

  void run(int64_t begin, int64_t end);

 private:
  // Gives each buffer its place from `first`, and the bytes that all of them take.
  size_t lay_out(std::byte* first);
  std::byte* locate(const Plan::Place& place, int64_t first, int64_t rows) const;
  void run_step(const RowStep& step, int64_t rows);
  void map(const RowStep& step, int64_t rows);

  const Plan& plan_;
  std::array<std::byte*, kMaxSlots> buffers_;
  // For a row's value, its repetitions. For a summed result, the sums so far.
  std::array<std::byte*, kMaxSlots> extras_;
  std::array<std::byte*, kMaxSlots> data_;  // Where the slot's values are for the present group.
  uint64_t is_repeated_ = 0;
  size_t bytes_;
  std::byte* memory_;
};

Worker::Worker(const Plan& plan)
    : plan_(plan),
      bytes_(lay_out(nullptr)),
      memory_(static_cast<std::byte*>(host_memory::allocate(bytes_))) {
  lay_out(memory_);
  for_bits(plan.numbers, [&](size_t slot) {
    splat(plan.task.inputs[slot].number, plan.task.compute, extras_[slot]);
  });
}

size_t Worker::lay_out(std::byte* first) {
  const Plan& plan = plan_;
  size_t used = kMaxVectorBytes;
  // The spare vector also keeps the buffers from falling on the same sets of the cache.
  const auto take = [&](int64_t count) {
    const size_t at = used;
    used += (count * plan.size + 2 * kMaxVectorBytes - 1) & -kMaxVectorBytes;
    return first != nullptr ? first + at : nullptr;
  };
  for_bits(plan.live, [&](size_t slot) {
    const bool is_plain = (plan.plain & bit(slot)) != 0;
    data_[slot] = buffers_[slot] = is_plain ? nullptr : take(plan.count(slot, plan.group));
    if ((plan.numbers & bit(slot)) != 0) {
      extras_[slot] = take(0);
    } else if ((plan.repeated & bit(slot)) != 0) {
      extras_[slot] = take(plan.group * (plan.loops_by_row ? plan.program.lanes : plan.length));
    } else if ((plan.summed & bit(slot)) != 0) {
      extras_[slot] = take(plan.group * plan.length);
    }
  });
  return used;
}

std::byte* Worker::locate(const Plan::Place& place, int64_t first, int64_t rows) const {
  const Walk::Run run = place.walk.run_at(plan_.count(place.slot, first));
  const bool is_direct = place.walk.dtype() == plan_.task.compute && run.stride == 1 &&
                         run.length >= plan_.count(place.slot, rows);
  return is_direct ? run.data : buffers_[place.slot];
}

void Worker::run(int64_t begin, int64_t end) {
  const Plan& plan = plan_;
  const DType compute = plan.task.compute;
  const int64_t row_bytes = plan.length * plan.size;
  for_bits(plan.summed,
           [&](size_t slot) { std::memset(extras_[slot], 0, plan.group * row_bytes); });
  for (int64_t first = begin; first < end; first += plan.group) {
    const int64_t rows = std::min(plan.group, end - first);
    for (const Plan::Place& input : plan.inputs) {
      const size_t slot = input.slot;
      if (first != begin && (plan.unchanging & bit(slot)) != 0) continue;
      data_[slot] = locate(input, first, rows);
      if (data_[slot] != buffers_[slot]) continue;
      input.walk.read(plan.count(slot, first), plan.count(slot, rows), data_[slot], compute);
    }
    for (const Plan::Place& output : plan.outputs) data_[output.slot] = locate(output, first, rows);
    is_repeated_ = 0;
    for (const RowStep& step : plan.program.steps) run_step(step, rows);
    for (const auto& [slot, walk] : plan.outputs) {
      if (data_[slot] != buffers_[slot]) continue;
      walk.write(plan.count(slot, first), plan.count(slot, rows), data_[slot], compute);
    }
    for_bits(plan.summed, [&](size_t slot) {
      plan.move.add(data_[slot], 1, rows * plan.length, extras_[slot]);
    });
  }
  for_bits(plan.summed, [&](size_t slot) {
    const Array& sums = *plan.task.outputs[slot - plan.task.inputs.size()];
    std::byte* const sum = sums.bytes() + begin / plan.task.rows_per_sum * row_bytes;
    std::memcpy(sum, extras_[slot], row_bytes);
    plan.move.add(extras_[slot] + row_bytes, plan.group - 1, plan.length, sum);
  });
}

void Worker::run_step(const RowStep& step, int64_t rows) {
  if ((bits(step.writes) & plan_.live) == 0) return;
  if (step.run != nullptr) return map(step, rows);
  const size_t from = step.reads[0];
  if ((plan_.numbers & bit(from)) != 0) {
    plan_.move.repeat(extras_[from], 1, rows * plan_.length, data_[from]);
  }
  plan_.move.reduce[static_cast<size_t>(step.kind)](data_[from], rows, plan_.length,
                                                    data_[step.writes[0]]);
}

void Worker::map(const RowStep& step, int64_t rows) {
  const Plan& plan = plan_;
  const bool of_elements = step.kind == RowStep::Kind::Elements;
  const uint64_t of_rows = of_elements ? bits(step.reads) & plan.repeated & ~plan.numbers : 0;
  const bool by_row = plan.loops_by_row && of_rows != 0;
  const int64_t count = !of_elements ? rows : by_row ? plan.length : rows * plan.length;
  if (count == 0) return;
  for_bits(of_rows & ~is_repeated_, [&](size_t slot) {
    plan.move.repeat(data_[slot], rows, by_row ? plan.program.lanes : plan.length, extras_[slot]);
  });
  is_repeated_ |= of_rows;

  for (int64_t row = 0; row < (by_row ? rows : 1); ++row) {
    Streams streams;
    const int64_t offset = row * plan.length * plan.size;
    for (size_t i = 0; i < step.reads.size(); ++i) {
      const size_t slot = step.reads[i];
      const bool is_number = (plan.numbers & bit(slot)) != 0;
      const bool of_row = (of_rows & bit(slot)) != 0;
      streams.advance[i] = is_number || (of_row && by_row) ? 0 : -1;
      streams.inputs[i] = is_number ? extras_[slot]
                          : of_row  ? extras_[slot] + row * plan.program.lanes * plan.size
                                    : data_[slot] + offset;
    }
    for (size_t i = 0; i < step.writes.size(); ++i) {
      const size_t slot = step.writes[i];
      streams.outputs[i] = (plan.live & bit(slot)) != 0 ? data_[slot] + offset : nullptr;
    }
    run_streams({step.run, plan.program.lanes}, streams, step.reads.size(), step.writes.size(),
                count, plan.task.compute);
  }
}

}  // namespace

void run_rows(const RowwiseTask& task, const RowProgram& program) {
  const Plan plan(task, program);
  const int64_t per_task = kTaskElements / 2 / std::max<int64_t>(plan.length, 1);
  const int64_t grain = task.summed != 0 ? task.rows_per_sum
                                         : std::max<int64_t>(per_task / plan.group, 1) * plan.group;
  parallel_for(task.rows->count(), grain,
               [&](int64_t begin, int64_t end) { Worker(plan).run(begin, end); });
}

}  // namespace gs::cpu
