#include "runtime/dispatch/launch.h"

#include <algorithm>

#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs {

Array Launch::hold(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  if (!place_) place_ = tensor.place();
  if (*place_ != tensor.place()) {
    if (!crosses_) fail_mixed_places(*place_, tensor.place());
    elements_ = kUnlockElements;  // A copy to the host waits for the device.
  }
  elements_ = std::min(elements_ + tensor.numel(), kUnlockElements);
  return tensor.array();
}

ArrayList Launch::hold(const TensorList& tensors) {
  ArrayList arrays;
  arrays.reserve(tensors.size());
  for (const Tensor& tensor : tensors) arrays.push_back(hold(tensor));
  return arrays;
}

Array Launch::hold_apart(const Tensor& tensor, std::initializer_list<Operand> targets) {
  Array array = hold(tensor);
  for (const Operand& target : targets) {
    if (array.may_overlap(target.tensor().array())) return clone(array);
  }
  return array;
}

ArrayList Launch::hold_apart(const TensorList& tensors, std::initializer_list<Operand> targets) {
  ArrayList arrays;
  for (const Tensor& tensor : tensors) arrays.push_back(hold_apart(tensor, targets));
  return arrays;
}

Tensor Launch::allocate(const Meta& meta) const {
  return Tensor::allocate(meta.shape, meta.dtype, place());
}

Tensor Launch::allocate(const Ordered& meta) const {
  if (meta.order.empty()) return Tensor::allocate(meta.shape, meta.dtype, place());
  return Tensor(allocate_in_order(meta.shape, meta.dtype, place(), meta.order));
}

TensorList Launch::allocate(const std::vector<Meta>& metas) const {
  TensorList tensors;
  tensors.reserve(metas.size());
  for (const Meta& meta : metas) tensors.push_back(allocate(meta));
  return tensors;
}

}  // namespace gs
