// The tables that tell a CUDA kernel how to run one call of a loop nest. The host writes them, in
// nest_run.cpp, from the plan of kernels/loops/nest_plan.h.
//
// In a stage, the threads of a block form a box, whose sides are powers of two. The box moves along
// one of the stage's loops, the run, and then on to the next such line of the tile. At each move a
// thread takes a strip of `kStrip` elements, which lie one side of the box apart. For a tile of 4
// rows by 600 columns, a box of 4 by 64 threads has one line of three moves:
//
//   move   thread 0 takes, of row 0   thread 65 takes, of row 1
//   0      columns 0, 64, 128, 192    columns 1, 65, 129, 193
//   1      256, 320, 384, 448         257, 321, 385, 449
//   2      512, 576                   513, 577
//
// A write that reduces along the run adds up in its thread until the line ends. Then the threads
// that share a target combine their values, and the first of them updates the target. That is the
// same thread each time, so a sum needs no atomics and has a fixed order.
#pragma once

#include "kernels/devices/cuda/fault_record.h"
#include "kernels/math/nest_schedule.h"
#include "runtime/tensor/dtype.h"
#include "runtime/tensor/shape.h"

namespace gs::cuda {

inline constexpr int kStrip = 4;
// The shared memory that a block has for scratch slots. Those that do not fit lie in global memory.
inline constexpr int64_t kSharedScratchBytes = 24 << 10;
// The one loop of a stage that has none. Its size is 1.
inline constexpr uint8_t kNoLoop = kMaxRank;

// The bits of a float, a double or an int64. A float has the lower half.
using Word = uint64_t;

struct NestLoop {
  int64_t size;
  int64_t tile;
  int64_t per_task;
  int64_t parts;
};

// How one of a stage's loops moves through a slot.
struct NestStep {
  int64_t stride;  // In bytes, or for positions and random numbers in elements.
  int64_t shift;
};

// One read or write of a stage.
struct NestAccess {
  enum class Kind : uint8_t { Unused, Number, Position, Random, Array, Shared, Global };

  GS_HOST_DEVICE bool is_scratch() const { return kind >= Kind::Shared; }

  // An array's address, a scratch slot's offset in its block's memory, or the first random counter.
  uint64_t start;
  Word value;  // A number, the random seed, or the identity of a reduction.
  NestStep run;
  int64_t run_size;
  int64_t scratch_size;  // In elements.
  uint32_t first_step;   // It has a step for each of the stage's sides.
  // These two have a bit for each side. Along a side in `by_part` the slot is reduced, and the
  // step's stride leads from one task's copy to the next.
  uint16_t wraps;
  uint16_t by_part;
  uint8_t sharers;  // Threads whose numbers differ only in these bits reduce into one element.
  Kind kind;
  DType dtype;
  bool is_integer;
  nest::Combine combine;  // `Assign`, unless it really reduces.
};

// One side of a stage's box. A thread's place along it is `bits` bits of its number, from `low` on.
struct NestSide {
  GS_HOST_DEVICE int width() const { return 1 << bits; }
  GS_HOST_DEVICE unsigned mask() const { return (width() - 1U) << low; }

  uint8_t loop;
  uint8_t low;
  uint8_t bits;
};

// A stage that is live. A `Copy` has one read and one write here.
struct NestStage {
  std::array<uint64_t, nest::kMaxWrites / 64> wanted;  // A bit for each write that is used.
  uint32_t first_access;                               // The reads, and then the writes.
  uint16_t reads;
  uint16_t writes;
  uint16_t functor;  // For a `Map`, how many come before it in the schedule.
  uint16_t threads;  // Those of the box. Any others only take part in the barriers.
  nest::Stage::Kind kind;
  uint8_t rank;
  std::array<NestSide, kMaxRank> sides;  // The first is the run.
};

// The argument of every nest's kernel.
struct NestArguments {
  int64_t tasks;
  std::byte* scratch;  // Global memory, of which each block has `scratch_bytes`.
  int64_t scratch_bytes;
  FaultSink sink;
  UpdateTicket ticket;
  uint32_t loops;
  uint32_t stages;
  uint32_t accesses;
  // The loops, stages, accesses and steps follow each other. They are in `tables` if they fit,
  // which saves an upload, and this is then null.
  const std::byte* uploaded;
  alignas(8) std::array<std::byte, 6 << 10> tables;
};

}  // namespace gs::cuda
