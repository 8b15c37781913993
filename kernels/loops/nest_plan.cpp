#include "kernels/loops/nest_plan.h"

#include <algorithm>
#include <numeric>

#include "runtime/tensor/copy.h"

namespace gs {
namespace {

using Held = NestPlan::Storage::Kind;

// Scratch slots start at multiples of this many bytes, and have as many to spare at their ends.
constexpr int64_t kScratchAlignment = 128;
// A tile cuts the innermost loop at a multiple of this, which is one of every vector's length.
constexpr int64_t kRunMultiple = 16;
// How many times larger than a tile a scratch slot may grow, for the sake of long runs.
constexpr int64_t kMostTiles = 16;
// An input that the loops read this many times over is first copied into the form that suits them.
constexpr int64_t kLeastReuse = 8;

int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The axes that a stage addresses by position.
uint32_t addressed_axes(const nest::Stage& stage) {
  uint32_t axes = 1U << stage.scan_axis;
  for (const nest::Read& read : stage.reads) {
    for (const nest::Shift& shift : read.shifts) axes |= 1U << shift.axis;
  }
  return axes & ~1U;
}

}  // namespace

NestPlan::NestPlan(const NestTask& task, const nest::Schedule& schedule, const NestLimits& limits)
    : task(task),
      schedule(schedule),
      slots(schedule.slots.size()),
      reduced_from_(schedule.slots.size()) {
  find_live();
  find_strides();
  empty_idle_loops();
  merge_loops();
  choose_innermost(limits);
  choose_tiles(limits);
  choose_parts(limits);
  place_slots(limits);
}

bool NestPlan::is_live(const nest::Stage& stage) const {
  return std::any_of(stage.writes.begin(), stage.writes.end(), [&](const nest::Write& write) {
    return slots[write.slot].kind != Held::Unused;
  });
}

size_t NestPlan::loop_of(int axis) const {
  const auto has_axis = [&](const Loop& loop) { return loop.axis == axis; };
  return std::find_if(loops.begin(), loops.end(), has_axis) - loops.begin();
}

int64_t NestPlan::amount_of(const nest::Shift& shift) const {
  const int64_t size = std::max<int64_t>(loops[loop_of(shift.axis)].size, 1);
  const int64_t amount = task.inputs[shift.amount].number.integer();
  return shift.wraps ? (amount % size + size) % size : std::clamp(amount, -size, size);
}

void NestPlan::find_live() {
  const size_t inputs = task.inputs.size();
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    slots[slot].dtype = slots[slot].value_dtype =
        schedule.slots[slot].is_integer ? DType::Int64 : task.compute;
  }
  const auto hold = [&](size_t slot, const Array& array) {
    slots[slot].kind = Held::Array;
    slots[slot].array = array;
    slots[slot].dtype = array.dtype();
  };
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (task.outputs[i].defined()) hold(inputs + i, task.outputs[i]);
  }
  for (size_t i = schedule.stages.size(); i-- > 0;) {
    const nest::Stage& stage = schedule.stages[i];
    if (!is_live(stage)) continue;
    for (const nest::Write& write : stage.writes) {
      if (write.combine != nest::Combine::Assign) reduced_from_[write.slot] = stage.axes;
    }
    for (const nest::Read& read : stage.reads) {
      Held& kind = slots[read.slot].kind;
      kind = Held::Scratch;
      if (read.slot >= inputs) continue;
      switch (task.inputs[read.slot].kind) {
        case NestSource::Kind::Array: hold(read.slot, task.inputs[read.slot].array); break;
        case NestSource::Kind::Number: kind = Held::Number; break;
        case NestSource::Kind::Position: kind = Held::Position; break;
        case NestSource::Kind::Random: kind = Held::Random; break;
      }
    }
  }
}

void NestPlan::find_strides() {
  const LoopShape& given = *task.loops;
  const size_t rank = given.sizes.size();
  for (size_t i = 0; i < rank; ++i) {
    loops.push_back({given.sizes[i], static_cast<int>(given.axis_of[i])});
  }
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    Storage& each = slots[slot];
    if (each.kind != Held::Array && each.kind != Held::Position && each.kind != Held::Random)
      continue;
    const Geometry geometry = each.kind == Held::Array
                                  ? each.array.geometry()
                                  : Geometry::contiguous(given.along(task.inputs[slot].axes));
    const size_t lead = rank - geometry.shape.size();
    for (size_t i = 0; i < geometry.shape.size(); ++i) {
      // The stride of an empty array may be 0, which would make it seem broadcast.
      const int64_t size = geometry.shape[i];
      each.strides[lead + i] = size > 1 ? geometry.strides[i] : 1 - size;
    }
  }
}

// For a tensor of shape [0, 2^40], going through the tiles of the second axis would never end.
void NestPlan::empty_idle_loops() {
  uint32_t empty_axes = 0;
  for (const Loop& loop : loops) empty_axes |= loop.size == 0 ? 1U << loop.axis : 0;
  if (empty_axes == 0) return;
  std::vector<bool> is_needed(slots.size());
  PerLoop in_results{};
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    if (!task.outputs[i].defined() || task.outputs[i].numel() == 0) continue;
    const size_t slot = task.inputs.size() + i;
    is_needed[slot] = true;
    for (size_t j = 0; j < loops.size(); ++j) in_results[j] |= slots[slot].strides[j];
  }
  uint32_t busy_axes = 0;
  for (size_t i = schedule.stages.size(); i-- > 0;) {
    const nest::Stage& stage = schedule.stages[i];
    const auto is_used = [&](const nest::Write& write) { return bool{is_needed[write.slot]}; };
    if ((stage.axes & empty_axes) != 0 || std::ranges::none_of(stage.writes, is_used)) continue;
    busy_axes |= stage.axes;
    for (const nest::Read& read : stage.reads) is_needed[read.slot] = true;
  }
  for (size_t i = 0; i < loops.size(); ++i) {
    const bool is_idle = (busy_axes >> loops[i].axis & 1) == 0 && in_results[i] == 0;
    if (is_idle && loops[i].size > 1) loops[i].size = 0;
  }
}

void NestPlan::keep_loops(const Dims& kept) {
  const auto before = loops;
  loops.clear();
  for (const int64_t loop : kept) loops.push_back(before[loop]);
  for (Storage& slot : slots) {
    const PerLoop strides = std::exchange(slot.strides, {});
    for (size_t i = 0; i < kept.size(); ++i) slot.strides[i] = strides[kept[i]];
  }
}

void NestPlan::merge_loops() {
  uint32_t addressed = 0;
  for (const nest::Stage& stage : schedule.stages) addressed |= addressed_axes(stage);
  Dims kept;
  for (size_t inner = 0; inner < loops.size(); ++inner) {
    if (loops[inner].size == 1 && (addressed >> loops[inner].axis & 1) == 0) continue;
    const auto continues = [&](const Storage& slot) {
      return slot.strides[kept.back()] == slot.strides[inner] * loops[inner].size;
    };
    if (!kept.empty() && loops[kept.back()].axis == loops[inner].axis && loops[inner].size > 0 &&
        std::all_of(slots.begin(), slots.end(), continues)) {
      loops[inner].size *= loops[kept.back()].size;
      kept.pop_back();
    }
    kept.push_back(static_cast<int64_t>(inner));
  }
  keep_loops(kept);
  // The row of a 0-d tensor has no loop yet.
  if ((addressed & 2) != 0 && loop_of(1) == loops.size()) loops.push_back({1, 1});
  if (loops.empty()) loops.push_back({1, 0});
}

// Each array votes, by its size, for the loop along which its elements lie closest together.
void NestPlan::choose_innermost(const NestLimits& limits) {
  int64_t least = 0;
  for (const Loop& loop : loops) least = std::max(least, std::min(loop.size, limits.least_run));
  PerLoop votes{};
  for (const Storage& slot : slots) {
    if (slot.kind != Held::Array) continue;
    size_t closest = loops.size();
    for (size_t i = 0; i < loops.size(); ++i) {
      if (loops[i].size < least || slot.strides[i] == 0) continue;
      if (closest == loops.size() || std::abs(slot.strides[i]) <= std::abs(slot.strides[closest])) {
        closest = i;
      }
    }
    if (closest < loops.size()) votes[closest] += slot.array.numel();
  }
  size_t best = 0;
  for (size_t i = 0; i < loops.size(); ++i) {
    if (loops[i].size >= least && (loops[best].size < least || votes[i] >= votes[best])) best = i;
  }
  Dims order(loops.size(), 0);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + best, order.begin() + best + 1, order.end());
  keep_loops(order);
}

void NestPlan::choose_tiles(const NestLimits& limits) {
  const auto is_whole = [&](const Loop& loop) { return (schedule.whole >> loop.axis & 1) != 0; };
  int64_t volume = 1;
  for (Loop& loop : loops) {
    loop.tile = std::max<int64_t>(loop.size, 1);
    if (is_whole(loop)) volume *= loop.tile;
  }
  // Long runs are quick, but must not make a scratch slot much larger than a tile.
  const auto least_run = [&](const Loop& innermost) {
    int64_t run = limits.least_cut_run;
    for (size_t slot = 0; slot < slots.size(); ++slot) {
      const uint32_t axes = schedule.slots[slot].axes;
      if (slots[slot].kind != Held::Scratch || (axes >> innermost.axis & 1) == 0) continue;
      const int64_t others = numel_of(task.loops->along(axes & schedule.whole));
      run = std::min(run, kMostTiles * limits.tile / std::max<int64_t>(others, 1));
    }
    return std::max(run, limits.least_run);
  };
  for (size_t i = loops.size(); i-- > 0;) {
    Loop& loop = loops[i];
    if (is_whole(loop)) continue;
    const bool is_innermost = i + 1 == loops.size();
    const int64_t most = std::max(limits.tile / volume, is_innermost ? least_run(loop) : 1);
    if (most < loop.tile) {
      loop.tile = divide_up(loop.size, divide_up(loop.size, most));
      if (is_innermost) loop.tile = divide_up(loop.tile, kRunMultiple) * kRunMultiple;
    }
    volume *= loop.tile;
  }
}

// The loops along which nothing is summed are shared out first, since that takes no copies.
void NestPlan::choose_parts(const NestLimits& limits) {
  int64_t work = 1;
  for (Loop& loop : loops) {
    loop.parts = 1;
    loop.per_task = divide_up(std::max<int64_t>(loop.size, 1), loop.tile) * loop.tile;
    work *= loop.size;
  }
  int64_t budget = 0;
  std::vector<int64_t> copies(slots.size());  // The bytes of all copies of each summed result.
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot].kind != Held::Array) continue;
    const int64_t bytes = slots[slot].array.numel() * item_size(task.compute);
    budget += bytes / 16;
    if (reduced_from_[slot] != 0) copies[slot] = bytes;
  }
  budget = std::max(budget, limits.copy_bytes);
  const int64_t wanted = std::clamp<int64_t>(work / limits.task, 1, limits.most_tasks);
  for (const bool takes_copies : {false, true}) {
    for (size_t i = 0; i < loops.size() && tasks < wanted; ++i) {
      Loop& loop = loops[i];
      int64_t bytes = 0;
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        if (slots[slot].strides[i] == 0) bytes += copies[slot];
      }
      if ((bytes != 0) != takes_copies) continue;
      const int64_t tiles = loop.per_task / loop.tile;
      const int64_t affordable = bytes == 0 ? tiles : std::max<int64_t>(budget / bytes, 1);
      const int64_t parts = std::min({tiles, divide_up(wanted, tasks), affordable});
      loop.per_task = divide_up(tiles, parts) * loop.tile;
      loop.parts = divide_up(loop.size, loop.per_task);
      tasks *= loop.parts;
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        if (slots[slot].strides[i] == 0) copies[slot] *= loop.parts;
      }
    }
  }
}

Geometry NestPlan::geometry_of(const Storage& slot) const {
  Geometry geometry{.offset = slot.array.geometry().offset};
  for (size_t i = 0; i < loops.size(); ++i) {
    geometry.shape.push_back(slot.strides[i] == 0 ? 1 : loops[i].size);
    geometry.strides.push_back(slot.strides[i]);
  }
  return geometry;
}

void NestPlan::pack(Storage& input) const {
  input.array = clone(Array(input.array, geometry_of(input)), input.value_dtype);
  input.dtype = input.value_dtype;
  for (size_t i = 0; i < loops.size(); ++i) {
    if (input.strides[i] != 0) input.strides[i] = input.array.strides()[i];
  }
}

void NestPlan::place_sum(size_t slot, int64_t terms, const NestLimits& limits) {
  Storage& result = slots[slot];
  int64_t copies = 1;
  for (size_t i = 0; i < loops.size(); ++i) copies *= result.strides[i] == 0 ? loops[i].parts : 1;
  const bool is_long = result.value_dtype == DType::Float32 && terms > limits.most_terms;
  const DType dtype = is_long ? DType::Float64 : result.value_dtype;
  const int64_t run_stride = result.strides[loops.size() - 1];
  if (copies > 1 || result.dtype != dtype || (run_stride != 0 && run_stride != 1)) {
    Geometry geometry = geometry_of(result);
    Array sums({copies, numel_of(geometry.shape)}, dtype, task.place);
    sums_.emplace_back(sums, Array(result.array, geometry));
    int64_t stride = 1;
    for (size_t i = loops.size(); i-- > 0;) {
      if (result.strides[i] != 0) result.strides[i] = std::max<int64_t>(stride, 1);
      stride *= geometry.shape[i];
    }
    for (size_t i = loops.size(); i-- > 0;) {
      if (result.strides[i] != 0) continue;
      result.copy_strides[i] = stride;
      stride *= loops[i].parts;
    }
    result.array = std::move(sums);
    result.dtype = dtype;
  }
  fill_array(result.array, 0);
}

void NestPlan::place_slots(const NestLimits& limits) {
  const size_t innermost = loops.size() - 1;
  int64_t work = 1;
  for (const Loop& loop : loops) work *= loop.size;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    Storage& each = slots[slot];
    if (each.kind == Held::Scratch) {
      each.scratch_size = 1;
      for (size_t i = loops.size(); i-- > 0;) {
        if ((schedule.slots[slot].axes >> loops[i].axis & 1) == 0) continue;
        each.strides[i] = each.scratch_size;
        each.scratch_size *= loops[i].tile;
        // Long runs start on cache lines. Short ones stay dense, to be taken as one sequence.
        if (i == innermost && each.scratch_size > 2 * kRunMultiple) {
          each.scratch_size = divide_up(each.scratch_size, kRunMultiple) * kRunMultiple;
        }
      }
    }
    int64_t terms = 1;
    for (size_t i = 0; i < loops.size() && each.kind != Held::Unused; ++i) {
      const Loop& loop = loops[i];
      if ((reduced_from_[slot] >> loop.axis & 1) == 0 || each.strides[i] != 0) continue;
      each.is_reduced |= loop.size != 1;
      // A device sums a run of the innermost loop as a tree, before it adds that to the slot.
      const int64_t extent = std::min(loop.per_task, loop.size);
      terms *= i == innermost ? divide_up(extent, limits.least_cut_run) : extent;
    }
    if (each.kind == Held::Scratch) {
      if (each.dtype == DType::Float32 && terms > limits.most_terms) each.dtype = DType::Float64;
      each.scratch_offset = scratch_bytes;
      const int64_t bytes = each.scratch_size * item_size(each.dtype);
      scratch_bytes += (divide_up(bytes, kScratchAlignment) + 1) * kScratchAlignment;
    } else if (each.is_reduced) {
      place_sum(slot, terms, limits);
    } else if (each.kind == Held::Array && slot < task.inputs.size() && work >= limits.tile &&
               each.array.numel() <= work / kLeastReuse && !task.in_place && limits.packs) {
      const int64_t stride = each.strides[innermost];
      if (stride != 0 && (stride != 1 || each.dtype != each.value_dtype)) pack(each);
    }
  }
}

void NestPlan::finish(Runner run) const {
  static constexpr std::array<nest::Read, 1> kReads{{{0}}};
  static constexpr std::array<nest::Write, 1> kWrites{{{1, nest::Combine::Sum}}};
  static constexpr std::array<nest::Stage, 1> kStages{
      {{nest::Stage::Kind::Copy, 3, kReads, kWrites}}};
  for (auto [sums, result] : sums_) {
    if (sums.shape()[0] > 1) {
      const bool is_integer = sums.dtype() == DType::Int64;
      const std::array<nest::Slot, 2> both{{{0, is_integer}, {0, is_integer}}};
      const LoopShape shape{sums.shape(), {1, 0}};
      const NestSource copies(sums);
      sums = Array({sums.shape()[1]}, sums.dtype(), task.place);
      const DType compute = is_integer ? task.compute : sums.dtype();
      run({compute, task.place, &shape, {&copies, 1}, {&sums, 1}, task.op}, {both, kStages, 2});
    }
    copy_array(Array(sums, Geometry::contiguous(result.shape())), result);
  }
}

}  // namespace gs
