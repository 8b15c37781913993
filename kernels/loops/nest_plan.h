// The plan of a loop nest, which every device shares: the loops, the tiles, how the tiles are dealt
// to tasks, and where each slot's values lie. kernels/math/nest_schedule.h explains the terms.
//
// A task takes a box of tiles, one after another. If a result is summed along a loop that several
// tasks share, each of them adds into a copy of its own, and `finish` adds the copies up. The order
// of every sum therefore depends on the shapes alone. For out[j] = sum over i of f(i, j), with 2
// parts along i and 3 along j, there are 6 tasks and 2 copies of `out`.
#pragma once

#include <array>
#include <vector>

#include "kernels/math/nest_schedule.h"
#include "runtime/dispatch/nest.h"

namespace gs {

// What suits a device. All sizes count elements.
struct NestLimits {
  int64_t tile;           // The size of a tile, unless the whole axes make it larger.
  int64_t least_run;      // A shorter loop is the innermost only if all are that short.
  int64_t least_cut_run;  // The least that a tile takes of the innermost loop.
  int64_t task;           // The least work for a task.
  int64_t most_tasks;
  int64_t copy_bytes;  // The copies of summed results may always take this much memory.
  int64_t most_terms;  // A float32 sum of more terms, one after another, is kept in float64.
  bool packs = true;   // Whether an input that is read many times may be copied first.
};

class NestPlan {
 public:
  // The last is never used, and so has strides of 0.
  static constexpr size_t kMaxLoops = kMaxRank + 1;
  using PerLoop = std::array<int64_t, kMaxLoops>;

  struct Loop {
    int64_t size;
    int axis;
    int64_t tile;      // A tile's extent.
    int64_t per_task;  // A task's extent, which is a multiple of `tile`.
    int64_t parts;     // The number of tasks along this loop.
  };

  // Where a slot's values lie. Strides are in elements, and are 0 where the slot is broadcast.
  struct Storage {
    // For `Position` and `Random`, the strides give the element's number in place of an address.
    enum class Kind : uint8_t { Unused, Array, Number, Position, Random, Scratch };

    Kind kind = Kind::Unused;
    // The dtype in memory. Any but `value_dtype` is converted as it is read or written. A slot that
    // is reduced into has that dtype too, or else float64.
    DType dtype{};
    DType value_dtype{};  // The compute dtype, or int64.
    // The write really reduces, and must first fill a scratch slot with the identity. A result
    // starts as zeros.
    bool is_reduced = false;
    PerLoop strides{};
    // For `Array`. A task's copy starts `copy_strides[loop] * part` further on, for each loop.
    Array array;
    PerLoop copy_strides{};
    // For `Scratch`, whose strides apply to the position within the tile: where it lies in a task's
    // scratch memory, and how many elements it has there.
    int64_t scratch_offset = 0;
    int64_t scratch_size = 0;
  };

  using Runner = void (*)(const NestTask& task, const nest::Schedule& schedule);

  NestPlan(const NestTask& task, const nest::Schedule& schedule, const NestLimits& limits);

  // Whether a wanted result depends on the stage. If so, none of its reads is `Unused`.
  bool is_live(const nest::Stage& stage) const;
  bool has_loop(const nest::Stage& stage, size_t loop) const {
    return (stage.axes >> loops[loop].axis & 1) != 0;
  }
  // The loop of an axis that is shifted or scanned. Such an axis has exactly one.
  size_t loop_of(int axis) const;
  // A shift's amount. It lies in [0, size) if the shift wraps, and otherwise in [-size, size].
  int64_t amount_of(const nest::Shift& shift) const;
  // Completes the summed results once all tasks have run. `run` must run a schedule that has only
  // `Copy` stages, on the same device.
  void finish(Runner run) const;

  const NestTask& task;
  const nest::Schedule& schedule;
  // There is at least one. The last is the innermost, along which most elements are neighbours.
  SmallVector<Loop, 6> loops;
  std::vector<Storage> slots;
  int64_t tasks = 1;          // The product of the loops' parts. The last loop's varies fastest.
  int64_t scratch_bytes = 0;  // For one task.

 private:
  void find_live();
  void find_strides();
  void empty_idle_loops();
  void merge_loops();
  void choose_innermost(const NestLimits& limits);
  void choose_tiles(const NestLimits& limits);
  void choose_parts(const NestLimits& limits);
  void place_slots(const NestLimits& limits);
  void place_sum(size_t slot, int64_t terms, const NestLimits& limits);
  void pack(Storage& input) const;
  // Applies a permutation of the loops, which may also drop some.
  void keep_loops(const Dims& kept);
  // The shape and strides of a slot's array in the order of `loops`.
  Geometry geometry_of(const Storage& slot) const;

  // A result that is summed into other memory than its own: that memory, and the result.
  std::vector<std::pair<Array, Array>> sums_;
  // For each slot that a live write reduces into, the axes of that write's stage.
  std::vector<uint32_t> reduced_from_;
};

}  // namespace gs
