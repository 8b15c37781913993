// Runs a rowwise task on the CPU, through loops that handle only contiguous data of their compute
// type. It takes a small group of rows through every step before it starts the next group, so that
// each step after the first finds its data in the cache.
//
// rowwise_simd.h turns a generated schedule into a table of steps, rowwise_plan.h decides where the
// values of each slot lie, and rowwise.cpp runs the steps.
#pragma once

#include "kernels/loops/cpu/elementwise.h"
#include "runtime/dispatch/rowwise.h"

namespace gs::cpu {

// The generator refuses a formula that needs more slots.
inline constexpr size_t kMaxSlots = 64;

// One step of a sweep. kernels/math/row_schedule.h explains sweeps and slots.
struct RowStep {
  // The first three are reductions. `Rows` maps per-row values, and `Elements` maps per-element
  // ones.
  enum class Kind : uint8_t { Sum, Max, Min, Rows, Elements, Skip };

  Kind kind;
  std::span<const uint8_t> reads;
  std::span<const uint8_t> writes;
  // The same two lists of slots, as bit sets.
  uint64_t read = 0;
  uint64_t written = 0;
  void (*run)(const LoopOperands& operands,
              int64_t count) = nullptr;  // Only Rows and Elements have it.
};

// A kernel's steps, in order.
struct RowSchedule {
  std::span<const RowStep> steps;
  uint64_t per_row;  // A bit for each slot that holds one value for a row.
  int64_t lanes;
};

// Runs a whole task, on the thread pool if it is large.
void run_rows(const RowwiseTask& task, const RowSchedule& schedule);

// The SIMD steps that all rowwise kernels share, for one compute dtype. The instruction set's
// module supplies them.
struct RowPrimitives {
  using Function = void (*)(const std::byte* from, int64_t rows, int64_t length, std::byte* to);

  std::array<Function, 3> reduce;  // Reduces each row to one value. The index is a RowStep::Kind.
  // Fills row i with value i of `from`. It may write up to one vector past the end.
  Function repeat;
  // Adds every row to the single row at `to`.
  Function add;
  // The same for interleaved rows, which are stored as the first element of each row, then the
  // second of each, and so on.
  std::array<Function, 3> reduce_interleaved;
  Function repeat_interleaved;
};
using GetRowPrimitives = const RowPrimitives*(DType compute);
inline constexpr const char* kRowPrimitivesKey = "cpu::row_primitives";

}  // namespace gs::cpu
