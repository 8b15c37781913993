// The device-neutral part of a rowwise op: which elements form a row, and the launch.
#pragma once

#include <optional>

#include "runtime/dispatch/elementwise.h"

namespace gs {

// A shape that is divided into rows. A row extends along `axes`, and the other axes count the rows.
class RowShape {
 public:
  RowShape(const Dims& shape, AxisSet axes);

  const Dims& whole() const { return shape_; }
  // `per_row` is the shape of one value for each row, and `one_row` that of a single row. Both keep
  // the rank, with size 1 on the other axes.
  Dims per_row() const { return keeping(~axes_); }
  Dims one_row() const { return keeping(axes_); }
  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  AxisSet axes() const { return axes_; }

  // Whether an operand of this shape, which must broadcast to `whole`, can differ within a row, or
  // from row to row.
  bool varies_along_row(const Dims& shape) const { return spans(shape, axes_); }
  bool varies_by_row(const Dims& shape) const { return spans(shape, ~axes_); }

 private:
  Dims keeping(AxisSet axes) const;
  bool spans(const Dims& shape, AxisSet axes) const;

  Dims shape_;
  AxisSet axes_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

// The arguments of a rowwise kernel. Every array broadcasts to the whole shape, whose last axes are
// those of a row. Each input is either the same array as an output of the whole shape, or overlaps
// no output.
struct RowwiseTask {
  DType compute;
  const RowShape* rows;
  std::span<const Source> inputs;
  std::span<const Array* const> outputs;  // Null for a result that is not wanted.
  // Bit k is set if output k is summed over rows, as a weight's gradient is. It is then contiguous
  // and of the compute dtype, and each of its rows is the sum of `rows_per_sum` rows of the result.
  uint32_t summed = 0;
  int64_t rows_per_sum = 1;
  // In place of `summed`, any output may be broadcast, and gets the sum along the axes that it
  // lacks.
  bool sums = false;
};

using RowwiseKernel = Kernel<void(const RowwiseTask&)>;

// How many rows go into one partial sum: enough that the sums are small beside the data, and few
// enough that the device stays busy.
int64_t rows_per_sum(const RowShape& rows, Place place);

// Runs the kernel. In this `task` a row may have any axes, which are moved last for the kernel.
void launch_rowwise(const RowwiseKernel& kernel, Place place, const RowwiseTask& task);

// One call of a rowwise op, once its operands have been checked.
class Rowwise {
 public:
  // Takes the op's Tensor and Scalar arguments, in order. With no axes, all of them form one row.
  Rowwise(const OpInfo& op, std::initializer_list<Operand> operands,
          const std::optional<Ints>& axes);

  const RowShape& rows() const { return rows_; }
  DType dtype() const { return promoted_.dtype(); }
  Place place() const { return promoted_.place(); }
  // The shape of a result. `operands` has a bit for each operand that reaches the result other than
  // through a reduction. Unless one of those varies along a row, the result has one value for each
  // row. The bit `kAlongRow` stands for whatever else varies along it, such as a position.
  static constexpr uint32_t kAlongRow = 1U << 31;
  Dims shape(uint32_t operands) const;
  Tensor allocate(DType dtype, uint32_t operands) const {
    return allocate_like(promoted_.model(), shape(operands), dtype, promoted_.place());
  }

  // Runs the kernel on outputs that come from `allocate`, and so overlap no input.
  void run(const RowwiseKernel& kernel, std::initializer_list<Source> inputs,
           std::initializer_list<const Array*> outputs) const;
  // Runs the kernel on existing tensors. It first copies any input that a write could corrupt.
  void run_in_place(const RowwiseKernel& kernel, std::initializer_list<Source> inputs,
                    std::initializer_list<const Array*> outputs) const;

 private:
  Elementwise promoted_;
  RowShape rows_;
  uint32_t varying_ = kAlongRow;  // A bit for each operand that varies along a row.
};

}  // namespace gs
