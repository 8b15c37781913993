#include "kernels/loops/cpu/nest/run.h"

#include <algorithm>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/loops/cpu/nest/stage.h"
#include "kernels/math/long_sums.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu {
namespace {

constexpr NestLimits kLimits{
    .tile = 16384,
    .least_run = 16,
    .least_cut_run = 256,
    .task = 2 * kTaskElements,
    .most_tasks = 64,
    .copy_bytes = 512 << 10,
    .most_terms = kMostFloat32Terms,
};

constexpr uint32_t kFirstTile = UINT32_MAX;
// In bytes: an array that is worth prefetching, and the part of it that the cache has room for.
constexpr int64_t kLeastPrefetched = 256 << 10;
constexpr int64_t kMostPrefetched = 128 << 10;

// Moves to the task's next tile. Returns a bit for each loop along which it moved, or 0 at the end.
uint32_t advance(const NestPlan& plan, Tile& tile) {
  uint32_t moved = 0;
  for (size_t i = plan.loops.size(); i-- > 0;) {
    const NestPlan::Loop& loop = plan.loops[i];
    const int64_t first = tile.part[i] * loop.per_task;
    const int64_t before = tile.begin[i];
    const bool is_last = tile.end[i] >= std::min(loop.size, first + loop.per_task);
    tile.begin[i] = is_last ? first : tile.end[i];
    tile.end[i] = std::min(loop.size, tile.begin[i] + loop.tile);
    if (tile.begin[i] != before) moved |= 1U << i;
    if (!is_last) return moved;
  }
  return 0;
}

// Lists the parts of large arrays that `next` has, `tile` lacks, and that lie in one piece.
void plan_prefetches(const NestPlan& plan, const Tile& tile, const Tile& next) {
  for (const NestPlan::Storage& slot : plan.slots) {
    if (slot.kind != NestPlan::Storage::Kind::Array || slot.is_reduced) continue;
    const int64_t size = item_size(slot.dtype);
    if (slot.array.numel() * size < kLeastPrefetched) continue;
    int64_t offset = 0;
    int64_t span = 1;
    int64_t count = 1;
    bool is_new = false;
    for (size_t i = 0; i < plan.loops.size(); ++i) {
      if (slot.strides[i] == 0) continue;
      offset += next.begin[i] * slot.strides[i];
      span += (next.end[i] - next.begin[i] - 1) * slot.strides[i];
      count *= next.end[i] - next.begin[i];
      is_new |= next.begin[i] != tile.begin[i];
    }
    if (is_new && span == count && count * size <= kMostPrefetched) {
      tile.prefetcher->add(slot.array.bytes() + offset * size, count * size);
    }
  }
}

void run_task(const NestPlan& plan, std::span<const NestStage> stages, int64_t index) {
  int64_t buffer_bytes = 0;
  for (const NestStage& stage : stages) buffer_bytes = std::max(buffer_bytes, stage.buffer_bytes());
  const Scratch<std::byte> memory(plan.scratch_bytes + buffer_bytes);
  Prefetcher prefetcher;
  Tile tile{memory.data(), memory.data() + plan.scratch_bytes, &prefetcher};
  tile.end[Tile::kNoLoop] = 1;
  for (size_t i = plan.loops.size(); i-- > 0;) {
    const NestPlan::Loop& loop = plan.loops[i];
    tile.part[i] = index % loop.parts;
    index /= loop.parts;
    tile.begin[i] = tile.part[i] * loop.per_task;
    tile.end[i] = std::min(loop.size, tile.begin[i] + loop.tile);
  }
  const uint32_t every_loop = (1U << plan.loops.size()) - 1;
  const size_t passes = std::count_if(stages.begin(), stages.end(), [&](const NestStage& stage) {
    return stage.prefetches() && stage.loop_bits() == every_loop;
  });
  for (uint32_t moved = kFirstTile; moved != 0;) {
    Tile next = tile;
    const uint32_t will_move = advance(plan, next);
    prefetcher.restart(passes);
    if (will_move != 0 && passes > 0) plan_prefetches(plan, tile, next);
    // A stage that has none of the loops that moved would only write the same scratch values again.
    for (const NestStage& stage : stages) {
      if (moved == kFirstTile || (stage.loop_bits() & moved) != 0) stage.run(tile);
    }
    tile = next;
    moved = will_move;
  }
}

}  // namespace

void run_nest(const NestTask& task, const nest::Schedule& schedule,
              std::span<const StageLoop> loops) {
  const NestPlan plan(task, schedule, kLimits);
  std::vector<NestStage> stages;
  stages.reserve(schedule.stages.size());
  for (size_t i = 0; i < schedule.stages.size(); ++i) {
    const nest::Stage& stage = schedule.stages[i];
    const bool is_map = stage.kind == nest::Stage::Kind::Map;
    if (plan.is_live(stage)) stages.emplace_back(plan, stage, is_map ? loops[i] : StageLoop());
  }
  parallel_tasks(plan.tasks, [&](int64_t index) { run_task(plan, stages, index); });
  plan.finish([](const NestTask& sum, const nest::Schedule& copy) { run_nest(sum, copy, {}); });
}

}  // namespace gs::cpu
