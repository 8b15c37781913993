// Brings the arrays of a rowwise task into the form that the CUDA kernel reads and writes. All ops
// share this host code, so it is compiled only once.
#pragma once

#include "kernels/devices/cuda/indexer.h"
#include "runtime/dispatch/rowwise.h"

namespace gs::cuda {

// The kernel accepts two kinds of operand. One is constant along each row, and may have any dtype.
// The other, called dense, is contiguous along each row. All dense operands have the dtype
// `stored()`, or are bool. Any other operand goes through a temporary copy.
class RowwisePlan {
 public:
  // `per_row` and `bools` have a bit for each operand, with the inputs first.
  RowwisePlan(const RowwiseTask& task, uint64_t per_row, uint64_t bools);

  // Returns the array that the kernel uses. It is undefined for a number or an unwanted result.
  const Array& array(size_t operand) const { return arrays_[operand]; }
  // Returns a bit for each dense operand.
  uint64_t dense() const { return dense_; }
  DType stored() const { return stored_; }
  Place place() const { return place_; }
  // Returns the axes that map the number of a row to its offset in each operand.
  MergedAxes row_starts() const;
  // Copies the results that went to temporaries into their arrays. Call it after the launch.
  void finish() const;

 private:
  const Array* given(size_t operand) const;
  bool is_summed(size_t operand) const;
  // Returns 0 if the array is constant along a row, and 1 if it is dense. Any other value means
  // that it needs a copy.
  int64_t stride_along_row(const Array& array) const;
  Array dense_like(const Array& array, DType dtype) const;

  const RowwiseTask& task_;
  SmallVector<Array, 8> arrays_;
  uint64_t dense_ = 0;
  DType stored_;
  Place place_;
};

}  // namespace gs::cuda
