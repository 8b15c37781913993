// Distributed tensors. The tensor holds this rank's local part, on which ops and autograd work as
// usual, and its layout describes the global tensor. For each op that gets one, an interceptor
// calls Python to redistribute the arguments.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/autograd/nodes/callback.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// The global shape of a distributed tensor, and the Python object that describes its distribution.
// Each tensor has its own, which its hooks share so that they see changes. The interceptor is
// active, on every thread, for as long as any of these lives.
class DistributedLayout final : public Callback {
 public:
  DistributedLayout(PyObject* description, Dims global_shape);
  ~DistributedLayout() override;

  const Dims& shape() const { return shape_; }
  PyObject* description() const { return description_.get(); }
  void* embedder_object() const override { return description_.get(); }
  void change(PyObject* description, Dims global_shape);

  static bool is_in_use() { return count_ > 0; }

 private:
  static inline int64_t count_ = 0;  // The number of live layouts. The GIL guards it.

  Object description_;
  Dims shape_;
};

// While this lives, the thread treats each distributed tensor as just its local part.
class LocalScope {
 public:
  LocalScope();
  LocalScope(const LocalScope&) = delete;
  LocalScope& operator=(const LocalScope&) = delete;
  ~LocalScope();

 private:
  bool outer_;
};

namespace detail {
DistributedLayout* find_layout(const Tensor& tensor);
}

// Returns null for a tensor that is not distributed, and within a `LocalScope`.
inline DistributedLayout* layout_of(const Tensor& tensor) {
  return DistributedLayout::is_in_use() ? detail::find_layout(tensor) : nullptr;
}
inline const Dims& global_shape(const Tensor& tensor) {
  const DistributedLayout* const layout = layout_of(tensor);
  return layout != nullptr ? layout->shape() : tensor.shape();
}
bool has_distributed(const TensorList& tensors);
// Call this after a write that no op made. A rank whose part is empty increments the version too,
// so that all ranks agree on it. The layout also gets a new origin, which is the tag by which ranks
// tell the target's values from those of its copies.
void note_distributed_write(const char* op, const Tensor& target);
// Raises on all ranks unless they are starting a backward pass from the same distributed tensors.
void agree_on_outputs(const TensorList& outputs);

// Gathers the global values into a plain tensor. Every rank of the mesh must call it. This and the
// next two functions are differentiable, and return a tensor unchanged if it is undefined or no
// layout is involved.
Tensor to_global(const Tensor& tensor);
// Returns the part of `value` that matches the local part of `like`, as a plain tensor. Every rank
// of the mesh must give the same value.
Tensor local_part(const Tensor& value, const Tensor& like);
// Returns a view of a local part that has this layout, with a new origin.
Tensor with_layout(const Tensor& local, DistributedLayout* layout);
// Gives the tensor a copy of the layout, or removes its layout if that is null.
void set_layout(const Tensor& tensor, DistributedLayout* layout);

// Calls `set_tensor`, and carries the layout over. Either both tensors are distributed, or neither
// is.
void set_tensor_and_layout(const Tensor& target, const Tensor& source,
                           std::optional<Place> place = {});

// The rest are functions of `gradsmith._C`.
PyObject* get_layout(PyObject* tensor);
void attach_layout(PyObject* tensor, PyObject* description, PyObject* shape);
// Calls the function within a `LocalScope`, with this thread's interceptors suspended.
PyObject* call_locally(PyObject* function);
// Makes the first tensor read-only if it is on the memory of one of the others.
void protect_if_shared(PyObject* tensor, PyObject* others);

}  // namespace gs::python
