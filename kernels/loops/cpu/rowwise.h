// Runs a rowwise task through loops that know only contiguous data of their compute type. It takes
// a few rows at a time, so that every step after the first finds its data in the cache.
#pragma once

#include "kernels/loops/cpu/elementwise.h"
#include "runtime/dispatch/rowwise.h"

namespace gs::cpu {

// The generator refuses a formula that needs more.
inline constexpr size_t kMaxSlots = 64;

// One step of a pass, as kernels/math/passes.h describes them.
struct RowStep {
  enum class Kind : uint8_t { Sum, Max, Min, Rows, Elements, Skip };

  Kind kind;
  std::span<const uint8_t> reads;
  std::span<const uint8_t> writes;
  // The same, with a bit for each slot.
  uint64_t read = 0;
  uint64_t written = 0;
  void (*run)(const Streams& streams, int64_t count) = nullptr;  // For Rows and Elements.
};

struct RowProgram {
  std::span<const RowStep> steps;
  uint64_t per_row;  // A bit for each slot that holds one value for a row.
  int64_t lanes;
};

void run_rows(const RowwiseTask& task, const RowProgram& program);

// Supplied by the instruction set's module, for a compute dtype.
struct RowMovers {
  using Move = void (*)(const std::byte* from, int64_t rows, int64_t length, std::byte* to);

  std::array<Move, 3> reduce;  // By RowStep::Kind.
  // Fills each row with one value. It may write a vector past the end.
  Move repeat;
  // Adds every row to the one at `to`.
  Move add;
  // For rows that lie side by side: the first element of each, then the second of each.
  std::array<Move, 3> reduce_abreast;
  Move repeat_abreast;
};
using RowMoversKernel = const RowMovers*(DType compute);
inline constexpr const char* kRowMoversKey = "cpu::row_movers";

}  // namespace gs::cpu
