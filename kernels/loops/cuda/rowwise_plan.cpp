// Plans a rowwise task on CUDA, and copies the operands that its kernel cannot use directly.
#include "kernels/loops/cuda/rowwise_plan.h"

#include <optional>

#include "runtime/tensor/copy.h"

namespace gs::cuda {

RowwisePlan::RowwisePlan(const RowwiseTask& task, uint64_t per_row, uint64_t bools)
    : task_(task), stored_(task.compute) {
  for (const Array* output : task.outputs) {
    if (output != nullptr) place_ = output->place();
  }
  std::optional<DType> shared;
  for (size_t i = 0; i < task.inputs.size() + task.outputs.size(); ++i) {
    const Array& array = arrays_.emplace_back(given(i) != nullptr ? *given(i) : Array());
    if (!array.defined()) continue;
    if (array.place() != place_) fail_mixed_places(place_, array.place());
    if ((per_row >> i & 1) != 0 || is_summed(i) || stride_along_row(array) == 0) continue;
    dense_ |= uint64_t{1} << i;
    if ((bools >> i & 1) != 0) continue;
    shared = shared.value_or(array.dtype()) == array.dtype() ? array.dtype() : task.compute;
  }
  if (shared && is_half(*shared) && task.compute == DType::Float32) stored_ = *shared;

  for (size_t i = 0; i < arrays_.size(); ++i) {
    const DType dtype = (bools >> i & 1) != 0 ? DType::Bool : stored_;
    if ((dense_ >> i & 1) == 0) continue;
    if (arrays_[i].dtype() == dtype && stride_along_row(arrays_[i]) == 1) continue;
    arrays_[i] = dense_like(arrays_[i], dtype);
    if (i < task.inputs.size()) copy_array(*given(i), arrays_[i]);
  }
}

const Array* RowwisePlan::given(size_t operand) const {
  const size_t inputs = task_.inputs.size();
  return operand < inputs ? task_.inputs[operand].array : task_.outputs[operand - inputs];
}

bool RowwisePlan::is_summed(size_t operand) const {
  return (uint64_t{task_.summed} << task_.inputs.size() >> operand & 1) != 0;
}

int64_t RowwisePlan::stride_along_row(const Array& array) const {
  // Both count as dense: an empty row must not be read at all, and for one element it makes no
  // difference.
  if (task_.rows->length() <= 1) return 1;
  const Geometry* const geometry = &array.geometry();
  const MergedAxes axes(task_.rows->one_row(), {&geometry, 1});
  return axes.rank() > 1 ? -1 : axes.stride(0, 0);
}

Array RowwisePlan::dense_like(const Array& array, DType dtype) const {
  Dims shape = task_.rows->one_row();
  const size_t lead = shape.size() - array.ndim();
  for (size_t axis = lead; axis < shape.size(); ++axis) {
    if (!task_.rows->axes()[axis]) shape[axis] = array.shape()[axis - lead];
  }
  return {shape, dtype, place_};
}

MergedAxes RowwisePlan::row_starts() const {
  SmallVector<const Geometry*, kMaxSources + kMaxResults> geometries;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    geometries.push_back(arrays_[i].defined() && !is_summed(i) ? &arrays_[i].geometry() : nullptr);
  }
  return {task_.rows->per_row(), {geometries.data(), geometries.size()}};
}

void RowwisePlan::finish() const {
  for (size_t i = task_.inputs.size(); i < arrays_.size(); ++i) {
    if (given(i) != nullptr && !arrays_[i].shares_storage(*given(i))) {
      copy_array(arrays_[i], *given(i));
    }
  }
}

}  // namespace gs::cuda
