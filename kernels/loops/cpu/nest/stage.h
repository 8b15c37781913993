// One stage of a loop nest on the CPU. It goes through a tile in blocks of rows and columns, which
// are small enough that the operands that need a buffer stay in the L1 cache.
#pragma once

#include <vector>

#include "kernels/loops/cpu/nest/access.h"
#include "kernels/loops/cpu/nest/run.h"

namespace gs::cpu {

// The plan of a stage. All threads share it.
class NestStage {
 public:
  NestStage(const NestPlan& plan, const nest::Stage& stage, StageLoop loop);

  // A bit for each of the plan's loops that the stage has.
  uint32_t loop_bits() const { return loop_bits_; }
  bool prefetches() const { return loop_.takes_rows; }
  int64_t buffer_bytes() const { return spacing_ * std::ssize(operands_); }
  void run(const Tile& tile) const;

 private:
  struct Operand {
    Access access;
    // With neighbouring components, the first has their number here and the others have 0.
    int64_t components = 1;
    bool is_same_in_all_rows = access.is_same_in_all_rows();
  };
  // A range of the tile's columns, and the size of the blocks in which to go through it.
  struct Strip {
    int64_t begin;
    int64_t end;
    int64_t rows;
    int64_t columns;
  };
  struct Run;

  bool is_scan() const { return stage_->scan_axis != 0; }
  void choose_loops(const NestPlan& plan);
  void choose_block(const NestPlan& plan);
  void find_components(size_t begin, size_t end);
  std::byte* buffer(const Tile& tile, size_t operand) const {
    return tile.buffers + static_cast<int64_t>(operand) * spacing_;
  }
  void run_blocks(Run& run, const Strip& strip, size_t depth) const;
  void run_loop(RowsOperands& operands, int64_t rows, int64_t count) const;
  void map(Run& run) const;
  void copy(const Run& run) const;
  void scan(const Run& run) const;

  const nest::Stage* stage_;
  StageLoop loop_;
  int64_t lanes_;
  int64_t compute_size_;
  bool in_place_;
  Dims loops_;  // The last two are a block's rows and its columns.
  uint32_t loop_bits_ = 0;
  bool scans_along_rows_ = false;
  std::vector<Operand> operands_;  // The reads, and then the writes.
  int64_t column_count_ = 1;       // In all tiles together.
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  // A shifted read must be copied only in a block that crosses the edge, so this many columns at
  // each end of a long row get blocks of their own.
  int64_t left_margin_ = 0;
  int64_t right_margin_ = 0;
  int64_t spacing_ = 0;  // The bytes from one operand's buffer to the next.
};

}  // namespace gs::cpu
