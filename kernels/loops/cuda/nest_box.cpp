// Tries each loop as the run, with each width, and keeps the box that is estimated to be quickest.
#include "kernels/loops/cuda/nest_box.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace gs::cuda {
namespace {

using Box = SmallVector<NestSide, 6>;

constexpr int kWarpBits = 5;
constexpr int kBlockBits = 8;

// Estimated times, where that of reading one strip is 1.
constexpr double kSideCost = 0.5;  // For each operand and side, at the start of a line.
constexpr double kShuffleCost = 0.25;
constexpr double kBarrierCost = 2;
constexpr double kScanStepCost = 0.05;

int64_t extent_of(const NestPlan& plan, size_t loop) {
  return std::clamp<int64_t>(plan.loops[loop].size, 1, plan.loops[loop].tile);
}

// The bits of a side that spans the tile.
int bits_to_span(const NestPlan& plan, size_t loop) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(extent_of(plan, loop) - 1)));
}

// The other loops get the threads that the run leaves, from the innermost on.
Box box_with(const NestPlan& plan, const Dims& loops, int64_t run, int run_bits) {
  Box box{NestSide{}};
  int left = kBlockBits - run_bits;
  int low = 0;
  for (const int64_t loop : loops) {
    const int bits = loop == run ? run_bits : std::min(left, bits_to_span(plan, loop));
    (loop == run ? box[0] : box.emplace_back()) = {
        static_cast<uint8_t>(loop), static_cast<uint8_t>(low), static_cast<uint8_t>(bits)};
    left -= loop == run ? 0 : bits;
    low += bits;
  }
  return box;
}

// The time that the threads which share an element of the slot take to combine one value each.
double cost_to_combine(const NestPlan::Storage& slot, const Box& box) {
  unsigned sharers = 0;
  for (const NestSide& side : box) sharers |= slot.strides[side.loop] == 0 ? side.mask() : 0;
  return kShuffleCost * std::popcount(sharers) + (sharers >> kWarpBits != 0 ? kBarrierCost : 0);
}

double cost_of(const NestPlan& plan, const nest::Stage& stage, const Box& box) {
  const auto moves = [&](const NestSide& side, int64_t elements) {
    const int64_t moves = (extent_of(plan, side.loop) + elements - 1) / elements;
    return static_cast<double>(moves);
  };
  auto per_strip = static_cast<double>(stage.reads.size() + stage.writes.size());
  double per_line = per_strip * kSideCost * static_cast<double>(box.size());
  if (stage.scan_axis != 0) per_strip += 2 * kBarrierCost + kScanStepCost * kStrip * box[0].width();
  for (const nest::Write& write : stage.writes) {
    const NestPlan::Storage& slot = plan.slots[write.slot];
    if (!slot.is_reduced) continue;
    if (slot.strides[box[0].loop] == 0) {
      per_line += 1 + cost_to_combine(slot, box);
    } else {
      per_strip += 1 + kStrip * cost_to_combine(slot, box);
    }
  }
  double cost = per_line + per_strip * moves(box[0], int64_t{kStrip} * box[0].width());
  for (size_t i = 1; i < box.size(); ++i) cost *= moves(box[i], box[i].width());
  return cost;
}

}  // namespace

Box choose_box(const NestPlan& plan, const nest::Stage& stage) {
  Dims loops;  // The innermost comes first.
  for (size_t i = plan.loops.size(); i-- > 0;) {
    if (plan.has_loop(stage, i)) loops.push_back(static_cast<int64_t>(i));
  }
  Box best{NestSide{kNoLoop, 0, 0}};
  double least = std::numeric_limits<double>::infinity();
  for (const int64_t run : loops) {
    if (stage.scan_axis != 0 && plan.loops[run].axis != stage.scan_axis) continue;
    // A warp lies along the innermost loop, as far as that goes, so that its accesses coalesce.
    const int coalesced = std::min(kWarpBits, bits_to_span(plan, loops[0]));
    const bool is_innermost = run == loops[0];
    const int most = std::min(bits_to_span(plan, run), kBlockBits - (is_innermost ? 0 : coalesced));
    for (int bits = is_innermost ? coalesced : 0; bits <= most; ++bits) {
      const Box box = box_with(plan, loops, run, bits);
      if (const double cost = cost_of(plan, stage, box); cost < least) {
        best = box;
        least = cost;
      }
    }
  }
  return best;
}

}  // namespace gs::cuda
