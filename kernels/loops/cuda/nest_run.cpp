#include "kernels/loops/cuda/nest_run.h"

#include <algorithm>

#include "kernels/loops/cuda/nest_tables.h"
#include "kernels/loops/nest_builder.h"
#include "kernels/math/long_sums.h"

namespace gs::cuda {
namespace {

constexpr int kLeastThreads = 32;  // A shuffle needs a whole warp.
// About as many blocks as a large GPU runs at once. The number is fixed, and not the device's own,
// so that only the shapes decide the order of a sum.
constexpr int64_t kResidentBlocks = 512;
// One float32 slot of this size fits the shared memory, beside some that have a value for each row.
constexpr int64_t kLargestTile = kSharedScratchBytes / 4 - 256;

// Both the tiles and the memory for partial sums grow with the work, up to a bound. Small tiles
// spread a small call over many blocks, and large ones have fewer barriers for each element.
NestLimits limits_for(const NestTask& task) {
  const int64_t work = numel_of(task.loops->sizes);
  return {
      .tile = std::clamp<int64_t>(work / (2 * kResidentBlocks), 1024, kLargestTile),
      .least_run = 8,
      .least_cut_run = 32,
      .task = 2048,
      .most_tasks = 4 * kResidentBlocks,
      .copy_bytes = std::clamp<int64_t>(work / 2, 64 << 10, 256 << 20),
      .most_terms = kMostFloat32Terms,
      .packs = false,
  };
}

// A block that needs global scratch memory takes several tasks in turn. All of that memory together
// is no more than the operands have, or 2 MiB, unless a single block needs more.
int64_t blocks_for(const NestPlan& plan, int64_t scratch_bytes) {
  if (scratch_bytes == 0) return plan.tasks;
  int64_t budget = 0;
  for (const NestPlan::Storage& slot : plan.slots) {
    // The array of a summed result may be the tasks' copies of it, which are extra memory too.
    if (slot.array.defined() && !slot.is_reduced) {
      budget += slot.array.numel() * item_size(slot.dtype);
    }
  }
  const int64_t affordable = std::max<int64_t>(budget, 2 << 20) / scratch_bytes;
  return std::min(plan.tasks, std::clamp<int64_t>(affordable, 1, kResidentBlocks));
}

void launch_plan(const NestPlan& plan, const NestKernels& kernels) {
  const NestTables tables(plan);
  if (tables.threads() == 0) return;
  const int64_t blocks = blocks_for(plan, tables.scratch_bytes());
  NestArguments args{.tasks = plan.tasks, .scratch_bytes = tables.scratch_bytes()};
  Array scratch;
  if (args.scratch_bytes > 0) {
    scratch = Array({blocks, args.scratch_bytes}, DType::UInt8, plan.task.place);
    args.scratch = scratch.bytes();
  }
  const Array uploaded = tables.pass_in(args);
  Device& device = Device::use(plan.task.place);
  args.sink = device.fault_sink(plan.task.op);
  // An update is elementwise, so this launch makes all of its writes.
  if (plan.task.is_update)
    args.ticket = device.issue_ticket(plan.task.outputs.back().storage().data());
  kernels.launch(device, blocks, std::max(tables.threads(), kLeastThreads),
                 plan.task.compute == DType::Float64 ? kernels.for_float64 : kernels.for_float32,
                 args);
}

}  // namespace

void run_nest(const NestTask& task, const nest::Schedule& schedule, const NestKernels& kernels) {
  const NestPlan plan(task, schedule, limits_for(task));
  launch_plan(plan, kernels);
  plan.finish([](const NestTask& sum, const nest::Schedule& copy) {
    run_nest(sum, copy, copying_kernels());
  });
}

void run_nest(const ElementwiseTask& task, const NestKernels& kernels) {
  const NestBuilder nest(task);
  run_nest(nest.task(), nest.schedule(), kernels);
}

}  // namespace gs::cuda
