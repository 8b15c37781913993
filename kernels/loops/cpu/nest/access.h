// One read or write of a stage on the CPU. It moves a block of rows and columns between its slot
// and a dense buffer, unless the stage's loop can use the slot's own memory.
#pragma once

#include <optional>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/cpu/elementwise.h"
#include "kernels/loops/cpu/nest/prefetcher.h"
#include "kernels/loops/cpu/nest/primitives.h"
#include "kernels/loops/nest_plan.h"

namespace gs::cpu {

// The tile that a task is at, by loop, and that task's memory.
struct Tile {
  // Stands in for the rows or the columns of a stage that has under two loops. Its size is 1.
  static constexpr size_t kNoLoop = NestPlan::kMaxLoops - 1;

  std::byte* scratch;
  std::byte* buffers;
  Prefetcher* prefetcher;
  NestPlan::PerLoop part{};
  NestPlan::PerLoop begin{};
  NestPlan::PerLoop end{};
};

// A block of a stage. It starts at `at` along each of the stage's loops, of which the last two are
// its rows and its columns.
struct Block {
  NestPlan::PerLoop at;
  int64_t rows;
  int64_t columns;
  int64_t pitch;  // The elements from one row to the next, in a buffer.
};

// The form in which a stage wants a block of an operand.
struct Form {
  bool is_dense = false;    // The rows must follow each other with no gap.
  bool is_copied = false;   // It must lie in the buffer, which has room for padding.
  bool may_repeat = false;  // One vector may stand for a row of equal values.
};

// Where a block's values are.
struct Window {
  std::byte* data;
  int64_t row_stride;  // In elements.
  bool repeats = false;
};

class Access {
 public:
  // `loops` are the stage's.
  Access(const NestPlan& plan, const Dims& loops, const nest::Read& read);
  Access(const NestPlan& plan, const Dims& loops, const nest::Write& write);

  bool is_used() const { return slot_->kind != Kind::Unused; }
  int64_t value_size() const { return value_size_; }
  const NestPrimitives& primitives() const { return *primitives_; }
  // The read's shift along the columns, from -size / 2 to size / 2 if it wraps.
  int64_t column_shift() const;
  // Whether every block of long rows goes through a buffer, edges apart.
  bool needs_buffer() const;
  // Whether blocks that differ only in other loops than that of the columns read the same values.
  bool is_same_in_all_rows() const;
  // Whether the two are neighbouring components of one array, which one transposition can move.
  bool is_component_after(const Access& first, int64_t distance) const;

  // The offset in the slot of the position 0 along all loops. The other functions take it as
  // `base`.
  int64_t base_in(const Tile& tile) const;
  // Fills a scratch slot that is reduced into with the identity.
  void start(const Tile& tile) const;

  Window read(const Tile& tile, int64_t base, const Block& block, Form form,
              std::byte* buffer) const;
  // Returns the slot's own memory, if a loop can store the block there.
  std::optional<Window> in_slot(const Tile& tile, int64_t base, const Block& block,
                                Form form) const;
  void write(const Tile& tile, int64_t base, const Block& block, Window from) const;
  // Reads or writes `count` components at once. Their buffers are `spacing` bytes apart.
  void move_components(bool reads, int64_t count, int64_t base, const Block& block,
                       std::byte* buffers, int64_t spacing) const;

 private:
  using Kind = NestPlan::Storage::Kind;

  // How one of the stage's loops moves through the slot.
  struct Step {
    size_t loop;
    int64_t stride = 0;
    int64_t size = 1;
    int64_t shift = 0;
    bool wraps = false;
  };
  // `count` positions of a block, from `first` on. They come from `source` on, or are zeros.
  struct Piece {
    int64_t first;
    int64_t count;
    std::optional<int64_t> source;
  };

  Access(const NestPlan& plan, const Dims& loops, size_t slot);
  const Step& row() const { return steps_[steps_.size() - 2]; }
  const Step& column() const { return steps_.back(); }
  std::byte* address(const Tile& tile, int64_t offset) const;
  int64_t offset_of(int64_t base, const Block& block) const;
  // A shifted range has one piece, or two if it crosses the edge. The second may be empty.
  static std::array<Piece, 2> pieces(const Step& step, int64_t at, int64_t count);
  Window read_at(const Tile& tile, int64_t offset, const Block& block, Form form,
                 std::byte* buffer) const;
  Window read_shifted(const Tile& tile, int64_t base, const Block& block, Form form,
                      std::byte* buffer) const;
  Window constant(const std::byte* value, const Block& block, Form form, std::byte* buffer) const;
  void copy_in(const Tile& tile, int64_t offset, int64_t rows, int64_t columns, std::byte* to,
               int64_t to_stride) const;

  const NestPlan* plan_;
  const NestPlan::Storage* slot_;
  const NestPrimitives* primitives_;
  SmallVector<Step, 4> steps_;
  std::byte* data_ = nullptr;  // Of an array.
  int64_t stored_size_;
  int64_t value_size_;
  Converter convert_ = nullptr;
  NestPrimitives::Accumulate accumulate_ = nullptr;
  bool is_plain_;  // It is memory of the value's dtype.
  bool is_shifted_ = false;
  RandomState start_{};
  // A number, or the identity of a reduction.
  alignas(8) std::array<std::byte, 8> value_{};
};

}  // namespace gs::cpu
