// Brings the arrays of a rowwise task into the one form that its kernel reads and writes. It is
// shared, and not compiled for each op.
#pragma once

#include "kernels/devices/cuda/indexer.h"
#include "runtime/dispatch/rowwise.h"

namespace gs::cuda {

// An operand is either the same all along a row, in any dtype, or dense along it. The dense ones
// are of one stored dtype, or bool. What is neither goes through a copy.
class RowwisePlan {
 public:
  // The masks have a bit for each operand: the inputs and then the results.
  RowwisePlan(const RowwiseTask& task, uint64_t per_row, uint64_t bools);

  // Undefined for a number, and for a result that is not wanted.
  const Array& array(size_t operand) const { return arrays_[operand]; }
  uint64_t dense() const { return dense_; }
  DType stored() const { return stored_; }
  Place place() const { return place_; }
  // From the number of a row to where each operand's starts.
  MergedAxes row_starts() const;
  // After the launch: copies the results that could not be written directly.
  void finish() const;

 private:
  const Array* given(size_t operand) const;
  bool is_summed(size_t operand) const;
  // 0 or 1, or else something that the kernel cannot use.
  int64_t stride_along_row(const Array& array) const;
  Array dense_like(const Array& array, DType dtype) const;

  const RowwiseTask& task_;
  SmallVector<Array, 8> arrays_;
  uint64_t dense_ = 0;
  DType stored_;
  Place place_;
};

}  // namespace gs::cuda
