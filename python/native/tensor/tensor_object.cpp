#include "python/native/tensor/tensor_object.h"

#include <cstddef>
#include <new>

#include "python/native/autograd/garbage_collection.h"
#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/devices.h"
#include "python/native/tensor/from_python.h"
#include "python/native/tensor/member_docs.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/base/message.h"

namespace gs::python {

PyTypeObject tensor_type{PyVarObject_HEAD_INIT(nullptr, 0)};
PyTypeObject tensor_base_type{PyVarObject_HEAD_INIT(nullptr, 0)};

namespace {

TensorObject& fields(PyObject* self) { return *reinterpret_cast<TensorObject*>(self); }

// Initializes a newly allocated Python object, and makes it the tensor's own.
PyObject* adopt(PyObject* self, Tensor tensor) {
  if (self == nullptr) throw PythonError();
  tensor.impl()->embedder_object = self;
  ::new (&fields(self).tensor) Tensor(std::move(tensor));
  fields(self).dict = nullptr;
  fields(self).kept = nullptr;
  fields(self).weak_references = nullptr;
  return self;
}

PyObject* create(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded("to_tensor", [&] {
    static std::array<const char*, 5> names{"data", "dtype", "stop_gradient", "place", nullptr};
    PyObject* data = nullptr;
    PyObject* dtype = Py_None;
    PyObject* stop_gradient = Py_True;
    PyObject* place = Py_None;
    if (PyArg_ParseTupleAndKeywords(args, keywords, "O|OO$O:Tensor",
                                    const_cast<char**>(names.data()), &data, &dtype, &stop_gradient,
                                    &place) == 0) {
      throw PythonError();
    }
    if (PyLong_Check(data) && PyLong_Check(dtype)) {
      fail<TypeError>("takes data and not sizes; for PyTorch's Tensor(2, 3), write empty(2, 3)");
    }
    const bool trainable = !read<bool>(stop_gradient, "stop_gradient");
    Tensor tensor =
        copy_from_python(data, read<std::optional<DType>>(dtype, "dtype"), read_place(place));
    if (trainable) change_stop_gradient(tensor, false);
    return adopt(type->tp_alloc(type, 0), std::move(tensor));
  });
}

void deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  TensorObject& object = fields(self);
  void*& registered = object.tensor.impl()->embedder_object;
  if (registered == self) registered = nullptr;
  if (object.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  Py_CLEAR(object.dict);
  Py_CLEAR(object.kept);
  object.tensor.~Tensor();
  Py_TYPE(self)->tp_free(self);
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(fields(self).dict);
  Py_VISIT(fields(self).kept);
  return traverse_graph(self, visit, arg);
}

int clear(PyObject* self) {
  Py_CLEAR(fields(self).dict);
  Py_CLEAR(fields(self).kept);
  return 0;
}

int set_attribute(PyObject* self, PyObject* name, PyObject* value) {
  track(self);
  return PyObject_GenericSetAttr(self, name, value);
}

}  // namespace

void track(PyObject* tensor) {
  if (PyObject_GC_IsTracked(tensor) == 0) PyObject_GC_Track(tensor);
}

PyObject* kept_by(PyObject* tensor) {
  if (fields(tensor).kept == nullptr) fields(tensor).kept = Object(PySet_New(nullptr)).release();
  return fields(tensor).kept;
}

PyObject* tensor_dict(PyObject* self, void* closure) {
  track(self);
  return PyObject_GenericGetDict(self, closure);
}

PyObject* to_python(Tensor tensor) {
  if (!tensor.defined()) Py_RETURN_NONE;
  // An instance of a subclass runs Python code between its last reference and `deallocate`. Its
  // count is zero then, and it must not be revived.
  auto* const existing = static_cast<PyObject*>(tensor.impl()->embedder_object);
  if (existing != nullptr && Py_REFCNT(existing) > 0) return Py_NewRef(existing);
  return adopt(PyObject_GC_New(PyObject, &tensor_type), std::move(tensor));
}

PyObject* to_python(const TensorList& tensors) {
  Object list(PyList_New(0));
  for (const Tensor& tensor : tensors) {
    check(PyList_Append(list.get(), Object(to_python(tensor)).get()));
  }
  return list.release();
}

PyObject* to_python_tuple(std::span<const Tensor> tensors) {
  Object tuple(PyTuple_New(std::ssize(tensors)));
  for (Py_ssize_t i = 0; i < std::ssize(tensors); ++i) {
    PyTuple_SET_ITEM(tuple.get(), i, to_python(tensors[i]));
  }
  return tuple.release();
}

void define_tensor_object(PyTypeObject& type) {
  tensor_base_type.tp_name = "gradsmith._C._TensorBase";
  tensor_base_type.tp_basicsize = sizeof(PyObject);
  tensor_base_type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE;
  type.tp_name = "gradsmith.Tensor";
  type.tp_doc = builtin_doc("Tensor");
  type.tp_base = &tensor_base_type;
  type.tp_basicsize = sizeof(TensorObject);
  type.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC;
  type.tp_dictoffset = offsetof(TensorObject, dict);
  type.tp_weaklistoffset = offsetof(TensorObject, weak_references);
  type.tp_new = create;
  type.tp_dealloc = deallocate;
  type.tp_traverse = traverse;
  type.tp_clear = clear;
  type.tp_free = PyObject_GC_Del;
  type.tp_setattro = set_attribute;
  type.tp_hash = PyBaseObject_Type.tp_hash;
}

}  // namespace gs::python
