// Runs a loop nest on the CPU. Only a stage's functor is compiled for each op, as one contiguous
// loop. Shared code does the rest: run.cpp goes through the tiles, stage.h cuts a stage into blocks
// that fit the L1 cache, and access.h brings a block's operands into the form that the loop needs.
#pragma once

#include "kernels/loops/cpu/elementwise.h"
#include "kernels/math/nest_schedule.h"
#include "runtime/dispatch/nest.h"

namespace gs::cpu {

using StageLoop = decltype(BlockLoop::run);

// `loops` has the compiled loop of each `Map` stage, and null for any other.
void run_nest(const NestTask& task, const nest::Schedule& schedule, std::span<const StageLoop> loops);

}  // namespace gs::cpu
