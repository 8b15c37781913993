// The Python object of a tensor. Each tensor has at most one at a time.
#pragma once

#include <array>
#include <span>

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

struct TensorObject {
  PyObject head;
  Tensor tensor;
  PyObject* dict;
  PyObject* kept;  // The set that `kept_by` returns, or null until it is needed.
  PyObject* weak_references;
};

extern PyTypeObject tensor_type;
// Its base class. That holds only the descriptors that explain a missing attribute, such as
// PyTorch's `grad_fn`, which thus stay out of `vars(Tensor)` and slow no other attribute down.
extern PyTypeObject tensor_base_type;

inline bool is_tensor(PyObject* object) { return PyObject_TypeCheck(object, &tensor_type) != 0; }
inline const Tensor& unwrap(PyObject* object) {
  return reinterpret_cast<TensorObject*>(object)->tensor;
}

// These return a new reference, or throw. An undefined tensor gives None.
PyObject* to_python(Tensor tensor);
PyObject* to_python(const TensorList& tensors);
PyObject* to_python_tuple(std::span<const Tensor> tensors);
template <size_t N>
PyObject* to_python(const std::array<Tensor, N>& tensors) {
  return to_python_tuple(tensors);
}

// Each of these fills in some slots of the type, before PyType_Ready: those that create and free
// an object, the attributes and methods that are not ops, and indexing and iteration.
void define_tensor_object(PyTypeObject& type);
void define_tensor_members(PyTypeObject& type);
void define_tensor_indexing(PyTypeObject& type);

// Registers a tensor with Python's cycle collector. An op's result starts untracked, as it refers
// to no Python object. Call this before giving it such a reference.
void track(PyObject* tensor);
// The set of objects that a tracked tensor keeps alive, as a borrowed reference.
PyObject* kept_by(PyObject* tensor);

// The getter of `__dict__`.
PyObject* tensor_dict(PyObject* self, void* closure);

}  // namespace gs::python
