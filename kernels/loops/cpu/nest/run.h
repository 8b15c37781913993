// Runs a loop nest on the CPU. Only a stage's functor is compiled for each op, as one contiguous
// loop. Shared code does the rest: run.cpp goes through the tiles, stage.h cuts a stage into blocks
// that fit the L1 cache, and access.h brings a block's operands into the form that the loop needs.
#pragma once

#include "kernels/loops/cpu/elementwise.h"
#include "kernels/math/nest_schedule.h"
#include "runtime/dispatch/nest.h"

namespace gs::cpu {

// The operands of a loop over several rows, which pays for setting up its constants only once.
struct RowsOperands : LoopOperands {
  int64_t rows;
  // The bytes from one row to the next, for each input and then for each output.
  std::array<int64_t, nest::kMaxReads + nest::kMaxWrites> row_steps;
  // The loop prefetches from these at the pace at which it reads, unless they are null.
  std::array<const std::byte*, 2> ahead;
};

// A stage's compiled loop. Only a `Map` has one.
struct StageLoop {
  decltype(BlockLoop::run) run = nullptr;
  bool takes_rows = false;  // Its operands are `RowsOperands`. Otherwise it runs one row.
};

void run_nest(const NestTask& task, const nest::Schedule& schedule,
              std::span<const StageLoop> loops);

}  // namespace gs::cpu
