// The device-neutral part of a rowwise op: which elements form a row, and the launch.
#pragma once

#include <optional>

#include "runtime/dispatch/elementwise.h"

namespace gs {

// A shape, of which some axes make up each row.
class RowShape {
 public:
  RowShape(const Dims& shape, AxisSet axes);

  const Dims& whole() const { return shape_; }
  // With size 1 along the axes of a row, or along the others.
  Dims per_row() const { return keeping(~axes_); }
  Dims one_row() const { return keeping(axes_); }
  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  AxisSet axes() const { return axes_; }

  // For a shape that broadcasts to the whole.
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

// Every array broadcasts to the shape, whose last axes are those of a row. An input either is the
// same array as an output of the whole shape, or does not overlap any.
struct RowwiseTask {
  DType compute;
  const RowShape* rows;
  std::span<const Source> inputs;
  std::span<const Array* const> outputs;  // Null for a result that is not wanted.
  // Bit k is set if output k is instead dense and of the compute dtype, and each of its rows takes
  // the sum of `rows_per_sum` rows of the result.
  uint32_t summed = 0;
  int64_t rows_per_sum = 1;
  // Likewise for an output that takes the sum along each row. Only the CPU has these.
  uint32_t totalled = 0;
};

using RowwiseKernel = Kernel<void(const RowwiseTask&)>;

// Enough to make the sums small beside the data, and few enough to keep the device busy.
int64_t rows_per_sum(const RowShape& rows, Place place);

// Here the axes of a row may be anywhere.
void launch_rowwise(const RowwiseKernel& kernel, Place place, const RowwiseTask& task);

// One call of a rowwise op, once its operands have been checked.
class Rowwise {
 public:
  // Takes the op's Tensor and Scalar arguments, in order. With no axes, all of them form one row.
  Rowwise(const OpInfo& op, std::initializer_list<Operand> operands,
          const std::optional<Ints>& axes);

  const RowShape& rows() const { return rows_; }
  DType dtype() const { return promoted_.dtype(); }
  // `operands` has a bit for each that reaches the result other than through a reduction. Unless
  // one of those varies along a row, the result has one value for each row.
  Dims shape(uint32_t operands) const;
  Tensor allocate(DType dtype, uint32_t operands) const {
    return Tensor::allocate(shape(operands), dtype, promoted_.place());
  }

  // Writes to results from `allocate`.
  void run(const RowwiseKernel& kernel, std::initializer_list<Source> inputs,
           std::initializer_list<const Array*> outputs) const;
  // Writes to tensors that the inputs may overlap.
  void run_in_place(const RowwiseKernel& kernel, std::initializer_list<Source> inputs,
                    std::initializer_list<const Array*> outputs) const;

 private:
  Elementwise promoted_;
  RowShape rows_;
  uint32_t varying_ = 0;  // A bit for each operand that varies along a row.
};

}  // namespace gs
