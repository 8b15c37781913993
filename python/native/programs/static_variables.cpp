#include "python/native/programs/static_variables.h"

#include <vector>

#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"
#include "runtime/program/tracing/recorder.h"

namespace gs::python {
namespace {

// The list is never freed, since the module is never unloaded.
std::vector<Object>& new_variables() {
  static auto* const objects = new std::vector<Object>;
  return *objects;
}

}  // namespace

void make_variable(const Tensor& tensor, const Dims& shape) {
  Object type = provided("Variable");
  Object object(to_python(tensor));
  if (Py_IS_TYPE(object.get(), &tensor_type)) {
    Py_SET_TYPE(object.get(), reinterpret_cast<PyTypeObject*>(type.release()));
  }
  check(PyObject_SetAttrString(object.get(), "_declared_shape", Object(to_python(shape)).get()));
  new_variables().push_back(std::move(object));
}

void release_new_variables() { const std::vector<Object> freed = std::move(new_variables()); }

bool is_building() { return program::Recorder::innermost() != nullptr; }

void fail_eager_variable() {
  fail<RuntimeError>(
      "a variable of static mode has no values until its program runs; use it within that "
      "program's program_guard, or fetch its values with Executor.run");
}

}  // namespace gs::python
