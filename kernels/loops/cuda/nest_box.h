// Chooses the box of threads for a stage of a loop nest. nest_program.h explains the terms.
#pragma once

#include "kernels/loops/cuda/nest_program.h"
#include "kernels/loops/nest_plan.h"

namespace gs::cuda {

// Returns a side for each of the stage's loops, with the run first.
SmallVector<NestSide, 6> choose_box(const NestPlan& plan, const nest::Stage& stage);

}  // namespace gs::cuda
