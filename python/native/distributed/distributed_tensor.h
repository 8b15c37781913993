// Distributed tensors. The tensor holds this rank's part, on which ops and autograd work as on any
// other, and a layout says what it is a part of. An interceptor has Python redistribute the
// arguments of each op that gets one.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/autograd/nodes/callback.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Each distributed tensor has one of its own, which its hooks share and so see changed. The
// interceptor is active, on every thread, for as long as one of these lives.
class Layout final : public Callback {
 public:
  Layout(PyObject* described, Dims whole_shape);
  ~Layout() override;

  const Dims& shape() const { return shape_; }
  PyObject* described() const { return described_.get(); }
  void* host_object() const override { return described_.get(); }
  void change(PyObject* described, Dims whole_shape);

  static bool is_in_use() { return count_ > 0; }

 private:
  static inline int64_t count_ = 0;  // Changes under the GIL.

  Object described_;
  Dims shape_;
};

// Within it, a distributed tensor is just its local part.
class Locally {
 public:
  Locally();
  Locally(const Locally&) = delete;
  Locally& operator=(const Locally&) = delete;
  ~Locally();

 private:
  bool outer_;
};

namespace detail {
Layout* find_layout(const Tensor& tensor);
}

// Null for a tensor that is not distributed.
inline Layout* layout_of(const Tensor& tensor) {
  return Layout::is_in_use() ? detail::find_layout(tensor) : nullptr;
}
inline const Dims& whole_shape(const Tensor& tensor) {
  const Layout* const layout = layout_of(tensor);
  return layout != nullptr ? layout->shape() : tensor.shape();
}
bool has_distributed(const TensorList& tensors);
// After a write: a rank whose part is empty counts it too, so that all ranks agree on the version.
// The values get a new origin, which tells them from those of the target's copies.
void note_write_elsewhere(const char* op, const Tensor& target);
// Raises on all ranks unless they are starting a backward pass from the same distributed tensors.
void agree_on_outputs(const TensorList& outputs);

// All of these pass gradients on, and leave alone a tensor that is undefined or has no layout.
// All values, as a plain tensor. Every rank of the mesh must ask for them.
Tensor whole(const Tensor& tensor);
// As a plain tensor, the part of `value` that matches the local part of `like`. Every rank of the
// mesh must give the same value.
Tensor local_part(const Tensor& value, const Tensor& like);
// A view of a local part, with the layout and an origin of its own.
Tensor with_layout(const Tensor& local, Layout* layout);
// Gives the tensor itself a copy of the layout, or none.
void set_layout(const Tensor& tensor, Layout* layout);

// `set_tensor`, for two tensors of which both are distributed or neither is.
void set_tensor_and_layout(const Tensor& target, const Tensor& source,
                           std::optional<Place> place = {});

// The module's functions.
PyObject* get_layout(PyObject* tensor);
void attach_layout(PyObject* tensor, PyObject* described, PyObject* shape);
// Calls the function within `Locally`, and with no interceptor of this thread looking.
PyObject* call_locally(PyObject* function);
// Makes the first tensor read-only if it is on the memory of one of the others.
void protect_if_shared(PyObject* tensor, PyObject* others);

}  // namespace gs::python
