#include "kernels/loops/cpu/nest/stage.h"

#include <algorithm>
#include <cstring>

// The arrays in this file are left uninitialised, because clearing them would cost more than a
// small block.
namespace gs::cpu {
namespace {

using StageKind = nest::Stage::Kind;

// What a block's buffers may take together, and the bounds on its number of elements.
constexpr int64_t kBufferBytes = 24 << 10;
constexpr int64_t kLeastBlock = 256;
constexpr int64_t kMostBlock = 4096;
// Rows of this length get a call of the loop each. Shorter ones are run as one long sequence.
constexpr int64_t kOwnLoopLength = 32;
// A row gets margins if it is this many times as long as they are.
constexpr int64_t kLeastMargins = 12;

int64_t tile_of(const NestPlan& plan, int64_t loop) {
  return loop == Tile::kNoLoop ? 1 : plan.loops[loop].tile;
}

// Removes and returns the innermost loop whose tile has `enough` positions, or else the longest.
int64_t take_loop(const NestPlan& plan, Dims& loops, int64_t enough) {
  if (loops.empty()) return Tile::kNoLoop;
  auto* best = loops.begin();
  for (auto* each = loops.begin(); each != loops.end(); ++each) {
    if (tile_of(plan, *each) >= std::min(enough, tile_of(plan, *best))) best = each;
  }
  std::rotate(best, best + 1, loops.end());
  const int64_t taken = loops.back();
  loops.pop_back();
  return taken;
}

// Repeats the last of `count` values up to a full vector. Any other value could make a fault.
void pad(std::byte* values, int64_t count, int64_t lanes, int64_t size) {
  for (int64_t i = count; i < lanes; ++i) {
    std::memcpy(values + i * size, values + (count - 1) * size, size == 4 ? 4 : 8);
  }
}

// Long rows start on cache lines.
int64_t pitch_of(int64_t columns) {
  return columns < kOwnLoopLength ? columns : (columns + kMaxLanes - 1) & -kMaxLanes;
}

// Moves each operand on by `times` of its steps.
void move(LoopOperands& operands, size_t inputs, std::span<const int64_t> steps, int64_t times) {
  for (size_t i = 0; i < inputs; ++i) operands.inputs[i] += steps[i] * times;
  for (size_t i = inputs; i < steps.size(); ++i) operands.outputs[i - inputs] += steps[i] * times;
}

}  // namespace

// The state of a stage as it goes through one tile.
struct NestStage::Run {
  using PerOperand = std::array<int64_t, nest::kMaxReads + nest::kMaxWrites>;

  explicit Run(const Tile& tile) : tile(tile) {}

  const Tile& tile;
  PerOperand bases;  // What `Access::base_in` gave.
  Block block;
  // The block before had the same columns and as many rows, so some operands are ready already.
  bool is_like_last = false;
  RowsOperands operands;
  PerOperand sizes;  // The bytes from one element to the next.
};

NestStage::NestStage(const NestPlan& plan, const nest::Stage& stage, StageLoop loop)
    : stage_(&stage),
      loop_(loop),
      lanes_(nest_primitives(plan.task.compute).lanes),
      compute_size_(item_size(plan.task.compute)),
      in_place_(plan.task.in_place) {
  choose_loops(plan);
  operands_.reserve(stage.reads.size() + stage.writes.size());
  for (const nest::Read& read : stage.reads) operands_.push_back({{plan, loops_, read}});
  for (const nest::Write& write : stage.writes) operands_.push_back({{plan, loops_, write}});
  if (stage.kind == StageKind::Map) {
    find_components(0, stage.reads.size());
    find_components(stage.reads.size(), operands_.size());
  }
  choose_block(plan);
}

void NestStage::choose_loops(const NestPlan& plan) {
  for (size_t i = 0; i < plan.loops.size(); ++i) {
    if (!plan.has_loop(*stage_, i)) continue;
    loops_.push_back(static_cast<int64_t>(i));
    loop_bits_ |= 1U << i;
  }
  // A scan writes straight to its slot, which is contiguous along its last loop.
  const int64_t columns = take_loop(plan, loops_, is_scan() ? 1 : lanes_);
  const auto scanned = static_cast<int64_t>(plan.loop_of(stage_->scan_axis));
  scans_along_rows_ = is_scan() && columns == scanned;
  int64_t rows = scanned;
  if (is_scan() && !scans_along_rows_) {
    std::ignore = std::remove(loops_.begin(), loops_.end(), scanned);
    loops_.pop_back();
  } else {
    rows = take_loop(plan, loops_, is_scan() ? lanes_ : kMostBlock / tile_of(plan, columns));
  }
  loops_.push_back(rows);
  loops_.push_back(columns);
  if (columns != Tile::kNoLoop) column_count_ = plan.loops[columns].size;
}

void NestStage::find_components(size_t begin, size_t end) {
  for (size_t first = begin, next = begin + 1; next < end; ++next) {
    Operand& leader = operands_[first];
    if (operands_[next].access.is_component_after(leader.access, leader.components)) {
      ++leader.components;
      operands_[next].components = 0;
    } else {
      first = next;
    }
  }
}

void NestStage::choose_block(const NestPlan& plan) {
  const int64_t rows = tile_of(plan, loops_[loops_.size() - 2]);
  const int64_t columns = tile_of(plan, loops_.back());
  int64_t bytes = 1;
  int64_t largest = 0;
  for (const Operand& each : operands_) {
    const int64_t shift = each.access.column_shift();
    int64_t& margin = shift > 0 ? left_margin_ : right_margin_;
    margin = std::max(margin, (std::abs(shift) + lanes_ - 1) & -lanes_);
  }
  const bool has_margins = !is_scan() && columns >= kLeastMargins * (left_margin_ + right_margin_);
  if (!has_margins) left_margin_ = right_margin_ = 0;
  for (const Operand& each : operands_) {
    const bool is_buffered = columns < kOwnLoopLength || each.access.needs_buffer() ||
                             (each.access.column_shift() != 0 && !has_margins);
    bytes += is_buffered ? each.access.value_size() : 0;
    largest = std::max(largest, each.access.value_size());
  }
  const int64_t room = std::clamp(kBufferBytes / bytes, kLeastBlock, kMostBlock);
  const int64_t most_columns = scans_along_rows_ ? room / std::min(rows, lanes_) : room;
  // The pieces of a long row are equal, so that the last is no sliver.
  const int64_t pieces = (columns + most_columns - 1) / most_columns;
  columns_ = std::min(columns, ((columns + pieces - 1) / pieces + kMaxLanes - 1) & -kMaxLanes);
  rows_ = std::min(rows, std::max(room / columns_, scans_along_rows_ ? lanes_ : 1));
  if (rows_ > lanes_ && rows_ < rows) rows_ &= -lanes_;
  // There is room for what `repeat` writes past the end. The odd number of cache lines keeps the
  // buffers from mapping to the same sets.
  spacing_ = ((rows_ * pitch_of(columns_) + 2 * kMaxLanes) * largest + 127) / 128 * 128 + 64;
}

void NestStage::run(const Tile& tile) const {
  Run run(tile);
  for (size_t i = 0; i < operands_.size(); ++i) {
    run.bases[i] = operands_[i].access.base_in(tile);
    operands_[i].access.start(tile);
  }
  const auto column_loop = static_cast<size_t>(loops_.back());
  const int64_t begin = tile.begin[column_loop];
  const int64_t end = tile.end[column_loop];
  const int64_t inner_begin = std::clamp(left_margin_, begin, end);
  const int64_t inner_end = std::clamp(column_count_ - right_margin_, inner_begin, end);
  run_blocks(run, {inner_begin, inner_end, rows_, columns_}, 0);
  for (const auto& [from, to] : {std::pair(begin, inner_begin), std::pair(inner_end, end)}) {
    if (from == to) continue;
    const int64_t columns = std::min(to - from, columns_);
    run_blocks(run, {from, to, std::max<int64_t>(rows_ * columns_ / pitch_of(columns), 1), columns},
               0);
  }
}

void NestStage::run_blocks(Run& run, const Strip& strip, size_t depth) const {
  Block& block = run.block;
  const size_t left = loops_.size() - depth;
  const int64_t begin = left == 1 ? strip.begin : run.tile.begin[loops_[depth]];
  const int64_t end = left == 1 ? strip.end : run.tile.end[loops_[depth]];
  const int64_t step = left == 1 ? strip.columns : left == 2 ? strip.rows : 1;
  for (int64_t at = begin; at < end; at += step) {
    const int64_t count = std::min(step, end - at);
    const int64_t start = stage_->kind == StageKind::ReversedScan ? begin + end - at - count : at;
    if (left == 1) {
      run.is_like_last = run.is_like_last && block.columns == count && block.at[depth] == start;
      block.columns = count;
      block.pitch = pitch_of(count);
    } else if (left == 2) {
      run.is_like_last = run.is_like_last && block.rows == count;
      block.rows = count;
    }
    block.at[depth] = start;
    if (left > 1) {
      run_blocks(run, strip, depth + 1);
    } else if (stage_->kind == StageKind::Map) {
      map(run);
    } else {
      is_scan() ? scan(run) : copy(run);
    }
  }
}

void NestStage::run_loop(RowsOperands& operands, int64_t rows, int64_t count) const {
  operands.rows = rows;
  loop_.run(operands, count);
  if (loop_.takes_rows || rows == 1) return;
  const std::span steps(operands.row_steps.data(), operands_.size());
  for (int64_t row = 1; row < rows; ++row) {
    move(operands, stage_->reads.size(), steps, 1);
    loop_.run(operands, count);
  }
  move(operands, stage_->reads.size(), steps, 1 - rows);
}

void NestStage::map(Run& run) const {
  const Tile& tile = run.tile;
  const Block& block = run.block;
  const size_t reads = stage_->reads.size();
  const bool is_flat = block.columns < kOwnLoopLength;
  int64_t length = is_flat ? block.rows * block.columns : block.columns;
  int64_t rows = is_flat ? 1 : block.rows;
  const Form form{.is_dense = is_flat, .is_copied = length < lanes_, .may_repeat = true};

  RowsOperands& loop = run.operands;
  Run::PerOperand& sizes = run.sizes;
  bool is_one_run = true;
  for (size_t i = 0; i < operands_.size(); ++i) {
    const auto& [access, components, is_same_in_all_rows] = operands_[i];
    if (i < reads && is_same_in_all_rows && run.is_like_last) {
      is_one_run &= loop.row_steps[i] == block.columns * sizes[i];
      continue;
    }
    Window window{buffer(tile, i), block.pitch};
    if (i < reads) {
      if (components == 1) window = access.read(tile, run.bases[i], block, form, window.data);
      if (components > 1) {
        access.move_components(true, components, run.bases[i], block, window.data, spacing_);
      }
      if (form.is_copied && !window.repeats) pad(window.data, length, lanes_, access.value_size());
      loop.inputs[i] = window.data;
      loop.advance[i] = window.repeats ? 0 : -1;
    } else {
      if (!access.is_used()) window = {nullptr, 0, true};
      if (!in_place_) window = access.in_slot(tile, run.bases[i], block, form).value_or(window);
      loop.outputs[i - reads] = window.data;
    }
    sizes[i] = window.repeats ? 0 : access.value_size();
    loop.row_steps[i] = window.row_stride * access.value_size();
    is_one_run &= loop.row_steps[i] == block.columns * sizes[i];
  }
  run.is_like_last = true;
  if (is_one_run) length *= std::exchange(rows, 1);

  const int64_t whole = std::max(length & -lanes_, lanes_);
  loop.ahead = {};
  if (prefetches() && !is_flat) loop.ahead = tile.prefetcher->take(rows * whole * compute_size_);
  run_loop(loop, rows, whole);
  if (whole < length) {
    // The last vector overlaps the one before it, and stores some values a second time.
    move(loop, reads, {sizes.data(), operands_.size()}, length - lanes_);
    loop.ahead = {};
    run_loop(loop, rows, lanes_);
    move(loop, reads, {sizes.data(), operands_.size()}, lanes_ - length);
  }

  for (size_t i = reads; i < operands_.size(); ++i) {
    const auto& [access, components, is_same_in_all_rows] = operands_[i];
    if (loop.outputs[i - reads] != buffer(tile, i) || components == 0) continue;
    if (components == 1) {
      access.write(tile, run.bases[i], block, {buffer(tile, i), block.pitch});
    } else {
      access.move_components(false, components, run.bases[i], block, buffer(tile, i), spacing_);
    }
  }
}

void NestStage::copy(const Run& run) const {
  const Tile& tile = run.tile;
  const Block& block = run.block;
  const size_t count = stage_->reads.size();
  for (size_t i = 0; i < count; ++i) {
    const Access& to = operands_[count + i].access;
    if (!to.is_used()) continue;
    const Window from = operands_[i].access.read(tile, run.bases[i], block, {}, buffer(tile, 0));
    to.write(tile, run.bases[count + i], block, from);
  }
}

void NestStage::scan(const Run& run) const {
  const Tile& tile = run.tile;
  const Block& block = run.block;
  const Window a = operands_[0].access.read(tile, run.bases[0], block, {}, buffer(tile, 0));
  const Window b = operands_[1].access.read(tile, run.bases[1], block, {}, buffer(tile, 1));
  const Window h = operands_[2].access.in_slot(tile, run.bases[2], block, {}).value();
  const size_t depth = loops_.size() - (scans_along_rows_ ? 1 : 2);
  const bool reversed = stage_->kind == StageKind::ReversedScan;
  const int64_t end = block.at[depth] + (scans_along_rows_ ? block.columns : block.rows);
  const NestPrimitives& primitives = operands_[2].access.primitives();
  (scans_along_rows_ ? primitives.scan_along_rows : primitives.scan_across_rows)(
      {a.data, a.row_stride}, {b.data, b.row_stride}, block.rows, block.columns, h.data,
      h.row_stride, reversed, reversed ? end < tile.end[loops_[depth]] : block.at[depth] > 0);
}

}  // namespace gs::cpu
