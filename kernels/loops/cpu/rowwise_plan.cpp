// Plans a rowwise task on the CPU.
#include "kernels/loops/cpu/rowwise_plan.h"

#include <algorithm>

namespace gs::cpu {
namespace {

// The size of one slot's values for a group of rows.
constexpr int64_t kGroupBytes = 8192;
// Rows of this length get a call of the loop each. Shorter ones are run as one long sequence, with
// their per-row values broadcast, which keeps the vectors full.
constexpr int64_t kOwnLoopLength = 256;
// Rows are interleaved if this many start at consecutive addresses. A group then has at least twice
// as many.
constexpr int64_t kLeastInterleaved = 16;
// Fewer such rows are interleaved too, as a group of their own, if they have this many elements.
constexpr int64_t kLeastGroup = 512;
// Arrays of this many bytes are prefetched.
constexpr int64_t kLeastPrefetched = 256 << 10;

constinit const Kernel<GetRowPrimitives> row_primitives(kRowPrimitivesKey);

}  // namespace

RowPlan::RowPlan(const RowwiseTask& task, const RowSchedule& schedule)
    : task(task),
      schedule(schedule),
      primitives(*row_primitives.on({})(task.compute)),
      size(item_size(task.compute)),
      length(task.rows->length()),
      group(task.rows->count()),
      per_row(schedule.per_row),
      summed(SlotBits{task.summed} << task.inputs.size()) {
  if (length >= kOwnLoopLength) find_per_row();
  find_live();
  const int64_t neighbours = count_neighbours();
  const bool are_few = neighbours < kLeastInterleaved;
  interleaved = !are_few || (neighbours > 1 && neighbours * length >= kLeastGroup);
  loops_by_row = length >= kOwnLoopLength && !interleaved;
  if (interleaved && are_few) {
    group = neighbours;
  } else if (group * std::max<int64_t>(length, 1) * size > kGroupBytes) {
    int64_t fitting = kGroupBytes / size / std::max<int64_t>(length, 1);
    if (fitting > schedule.lanes) fitting &= -schedule.lanes;
    group = std::min(group, std::max<int64_t>(fitting, interleaved ? 2 * kLeastInterleaved : 1));
  }
  for_slots(live & ~summed, [&](size_t slot) {
    if (const Array* const given = array(slot)) return add_array(slot, *given);
    if (slot < task.inputs.size()) numbers |= SlotBits{1} << slot;
  });
  assign_buffers();
}

const Array* RowPlan::array(size_t slot) const {
  if (slot < task.inputs.size()) return task.inputs[slot].array;
  const size_t output = slot - task.inputs.size();
  return output < task.outputs.size() ? task.outputs[output] : nullptr;
}

void RowPlan::find_per_row() {
  SlotBits reduced = 0;
  for (const RowStep& step : schedule.steps) reduced |= step.run == nullptr ? step.read : 0;
  for (size_t slot = 0; slot < task.inputs.size(); ++slot) {
    const Array* const given = array(slot);
    if (given != nullptr && !has(reduced, slot) && !task.rows->varies_along_row(given->shape())) {
      per_row |= SlotBits{1} << slot;
    }
  }
}

// Finds the slots that the wanted results depend on, by going through the steps backwards.
void RowPlan::find_live() {
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (task.outputs[i] != nullptr) live |= SlotBits{1} << (task.inputs.size() + i);
  }
  for (size_t i = schedule.steps.size(); i-- > 0;) {
    const RowStep& step = schedule.steps[i];
    if ((step.written & live) == 0) continue;
    live |= step.read;
    if (step.kind == RowStep::Kind::Elements) repeated |= step.read & per_row;
  }
}

int64_t RowPlan::count_neighbours() const {
  const RowShape& rows = *task.rows;
  if (summed != 0 || length < 2 || rows.count() < 2) return 1;
  // The last array that has the full shape decides. That is a result, if any result has that shape.
  const Array* whole = nullptr;
  for_slots(live & ~per_row, [&](size_t slot) {
    const Array* const given = array(slot);
    if (given != nullptr && given->numel() == rows.count() * length) whole = given;
  });
  if (whole == nullptr || whole->is_contiguous()) return 1;
  const StridedAccessor::Run neighbours = StridedAccessor(*whole, rows.per_row()).run_at(0);
  return neighbours.stride == 1 ? neighbours.length : 1;
}

void RowPlan::add_array(size_t slot, const Array& array) {
  const RowShape& rows = *task.rows;
  if (count(slot, 1) == 0) return;
  const bool by_starts = is_per_row(slot) || interleaved;
  if (array.dtype() == task.compute && array.is_contiguous() &&
      array.numel() == count(slot, rows.count()) && (is_per_row(slot) || !interleaved)) {
    contiguous |= SlotBits{1} << slot;
    if (!is_per_row(slot) && array.numel() * size >= kLeastPrefetched)
      prefetched |= SlotBits{1} << slot;
    return;
  }
  const bool is_input = slot < task.inputs.size();
  (is_input ? inputs : outputs)
      .emplace_back(slot, array, by_starts ? rows.per_row() : rows.whole());
  if (!is_input || interleaved) return;
  Dims distinct = array.shape();
  for (size_t axis = 0; axis < distinct.size(); ++axis) {
    if (array.strides()[axis] == 0) distinct[axis] = 1;
  }
  if (!rows.varies_by_row(distinct)) row_invariant |= SlotBits{1} << slot;
}

void RowPlan::assign_buffers() {
  // Each buffer has a spare vector, for writes past its end. That also keeps the buffers from
  // mapping to the same cache sets.
  const auto take = [&](int64_t values) {
    return std::exchange(bytes,
                         bytes + ((values * size + 2 * kMaxVectorBytes - 1) & -kMaxVectorBytes));
  };
  for_slots(live & ~contiguous, [&](size_t slot) { buffer_at[slot] = take(count(slot, group)); });
  for_slots(numbers, [&](size_t slot) { extra_at[slot] = take(0); });
  for_slots((repeated | summed) & ~numbers, [&](size_t slot) {
    extra_at[slot] = take(group * (loops_by_row && has(repeated, slot) ? schedule.lanes : length));
  });
}

}  // namespace gs::cpu
