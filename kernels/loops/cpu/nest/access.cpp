#include "kernels/loops/cpu/nest/access.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace gs::cpu {
namespace {

constinit const Kernel<GetNestPrimitives> primitives_kernel(kNestPrimitivesKey);
alignas(8) constexpr std::array<std::byte, 8> kZero{};

void hold(Scalar number, DType dtype, std::array<std::byte, 8>& value) {
  std::array<std::byte, kMaxVectorBytes> vector{};
  splat(number, dtype, vector.data());
  std::copy_n(vector.begin(), value.size(), value.begin());
}

Scalar identity_of(nest::Combine combine, DType dtype) {
  if (combine == nest::Combine::Sum) return 0;
  const bool is_max = combine == nest::Combine::Max;
  if (dtype == DType::Int64) return is_max ? INT64_MIN : INT64_MAX;
  return (is_max ? -1 : 1) * std::numeric_limits<double>::infinity();
}

// A block in memory, whose elements have `size` bytes.
struct Strided {
  std::byte* data;
  int64_t size;
  int64_t row_stride;
  int64_t column_stride;
};

// Converts a block in the fewest calls: as one run, by rows, or by columns if the rows are short.
void convert_block(Converter convert, Strided from, Strided to, int64_t rows, int64_t columns) {
  constexpr int64_t kShortRow = 8;
  if (from.row_stride == columns * from.column_stride &&
      to.row_stride == columns * to.column_stride) {
    columns *= std::exchange(rows, 1);
  } else if (columns < std::min(rows, kShortRow)) {
    std::swap(rows, columns);
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
  }
  for (int64_t i = 0; i < rows; ++i) {
    convert(from.data + i * from.row_stride * from.size, from.column_stride,
            to.data + i * to.row_stride * to.size, to.column_stride, columns);
  }
}

}  // namespace

const NestPrimitives& nest_primitives(DType dtype) { return *primitives_kernel.on({})(dtype); }

Access::Access(const NestPlan& plan, const Dims& loops, size_t slot)
    : plan_(&plan),
      slot_(&plan.slots[slot]),
      primitives_(&nest_primitives(slot_->value_dtype)),
      stored_size_(item_size(slot_->dtype)),
      value_size_(item_size(slot_->value_dtype)),
      is_plain_((slot_->kind == Kind::Array || slot_->kind == Kind::Scratch) &&
                slot_->dtype == slot_->value_dtype) {
  for (const int64_t loop : loops) {
    const auto i = static_cast<size_t>(loop);
    steps_.push_back({i, slot_->strides[i], i == Tile::kNoLoop ? 1 : plan.loops[i].size});
  }
  if (slot_->kind == Kind::Array) data_ = slot_->array.bytes();
}

Access::Access(const NestPlan& plan, const Dims& loops, const nest::Read& read)
    : Access(plan, loops, size_t{read.slot}) {
  convert_ = converter(slot_->dtype, slot_->value_dtype);
  if (slot_->kind == Kind::Random) start_ = plan.task.inputs[read.slot].start;
  if (slot_->kind == Kind::Number) hold(plan.task.inputs[read.slot].number, slot_->dtype, value_);
  for (const nest::Shift& shift : read.shifts) {
    if (shift.axis == 0) break;
    for (Step& step : steps_) {
      if (step.loop != plan.loop_of(shift.axis)) continue;
      step.shift = plan.amount_of(shift);
      step.wraps = shift.wraps;
      is_shifted_ |= step.shift != 0;
    }
  }
}

Access::Access(const NestPlan& plan, const Dims& loops, const nest::Write& write)
    : Access(plan, loops, size_t{write.slot}) {
  convert_ = converter(slot_->value_dtype, slot_->dtype);
  if (!slot_->is_reduced) return;
  const auto& by_combine = is_plain_ ? primitives_->accumulate : primitives_->accumulate_wide;
  accumulate_ = by_combine[static_cast<size_t>(write.combine) - 1];
  hold(identity_of(write.combine, slot_->dtype), slot_->dtype, value_);
}

int64_t Access::column_shift() const {
  const Step& step = column();
  return step.wraps && step.shift > step.size / 2 ? step.shift - step.size : step.shift;
}

bool Access::needs_buffer() const {
  if (!is_used() || slot_->kind == Kind::Number) return false;
  if (accumulate_ != nullptr) return true;
  return column().stride != 0 && (!is_plain_ || column().stride != 1);
}

bool Access::is_same_in_all_rows() const {
  return std::all_of(steps_.begin(), steps_.end() - 1,
                     [](const Step& step) { return step.stride == 0 && step.shift == 0; });
}

bool Access::is_component_after(const Access& first, int64_t distance) const {
  const auto is_component = [&](const Access& each) {
    return each.data_ != nullptr && each.is_plain_ && !each.is_shifted_ &&
           !each.slot_->is_reduced && each.column().stride > distance;
  };
  const auto same_step = [](const Step& a, const Step& b) {
    return a.stride == b.stride && (a.stride != 0 || a.size == 1);
  };
  return is_component(*this) && is_component(first) && slot_->dtype == first.slot_->dtype &&
         data_ == first.data_ + distance * stored_size_ &&
         std::equal(steps_.begin(), steps_.end(), first.steps_.begin(), same_step);
}

int64_t Access::base_in(const Tile& tile) const {
  int64_t base = 0;
  if (slot_->kind == Kind::Scratch) {
    for (const Step& step : steps_) base -= tile.begin[step.loop] * step.stride;
  } else if (slot_->is_reduced) {
    for (size_t i = 0; i < plan_->loops.size(); ++i) base += tile.part[i] * slot_->copy_strides[i];
  }
  return base;
}

std::byte* Access::address(const Tile& tile, int64_t offset) const {
  return (slot_->kind == Kind::Scratch ? tile.scratch + slot_->scratch_offset : data_) +
         offset * stored_size_;
}

int64_t Access::offset_of(int64_t base, const Block& block) const {
  for (size_t i = 0; i < steps_.size(); ++i) base += block.at[i] * steps_[i].stride;
  return base;
}

void Access::start(const Tile& tile) const {
  if (accumulate_ == nullptr || slot_->kind != Kind::Scratch) return;
  nest_primitives(slot_->dtype).repeat(value_.data(), 0, 1, slot_->scratch_size, address(tile, 0));
}

void Access::copy_in(const Tile& tile, int64_t offset, int64_t rows, int64_t columns, std::byte* to,
                     int64_t to_stride) const {
  const int64_t row_stride = row().stride;
  const int64_t column_stride = column().stride;
  if (slot_->kind == Kind::Position || slot_->kind == Kind::Random) {
    if (row_stride == columns * column_stride && to_stride == columns) {
      columns *= std::exchange(rows, 1);
    }
    for (int64_t i = 0; i < rows; ++i) {
      primitives_->generate(start_, offset + i * row_stride, column_stride, columns,
                            to + i * to_stride * value_size_);
    }
  } else if (slot_->kind == Kind::Number) {
    std::array<std::byte, 8> number = value_;
    convert_block(convert_, {number.data(), 0, 0, 0}, {to, value_size_, to_stride, 1}, rows,
                  columns);
  } else if (is_plain_ && column_stride == 0 && !is_shifted_) {
    primitives_->repeat(address(tile, offset), row_stride, rows, to_stride, to);
  } else if (is_plain_ && row_stride == 1 && column_stride > 1 && rows > 1) {
    primitives_->transpose({address(tile, offset), column_stride}, columns, rows, to, to_stride,
                           {});
  } else {
    convert_block(convert_, {address(tile, offset), stored_size_, row_stride, column_stride},
                  {to, value_size_, to_stride, 1}, rows, columns);
  }
}

Window Access::constant(const std::byte* value, const Block& block, Form form,
                        std::byte* buffer) const {
  const int64_t count = form.may_repeat ? kMaxLanes
                        : form.is_dense ? block.rows * block.columns
                                        : block.columns;
  primitives_->repeat(value, 0, 1, count, buffer);
  return {buffer, form.is_dense && !form.may_repeat ? block.columns : 0, form.may_repeat};
}

Window Access::read_at(const Tile& tile, int64_t offset, const Block& block, Form form,
                       std::byte* buffer) const {
  if (slot_->kind == Kind::Number) return constant(value_.data(), block, form, buffer);
  const int64_t row_stride = block.rows == 1 ? 0 : row().stride;
  if (is_plain_ && column().stride == 1 && !form.is_copied &&
      (!form.is_dense || block.rows == 1 || row_stride == block.columns)) {
    return {address(tile, offset), row_stride};
  }
  const bool is_one_row = row_stride == 0;
  const bool repeats = form.may_repeat && column().stride == 0 && (is_one_row || !form.is_dense);
  const int64_t rows = is_one_row && (repeats || !form.is_dense) ? 1 : block.rows;
  const int64_t columns = repeats ? kMaxLanes : block.columns;
  const int64_t pitch = repeats ? kMaxLanes : block.pitch;
  copy_in(tile, offset, rows, columns, buffer, pitch);
  return {buffer, rows == 1 ? 0 : pitch, repeats};
}

std::array<Access::Piece, 2> Access::pieces(const Step& step, int64_t at, int64_t count) {
  const int64_t source = at - step.shift;
  if (source < 0) {
    const int64_t outside = std::min(count, -source);
    const auto wrapped = step.wraps ? std::optional(source + step.size) : std::nullopt;
    return {{{0, outside, wrapped}, {outside, count - outside, 0}}};
  }
  const int64_t inside = std::clamp<int64_t>(step.size - source, 0, count);
  if (inside == 0) return {{{0, count, std::nullopt}, {count, 0, std::nullopt}}};
  return {{{0, inside, source}, {inside, count - inside, std::nullopt}}};
}

Window Access::read_shifted(const Tile& tile, int64_t base, const Block& block, Form form,
                            std::byte* buffer) const {
  const size_t outer = steps_.size() - 2;
  for (size_t i = 0; i < outer; ++i) {
    const std::optional<int64_t> source = pieces(steps_[i], block.at[i], 1)[0].source;
    if (!source) return constant(kZero.data(), block, form, buffer);
    base += *source * steps_[i].stride;
  }
  const auto rows = pieces(row(), block.at[outer], block.rows);
  const auto columns = pieces(column(), block.at[outer + 1], block.columns);
  const auto offset = [&](const Piece& across, const Piece& along) {
    return base + across.source.value_or(0) * row().stride +
           along.source.value_or(0) * column().stride;
  };
  if (rows[1].count == 0 && columns[1].count == 0 && rows[0].source && columns[0].source) {
    return read_at(tile, offset(rows[0], columns[0]), block, form, buffer);
  }
  for (const Piece& across : rows) {
    for (const Piece& along : columns) {
      if (across.count == 0 || along.count == 0) continue;
      std::byte* const to = buffer + (across.first * block.pitch + along.first) * value_size_;
      if (across.source && along.source) {
        copy_in(tile, offset(across, along), across.count, along.count, to, block.pitch);
        continue;
      }
      for (int64_t i = 0; i < across.count; ++i) {
        std::memset(to + i * block.pitch * value_size_, 0, along.count * value_size_);
      }
    }
  }
  return {buffer, block.pitch};
}

Window Access::read(const Tile& tile, int64_t base, const Block& block, Form form,
                    std::byte* buffer) const {
  if (is_shifted_) return read_shifted(tile, base, block, form, buffer);
  return read_at(tile, offset_of(base, block), block, form, buffer);
}

std::optional<Window> Access::in_slot(const Tile& tile, int64_t base, const Block& block,
                                      Form form) const {
  if (!is_plain_ || accumulate_ != nullptr || form.is_copied) return std::nullopt;
  if (column().stride != 1 && column().size != 1) return std::nullopt;
  if (form.is_dense && block.rows > 1 && row().stride != block.columns) return std::nullopt;
  for (const Step& step : steps_) {
    if (step.stride == 0 && step.size != 1) return std::nullopt;
  }
  return Window{address(tile, offset_of(base, block)), row().stride};
}

void Access::write(const Tile& tile, int64_t base, const Block& block, Window from) const {
  std::byte* const to = address(tile, offset_of(base, block));
  if (accumulate_ != nullptr) {
    return accumulate_({from.data, from.row_stride}, block.rows, block.columns, to, row().stride,
                       column().stride);
  }
  // Along a loop that the slot lacks the values are equal, and only the first is stored.
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].stride == 0 && block.at[i] != 0) return;
  }
  const int64_t rows = row().stride == 0 ? 1 : block.rows;
  const int64_t columns = column().stride == 0 ? 1 : block.columns;
  if (is_plain_ && row().stride == 1 && column().stride > 1 && rows > 1) {
    return primitives_->transpose({from.data, from.row_stride}, rows, columns, to, column().stride,
                                  {});
  }
  convert_block(convert_, {from.data, value_size_, from.row_stride, 1},
                {to, stored_size_, row().stride, column().stride}, rows, columns);
}

void Access::move_components(bool reads, int64_t count, int64_t base, const Block& block,
                             std::byte* buffers, int64_t spacing) const {
  const int64_t stride = column().stride;
  const bool is_one_run = row().stride == block.columns * stride && block.pitch == block.columns;
  const int64_t items = is_one_run ? block.rows * block.columns : block.columns;
  const int64_t apart = spacing / value_size_;
  const int64_t runs = is_one_run ? 1 : block.rows;
  std::byte* const memory = data_ + offset_of(base, block) * stored_size_;
  if (reads) {
    primitives_->transpose({memory, stride}, items, count, buffers, apart,
                           {runs, row().stride, block.pitch});
  } else {
    primitives_->transpose({buffers, apart}, count, items, memory, stride,
                           {runs, block.pitch, row().stride});
  }
}

}  // namespace gs::cpu
