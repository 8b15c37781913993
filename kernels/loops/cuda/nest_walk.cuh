// Takes a block through its tiles, and a thread through its strips of a stage. nest_program.h
// explains the terms. Nothing here depends on the op.
#pragma once

#include "kernels/loops/cuda/nest_access.cuh"

namespace gs::cuda {

// What the threads of a block share: where the tables are, and the tile that they are at. It lies
// in shared memory, and only thread 0 changes it.
struct NestBlock {
  using PerLoop = std::array<int64_t, kNoLoop + 1>;

  // All threads must call these two, and `has_tile` then tells whether there is work.
  __device__ void start(const NestArguments& args, std::byte* shared) {
    if (threadIdx.x == 0) {
      const std::byte* const tables = args.uploaded != nullptr ? args.uploaded : args.tables.data();
      loops = reinterpret_cast<const NestLoop*>(tables);
      stages = reinterpret_cast<const NestStage*>(loops + args.loops);
      accesses = reinterpret_cast<const NestAccess*>(stages + args.stages);
      steps = reinterpret_cast<const NestStep*>(accesses + args.accesses);
      shared_scratch = reinterpret_cast<int64_t>(shared);
      global_scratch = reinterpret_cast<int64_t>(args.scratch) + blockIdx.x * args.scratch_bytes;
      part[kNoLoop] = begin[kNoLoop] = 0;
      extent[kNoLoop] = 1;
      // The gate may close while the kernel runs, so one thread reads it for all.
      has_tile = may_write(args.ticket);
      enter_task(args.loops, blockIdx.x);
    }
    __syncthreads();
  }
  __device__ void advance(const NestArguments& args) {
    if (threadIdx.x == 0 && !next_tile_of_task(args.loops)) {
      has_tile = task + gridDim.x < args.tasks;
      enter_task(args.loops, task + gridDim.x);
    }
    __syncthreads();
  }

  __device__ int64_t address_of(const NestAccess& access) const {
    const auto start = static_cast<int64_t>(access.start);
    if (access.kind == NestAccess::Kind::Shared) return shared_scratch + start;
    if (access.kind == NestAccess::Kind::Global) return global_scratch + start;
    return access.kind == NestAccess::Kind::Array ? start : 0;
  }

  const NestLoop* loops;
  const NestStage* stages;
  const NestAccess* accesses;
  const NestStep* steps;
  int64_t shared_scratch;
  int64_t global_scratch;
  int64_t task;
  bool has_tile;
  PerLoop part;
  PerLoop begin;
  PerLoop extent;

 private:
  __device__ void move_to(uint32_t i, int64_t position) {
    begin[i] = position;
    extent[i] = math::minimum(loops[i].tile, loops[i].size - position);
  }

  __device__ void enter_task(uint32_t rank, int64_t number) {
    task = number;
    auto rest = static_cast<uint32_t>(number);
    GS_UNROLL(1)
    for (uint32_t i = rank; i-- > 0;) {
      const auto parts = static_cast<uint32_t>(loops[i].parts);
      part[i] = rest % parts;
      rest /= parts;
      move_to(i, part[i] * loops[i].per_task);
    }
  }

  __device__ bool next_tile_of_task(uint32_t rank) {
    GS_UNROLL(1)
    for (uint32_t i = rank; i-- > 0;) {
      const int64_t first = part[i] * loops[i].per_task;
      const int64_t next = begin[i] + loops[i].tile;
      const bool is_inside = next < math::minimum(loops[i].size, first + loops[i].per_task);
      move_to(i, is_inside ? next : first);
      if (is_inside) return true;
    }
    return false;
  }
};

__device__ inline NestBlock& nest_block() {
  __shared__ NestBlock block;
  return block;
}

// One thread's way through a stage. All threads of the block make the same moves, so the caller's
// loop may have barriers.
template <class T>
class StageWalk {
 public:
  // What the thread knows of a read or a write, on the current line.
  struct Operand {
    int64_t line;
    Word pending;
  };

  // `operands` has room for the stage's reads and writes.
  __device__ StageWalk(const NestStage& stage, Operand* operands)
      : stage_(stage), accesses_(nest_block().accesses + stage.first_access), operands_(operands) {}

  // Moves to the next strip, or returns false at the end of the tile.
  __device__ __noinline__ bool next() {
    if (++move_ >= moves_) {
      if (!(moves_ == 0 ? enter_tile() : next_line())) return false;
      enter_line();
    }
    const NestSide run = stage_.sides[0];
    const int64_t first = origin() + place_along(run);
    const int64_t left = (nest_block().extent[run.loop] - first + run.width() - 1) >> run.bits;
    span_ = {nest_block().begin[run.loop] + first, run.width(),
             is_in_tile_ ? static_cast<int>(math::minimum<int64_t>(left, kStrip)) : 0};
    return true;
  }

  // The number of elements in the strip. A thread outside the tile has none, and must not read.
  __device__ int count() const { return span_.count; }
  __device__ bool starts_line() const { return move_ == 0; }
  // Where the box is along the run, within the tile.
  __device__ int64_t origin() const {
    const bool is_reversed = stage_.kind == nest::Stage::Kind::ReversedScan;
    return (is_reversed ? moves_ - 1 - move_ : move_) * kStrip << stage_.sides[0].bits;
  }
  __device__ static int place_along(NestSide side) {
    return static_cast<int>(threadIdx.x >> side.low) & (side.width() - 1);
  }

  // Operands are numbered with the reads first.
  __device__ Strip read(size_t i) const {
    return read_strip<T>(accesses_[i], operands_[i].line, span_);
  }
  // All threads must call it.
  __device__ void write(size_t i, const Strip& strip) const {
    const NestAccess& access = accesses_[i];
    if (access.combine == nest::Combine::Assign) {
      assign_strip<T>(access, operands_[i].line, span_, strip);
    } else {
      reduce_strip<T>(access, operands_[i].line, span_, strip, operands_[i].pending,
                      move_ + 1 == moves_);
    }
  }

 private:
  __device__ bool enter_tile() {
    start_reductions();
    const NestBlock& block = nest_block();
    GS_UNROLL(1)
    for (int k = 0; k < stage_.rank; ++k) {
      if (block.extent[stage_.sides[k].loop] == 0) return false;
      at_[k] = k == 0 ? 0 : place_along(stage_.sides[k]);
    }
    const NestSide run = stage_.sides[0];
    moves_ = ((block.extent[run.loop] - 1) >> run.bits) / kStrip + 1;
    return true;
  }

  // Fills each scratch slot that the stage reduces into with its identity.
  __device__ void start_reductions() const {
    bool has_any = false;
    GS_UNROLL(1)
    for (int i = stage_.reads; i < stage_.reads + stage_.writes; ++i) {
      const NestAccess& access = accesses_[i];
      if (access.combine == nest::Combine::Assign || !access.is_scratch()) continue;
      has_any = true;
      const int64_t address = nest_block().address_of(access);
      GS_UNROLL(1)
      for (int64_t at = threadIdx.x; at < access.scratch_size; at += blockDim.x) {
        if (access.dtype == DType::Float32) {
          element_at<float>(address + at * 4) = from_word<float>(access.value);
        } else {
          element_at<Word>(address + at * 8) = access.value;
        }
      }
    }
    if (has_any) __syncthreads();
  }

  __device__ bool next_line() {
    GS_UNROLL(1)
    for (int k = 1; k < stage_.rank; ++k) {
      const NestSide side = stage_.sides[k];
      at_[k] += side.width();
      if (at_[k] - place_along(side) < nest_block().extent[side.loop]) return true;
      at_[k] = place_along(side);
    }
    return false;
  }

  __device__ void enter_line() {
    move_ = 0;
    is_in_tile_ = threadIdx.x < stage_.threads;
    GS_UNROLL(1)
    for (int k = 1; k < stage_.rank; ++k) {
      is_in_tile_ &= at_[k] < nest_block().extent[stage_.sides[k].loop];
    }
    GS_UNROLL(1)
    for (int i = 0; i < stage_.reads + stage_.writes; ++i) {
      const NestAccess& access = accesses_[i];
      const bool is_used = is_in_tile_ && access.kind != NestAccess::Kind::Unused;
      operands_[i] = {is_used ? line_of(access, i >= stage_.reads) : kNoLine, access.value};
    }
  }

  __device__ int64_t line_of(const NestAccess& access, bool is_write) const {
    const NestBlock& block = nest_block();
    int64_t line = block.address_of(access);
    GS_UNROLL(1)
    for (int k = 0; k < stage_.rank; ++k) {
      const int loop = stage_.sides[k].loop;
      const NestStep step = block.steps[access.first_step + k];
      if ((access.by_part >> k & 1) != 0) {
        line += block.part[loop] * step.stride;
        continue;
      }
      int64_t at = k == 0 ? 0 : block.begin[loop] + at_[k];
      // Along a loop that the slot lacks the values are equal, and only the first is stored.
      if (is_write && step.stride == 0 && at != 0) return kNoLine;
      const bool wraps = (access.wraps >> k & 1) != 0;
      if (step.shift != 0 && !unshift(at, step.shift, block.loops[loop].size, wraps))
        return kNoLine;
      line += (at - (access.is_scratch() ? block.begin[loop] : 0)) * step.stride;
    }
    return line;
  }

  const NestStage& stage_;
  const NestAccess* accesses_;
  Operand* operands_;
  int64_t move_ = 0;
  int64_t moves_ = 0;  // Those of one line. It is 0 before the first.
  bool is_in_tile_ = false;
  StripSpan span_{};
  // The thread's position in the tile along each side but the run. `enter_tile` sets it.
  std::array<int64_t, kMaxRank> at_;
};

}  // namespace gs::cuda
