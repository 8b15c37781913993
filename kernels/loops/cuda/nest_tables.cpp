#include "kernels/loops/cuda/nest_tables.h"

#include <algorithm>
#include <bit>

#include "kernels/devices/cuda/device.h"
#include "kernels/loops/cuda/nest_box.h"
#include "kernels/math/combine.h"

namespace gs::cuda {
namespace {

using Held = NestPlan::Storage::Kind;

static_assert(kNoLoop == NestPlan::kMaxLoops - 1, "it must have the plan's strides of 0");

template <class T>
Word word_of(T value) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(value);
}

Word number_as(const Scalar& number, DType dtype) {
  return visit_compute(dtype, [&]<class T>(T) {
    const bool is_float = number.kind() == Kind::Float;
    return word_of(is_float ? convert<T>(number.real()) : convert<T>(number.integer()));
  });
}

Word identity_of(nest::Combine combine, DType dtype) {
  if (combine == nest::Combine::Sum) return 0;
  return visit_compute(dtype, [&]<class T>(T) {
    return word_of(combine == nest::Combine::Max ? Max::kIdentity<T> : Min::kIdentity<T>);
  });
}

}  // namespace

NestTables::NestTables(const NestPlan& plan) : plan_(plan), homes_(plan.slots.size()) {
  for (const NestPlan::Loop& loop : plan.loops) {
    loops_.push_back({loop.size, loop.tile, loop.per_task, loop.parts});
  }
  place_scratch();
  uint16_t functor = 0;
  for (const nest::Stage& stage : plan.schedule.stages) {
    if (stage.kind != nest::Stage::Kind::Copy) {
      add_stage(stage, functor);
      if (stage.kind == nest::Stage::Kind::Map) ++functor;
      continue;
    }
    for (size_t i = 0; i < stage.reads.size(); ++i) {
      add_stage({stage.kind, stage.axes, stage.reads.subspan(i, 1), stage.writes.subspan(i, 1)}, 0);
    }
  }
}

// The smallest slots get the shared memory, since they are read most often for their size.
void NestTables::place_scratch() {
  constexpr int64_t kSharedAlignment = sizeof(Word);
  constexpr int64_t kGlobalAlignment = 128;
  std::vector<std::pair<int64_t, size_t>> by_size;
  for (size_t slot = 0; slot < plan_.slots.size(); ++slot) {
    const NestPlan::Storage& each = plan_.slots[slot];
    if (each.kind != Held::Scratch) continue;
    by_size.emplace_back(each.scratch_size * item_size(each.dtype), slot);
  }
  std::sort(by_size.begin(), by_size.end());
  int64_t shared_bytes = 0;
  for (const auto& [bytes, slot] : by_size) {
    if (shared_bytes + bytes <= kSharedScratchBytes) {
      homes_[slot] = {NestAccess::Kind::Shared, shared_bytes};
      shared_bytes += (bytes + kSharedAlignment - 1) & -kSharedAlignment;
    } else {
      homes_[slot] = {NestAccess::Kind::Global, scratch_bytes_};
      scratch_bytes_ += (bytes + kGlobalAlignment - 1) & -kGlobalAlignment;
    }
  }
}

void NestTables::add_stage(const nest::Stage& stage, uint16_t functor) {
  if (!plan_.is_live(stage)) return;
  NestStage added{.first_access = static_cast<uint32_t>(accesses_.size()),
                  .reads = static_cast<uint16_t>(stage.reads.size()),
                  .writes = static_cast<uint16_t>(stage.writes.size()),
                  .functor = functor,
                  .threads = 1,
                  .kind = stage.kind};
  for (const NestSide& side : choose_box(plan_, stage)) {
    added.sides[added.rank++] = side;
    added.threads <<= side.bits;
  }
  for (const nest::Read& read : stage.reads) add_read(added, read);
  for (size_t i = 0; i < stage.writes.size(); ++i) {
    add_write(added, stage.writes[i]);
    added.wanted[i / 64] |= uint64_t{accesses_.back().kind != NestAccess::Kind::Unused} << i % 64;
  }
  threads_ = std::max<int>(threads_, added.threads);
  stages_.push_back(added);
}

NestAccess& NestTables::add_access(const NestStage& stage, size_t slot) {
  const NestPlan::Storage& held = plan_.slots[slot];
  NestAccess access{.first_step = static_cast<uint32_t>(steps_.size()),
                    .dtype = held.dtype,
                    .is_integer = held.value_dtype == DType::Int64};
  switch (held.kind) {
    case Held::Unused: break;
    case Held::Position: access.kind = NestAccess::Kind::Position; break;
    case Held::Number:
      access.kind = NestAccess::Kind::Number;
      access.value = number_as(plan_.task.inputs[slot].number, held.value_dtype);
      break;
    case Held::Random:
      access.kind = NestAccess::Kind::Random;
      access.start = plan_.task.inputs[slot].start.position;
      access.value = plan_.task.inputs[slot].start.seed;
      break;
    case Held::Array:
      if (const Place place = held.array.place(); place != plan_.task.place) {
        fail_mixed_places(plan_.task.place, place);
      }
      access.kind = NestAccess::Kind::Array;
      access.start = reinterpret_cast<uintptr_t>(held.array.bytes());
      break;
    case Held::Scratch:
      access.kind = homes_[slot].first;
      access.start = homes_[slot].second;
      access.scratch_size = held.scratch_size;
      break;
  }
  const int64_t unit = access.kind >= NestAccess::Kind::Array ? item_size(held.dtype) : 1;
  for (size_t i = 0; i < stage.rank; ++i) {
    steps_.push_back({held.strides[stage.sides[i].loop] * unit, 0});
  }
  access.run = steps_[access.first_step];
  return accesses_.emplace_back(access);
}

void NestTables::add_read(const NestStage& stage, const nest::Read& read) {
  NestAccess& access = add_access(stage, read.slot);
  for (const nest::Shift& shift : read.shifts) {
    if (shift.axis == 0) break;
    const size_t loop = plan_.loop_of(shift.axis);
    for (size_t i = 0; i < stage.rank; ++i) {
      if (stage.sides[i].loop != loop) continue;
      (i == 0 ? access.run : steps_[access.first_step + i]).shift = plan_.amount_of(shift);
      access.wraps |= unsigned{shift.wraps} << i;
      if (i == 0) access.run_size = plan_.loops[loop].size;
    }
  }
}

void NestTables::add_write(const NestStage& stage, const nest::Write& write) {
  NestAccess& access = add_access(stage, write.slot);
  const NestPlan::Storage& held = plan_.slots[write.slot];
  if (!held.is_reduced) return;
  access.combine = write.combine;
  access.value = identity_of(write.combine, held.dtype);
  for (size_t i = 0; i < stage.rank; ++i) {
    const NestSide& side = stage.sides[i];
    if (held.strides[side.loop] != 0) continue;
    access.sharers |= side.mask();
    access.by_part |= 1U << i;
    steps_[access.first_step + i].stride = held.copy_strides[side.loop] * item_size(held.dtype);
  }
}

Array NestTables::pass_in(NestArguments& args) const {
  args.loops = static_cast<uint32_t>(loops_.size());
  args.stages = static_cast<uint32_t>(stages_.size());
  args.accesses = static_cast<uint32_t>(accesses_.size());
  std::vector<std::byte> bytes;
  for (const auto table : {std::as_bytes(std::span(loops_)), std::as_bytes(std::span(stages_)),
                           std::as_bytes(std::span(accesses_)), std::as_bytes(std::span(steps_))}) {
    bytes.insert(bytes.end(), table.begin(), table.end());
  }
  if (bytes.size() <= args.tables.size()) {
    std::copy(bytes.begin(), bytes.end(), args.tables.begin());
    return {};
  }
  Array uploaded({std::ssize(bytes)}, DType::UInt8, plan_.task.place);
  Device::use(plan_.task.place).uploader().upload(bytes.data(), uploaded.bytes(), bytes.size());
  args.uploaded = uploaded.bytes();
  return uploaded;
}

}  // namespace gs::cuda
