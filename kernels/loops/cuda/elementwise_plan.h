// Decides on the host whether an elementwise task can use vectorized loads and stores. All ops
// share this code, so it is compiled only once.
#pragma once

#include "kernels/devices/cuda/indexer.h"
#include "runtime/dispatch/elementwise.h"

namespace gs::cuda {

// The vectorized kernel takes rows under up to three outer axes, as a swap of heads and positions
// in attention has them.
inline constexpr size_t kMostVectorizedAxes = 4;

// What one instantiation of the vectorized kernel expects. Each of its threads takes `lanes`
// consecutive elements of one row.
struct VectorFormat {
  DType input;
  DType result;
  int lanes;
  // These have a bit for each operand that is stored as bool, and not as `input` or `result`.
  uint32_t bool_inputs;
  uint32_t bool_results;
};

// The operands of a task, with their axes merged. It checks that they are all on one device.
class ElementwisePlan {
 public:
  explicit ElementwisePlan(const ElementwiseTask& task);

  // Operands are numbered with the inputs first. The array is null for a number or an unwanted
  // result.
  const Array* array(size_t operand) const { return arrays_[operand]; }
  const MergedAxes& axes() const { return axes_; }
  Place place() const { return place_; }

  // Returns the dtype of the first array whose bit is not set in the masks, or bool if there is
  // none.
  DType leading_dtype(uint32_t bool_inputs, uint32_t bool_results) const;
  // Whether the vectorized kernel can run the task. The dtypes must match, and the merged axes
  // be few. Each row of an operand must be a run of aligned vectors or, in an input, one
  // broadcast element.
  bool fits(const VectorFormat& format) const;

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
