// What holds for a whole rowwise task on the CPU: which slots are used, and where their values lie.
#pragma once

#include <bit>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/cpu/rowwise.h"

namespace gs::cpu {

// A set of slots.
using SlotBits = uint64_t;

constexpr bool has(SlotBits slots, size_t slot) { return (slots >> slot & 1) != 0; }

void for_slots(SlotBits slots, const auto& visit) {
  for (; slots != 0; slots &= slots - 1) visit(static_cast<size_t>(std::countr_zero(slots)));
}

struct RowPlan {
  RowPlan(const RowwiseTask& task, const RowProgram& program);

  bool is_per_row(size_t slot) const { return has(per_row, slot); }
  // The values that a slot holds for this many rows.
  int64_t count(size_t slot, int64_t rows) const { return is_per_row(slot) ? rows : rows * length; }
  // Null for a slot that is no input or result, and for a number.
  const Array* array(size_t slot) const;

  // An array that may have to go through a buffer.
  struct Place {
    Place(size_t slot, const Array& array, const Dims& shape) : slot(slot), walk(array, shape) {}

    size_t slot;
    Walk walk;  // Side by side, it goes over the first elements of the rows.
  };

  const RowwiseTask& task;
  const RowProgram& program;
  const RowMovers& move;
  int64_t size;  // Of a value.
  int64_t length;
  int64_t group;  // The rows that are taken at a time.
  // Where neighbours in memory belong to different rows, a buffer holds the first element of each
  // row of a group, then the second of each, and so on.
  bool side_by_side = false;
  bool loops_by_row = false;

  SlotBits live = 0;  // Those that a wanted result depends on.
  SlotBits per_row;   // The program's, and the inputs that do not vary along a row.
  SlotBits numbers = 0;
  SlotBits plain = 0;       // Arrays that the loops work on directly.
  SlotBits unchanging = 0;  // Inputs that are the same in every row.
  SlotBits repeated = 0;    // Values of a row that its elements read.
  SlotBits summed;
  SlotBits totalled;
  SlotBits fetched = 0;  // Plain arrays that are too large to be in the cache.
  SmallVector<Place, 4> inputs;
  SmallVector<Place, 4> outputs;

  // In a worker's memory: each slot's values; and a number's vector, the repetitions of a row's
  // value, or the sums so far.
  std::array<size_t, kMaxSlots> buffer_at;
  std::array<size_t, kMaxSlots> extra_at;
  size_t bytes = 0;

 private:
  void find_per_row();
  void find_live();
  // How many rows start next to each other in memory.
  int64_t count_neighbours() const;
  void add_array(size_t slot, const Array& array);
  void lay_out();
};

}  // namespace gs::cpu
