#include "runtime/program/tracing/stand_ins.h"

#include <algorithm>

#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/views/view.h"
#include "runtime/tensor/copy.h"

namespace gs::program {

void StandIns::add(const Tensor& original) {
  const Tensor stand_in(original.array());
  if (is_trainable_leaf(original)) set_stop_gradient(stand_in, false);
  add(original, stand_in);
}

void StandIns::add(const Tensor& original, const Tensor& stand_in) {
  by_original_[original.impl()] = stand_in;
  by_stand_in_[stand_in.impl()] = original;
}

const Tensor& StandIns::of(const Tensor& original) const {
  const auto found = by_original_.find(original.impl());
  return found != by_original_.end() ? found->second : original;
}

const Tensor& StandIns::original_of(const Tensor& stand_in) const {
  const auto found = by_stand_in_.find(stand_in.impl());
  return found != by_stand_in_.end() ? found->second : stand_in;
}

Values StandIns::substituted(Values args) const {
  for (Value& value : args) {
    if (auto* tensor = value.get_if<Tensor>()) {
      *tensor = Tensor(of(*tensor));
    } else if (auto* tensors = value.get_if<TensorList>()) {
      for (Tensor& each : *tensors) each = Tensor(of(each));
    }
  }
  return args;
}

bool StandIns::use_storage_of(const Array& array) const {
  return std::any_of(by_original_.begin(), by_original_.end(),
                     [&](const auto& each) { return each.second.array().shares_storage(array); });
}

void StandIns::copy_on_write(Array memory, TensorList others) const {
  for (const auto& [original, stand_in] : by_original_) others.push_back(stand_in);
  std::erase_if(others, [&](const Tensor& each) {
    return by_original_.contains(each.impl()) || !each.array().shares_storage(memory);
  });
  // The bases are collected before any tensor moves, since `base_of` disowns a base that is on
  // another storage than its view.
  for (size_t i = 0, count = others.size(); i < count; ++i) {
    others.push_back(Tensor(base_of(others[i])));
  }
  const auto size = static_cast<int64_t>(memory.storage().bytes() / item_size(memory.dtype()));
  const Ref<Storage> copy = Storage::allocate(memory.storage().bytes(), memory.place());
  const Geometry whole = Geometry::contiguous({size});
  copy_array(memory.with_geometry(whole), Array(copy, whole, memory.dtype()));
  copy->take_version_of(memory.storage());
  for (const Tensor& each : others) {
    Array& array = each.impl()->array;
    array = Array(copy, array.geometry(), array.dtype(), array.is_read_only());
  }
}

}  // namespace gs::program
