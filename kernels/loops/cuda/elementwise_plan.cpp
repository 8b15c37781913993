// Checks whether an elementwise task fits the vectorized CUDA kernel.
#include "kernels/loops/cuda/elementwise_plan.h"

namespace gs::cuda {

ElementwisePlan::Arrays ElementwisePlan::arrays_of(const ElementwiseTask& task) {
  Arrays arrays;
  for (const Source& input : task.inputs) arrays.push_back(input.array);
  for (const Array* output : task.outputs) arrays.push_back(output);
  return arrays;
}

MergedAxes ElementwisePlan::axes_of(const Dims& shape, const Arrays& arrays) {
  SmallVector<const Geometry*, kMaxSources + kMaxResults> geometries;
  for (const Array* array : arrays) geometries.push_back(array ? &array->geometry() : nullptr);
  return {shape, {geometries.data(), geometries.size()}};
}

ElementwisePlan::ElementwisePlan(const ElementwiseTask& task)
    : inputs_(task.inputs.size()), arrays_(arrays_of(task)), axes_(axes_of(*task.shape, arrays_)) {
  for (const Array* output : task.outputs) {
    if (output != nullptr) place_ = output->place();
  }
  for (const Array* array : arrays_) {
    if (array != nullptr && array->place() != place_) fail_mixed_places(place_, array->place());
  }
}

bool ElementwisePlan::has_bit(size_t operand, uint32_t inputs, uint32_t results) const {
  return ((operand < inputs_ ? inputs >> operand : results >> (operand - inputs_)) & 1) != 0;
}

DType ElementwisePlan::leading_dtype(uint32_t bool_inputs, uint32_t bool_results) const {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    if (arrays_[i] != nullptr && !has_bit(i, bool_inputs, bool_results)) return arrays_[i]->dtype();
  }
  return DType::Bool;
}

bool ElementwisePlan::fits(const VectorFormat& format) const {
  if (axes_.rank() > kMostVectorizedAxes || (axes_.rank() > 1 && axes_.size(0) % format.lanes != 0))
    return false;
  for (size_t i = 0; i < arrays_.size(); ++i) {
    if (arrays_[i] == nullptr) continue;
    DType dtype = i < inputs_ ? format.input : format.result;
    if (has_bit(i, format.bool_inputs, format.bool_results)) dtype = DType::Bool;
    if (arrays_[i]->dtype() != dtype) return false;
    if (axes_.stride(0, i) == 0 && (i < inputs_ || axes_.rank() == 0)) continue;
    const auto address = reinterpret_cast<uintptr_t>(arrays_[i]->bytes());
    if (axes_.stride(0, i) != 1 || address % (format.lanes * item_size(dtype)) != 0) return false;
    for (size_t axis = 1; axis < axes_.rank(); ++axis) {
      if (axes_.stride(axis, i) % format.lanes != 0) return false;
    }
  }
  return true;
}

}  // namespace gs::cuda
