// Decides whether an elementwise task can go in packs. It is shared, and not compiled for each op.
#pragma once

#include "kernels/devices/cuda/indexer.h"
#include "runtime/dispatch/elementwise.h"

namespace gs::cuda {

// Each thread of the packed kernel takes `lanes` neighbours of one row.
struct PackFormat {
  DType input;
  DType result;
  int lanes;
  // A bit for each operand that is bool instead.
  uint32_t bool_inputs;
  uint32_t bool_results;
};

class ElementwisePlan {
 public:
  explicit ElementwisePlan(const ElementwiseTask& task);

  // The inputs and then the results. Null for a number, and for a result that is not wanted.
  const Array* array(size_t operand) const { return arrays_[operand]; }
  const MergedAxes& axes() const { return axes_; }
  Place place() const { return place_; }

  // That of the first array outside the bits, or else bool.
  DType leading_dtype(uint32_t bool_inputs, uint32_t bool_results) const;
  // True for at most two axes, if each row is one element repeated or is aligned packs.
  bool fits(const PackFormat& format) const;

 private:
  using Arrays = SmallVector<const Array*, kMaxSources + kMaxResults>;
  static Arrays arrays_of(const ElementwiseTask& task);
  static MergedAxes axes_of(const Dims& shape, const Arrays& arrays);
  bool has_bit(size_t operand, uint32_t inputs, uint32_t results) const;

  size_t inputs_;
  Arrays arrays_;
  MergedAxes axes_;
  Place place_;
};

}  // namespace gs::cuda
