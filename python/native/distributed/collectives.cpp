#include "python/native/distributed/collectives.h"

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/engine/backward_scope.h"
#include "runtime/autograd/nodes/error_node.h"
#include "runtime/autograd/writes/write.h"
#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs::python {
namespace {

const char* name_in(PyObject* name) { return intern_name(read<std::string_view>(name, "name")); }

const Tensor& tensor_in(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object);
}

Write write_to(const char* name, const Tensor& target) try {
  return {name, target};
} catch (Error& error) {
  error.attribute_to(name);
  throw;
}

// Saves and later restores Python's pending exception, so that Python code can run while it
// propagates.
class SavedPythonError {
 public:
  SavedPythonError() { PyErr_Fetch(&type_, &value_, &traceback_); }
  SavedPythonError(const SavedPythonError&) = delete;
  SavedPythonError& operator=(const SavedPythonError&) = delete;
  ~SavedPythonError() {
    if (type_ != nullptr) PyErr_Restore(type_, value_, traceback_);
  }

 private:
  PyObject* type_ = nullptr;
  PyObject* value_ = nullptr;
  PyObject* traceback_ = nullptr;
};

}  // namespace

void check_write(PyObject* name, PyObject* target) { write_to(name_in(name), tensor_in(target)); }

void record_write(PyObject* name, PyObject* target, PyObject* sources) {
  const char* const op = name_in(name);
  const Tensor& tensor = tensor_in(target);
  const Write write = write_to(op, tensor);
  std::vector<Edge> edges;
  for (const Tensor& source : read<TensorList>(sources, "sources")) {
    if (is_float(tensor.dtype()) && should_record(source)) edges.push_back(gradient_edge(source));
  }
  write.commit(nullptr);
  if (edges.empty()) return;
  write.record(error_edge(
      tensor, edges,
      message("{} has no gradient, as that would have to come from the other ranks too; give it a "
              "tensor from detach() if its result is to count as a constant",
              current_site(op))));
}

void store_values(PyObject* name, PyObject* target, PyObject* values) {
  const Array array = tensor_in(target).array();
  if (values != Py_None) copy_array(tensor_in(values).array(), array);
  if (array.numel() > 0) array.storage().note_write(current_site(name_in(name)));
}

PyObject* may_overlap(PyObject* first, PyObject* second) {
  return to_python(Scalar(tensor_in(first).array().may_overlap(tensor_in(second).array())));
}

PyObject* fills_grads() { return to_python(Scalar(BackwardScope::fills_grads())); }

void call_after_backward(PyObject* function) {
  BackwardScope::after_backward(
      [held = std::make_shared<Object>(Object::share(function))](bool done) {
        const SavedPythonError saved_error;
        const Object result(PyObject_CallOneArg(held->get(), done ? Py_True : Py_False));
      });
}

}  // namespace gs::python
