// The plan of a rowwise task on the CPU: which slots it needs, where their values lie, and how many
// rows it takes at a time.
#pragma once

#include <bit>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/cpu/rowwise.h"

namespace gs::cpu {

// A set of slots, with one bit for each.
using SlotBits = uint64_t;

constexpr bool has(SlotBits slots, size_t slot) { return (slots >> slot & 1) != 0; }

void for_slots(SlotBits slots, const auto& visit) {
  for (; slots != 0; slots &= slots - 1) visit(static_cast<size_t>(std::countr_zero(slots)));
}

// The decisions that hold for a whole task. All threads share one plan.
struct RowPlan {
  RowPlan(const RowwiseTask& task, const RowSchedule& schedule);

  bool is_per_row(size_t slot) const { return has(per_row, slot); }
  // Returns the number of values that a slot holds for this many rows.
  int64_t count(size_t slot, int64_t rows) const { return is_per_row(slot) ? rows : rows * length; }
  // Returns the array of an input or a result, or null for any other slot and for a number.
  const Array* array(size_t slot) const;

  // An input or result whose strides or dtype may force it through a buffer.
  struct BufferedOperand {
    BufferedOperand(size_t slot, const Array& array, const Dims& shape)
        : slot(slot), accessor(array, shape) {}

    size_t slot;
    StridedAccessor accessor;  // With interleaved rows, it addresses the first element of each row.
  };

  const RowwiseTask& task;
  const RowSchedule& schedule;
  const RowPrimitives& primitives;
  int64_t size;    // The bytes in one value of the compute dtype.
  int64_t length;  // The elements in a row.
  int64_t group;   // The number of rows that are taken at a time.
  // This is set if neighbours in memory belong to different rows, as in a softmax over axis 0. A
  // buffer then holds the first element of each row of a group, then the second of each, and so on.
  bool interleaved = false;
  bool loops_by_row = false;  // Long rows get one call of a loop each. Short ones share a call.

  SlotBits live = 0;           // The slots that a wanted result depends on.
  SlotBits per_row;            // The schedule's, and the inputs that are constant along a row.
  SlotBits numbers = 0;        // Inputs that are numbers and not arrays.
  SlotBits contiguous = 0;     // Arrays that the loops work on directly, with no buffer.
  SlotBits row_invariant = 0;  // Inputs that are the same in every row.
  SlotBits repeated = 0;       // Per-row values that are broadcast for an element step.
  SlotBits summed;             // Results that are summed over rows: see RowwiseTask.
  SlotBits prefetched = 0;     // Contiguous arrays that are too large to be in the cache.
  SmallVector<BufferedOperand, 4> inputs;
  SmallVector<BufferedOperand, 4> outputs;

  // Offsets into a worker's memory, which has `bytes` bytes. `buffer_at` locates a slot's values.
  // `extra_at` locates the splatted vector of a number, the broadcast copies of a per-row value, or
  // the running sums of a `summed` result.
  std::array<size_t, kMaxSlots> buffer_at;
  std::array<size_t, kMaxSlots> extra_at;
  size_t bytes = 0;

 private:
  void find_per_row();
  void find_live();
  // Returns how many rows start at consecutive addresses.
  int64_t count_neighbours() const;
  void add_array(size_t slot, const Array& array);
  void assign_buffers();
};

}  // namespace gs::cpu
