#include "runtime/python/wrapper.h"

#include <sstream>
#include <vector>

#include "runtime/core/message.h"
#include "runtime/python/operators.h"

namespace gs::python {
namespace {

std::vector<Wrapper>& wrappers() {
  static auto* const all = new std::vector<Wrapper>;
  return *all;
}

// Python keeps a pointer to the definition for as long as the function lives.
PyMethodDef* define(const Wrapper& wrapper, const char* doc) {
  return new PyMethodDef{wrapper.name, as_method(wrapper.call), METH_FASTCALL | METH_KEYWORDS, doc};
}

void add_new(PyObject* dict, const char* name, const Object& value) {
  if (PyDict_GetItemString(dict, name) != nullptr) {
    fail<RuntimeError>("the registry's name '{}' already has a meaning in Python", name);
  }
  check(PyDict_SetItemString(dict, name, value.get()));
}

}  // namespace

WrapperRegistration::WrapperRegistration(std::initializer_list<Wrapper> added) {
  wrappers().insert(wrappers().end(), added);
}

void define_tensor_operators(PyTypeObject& type) {
  for (const Wrapper& wrapper : wrappers()) {
    if (*wrapper.operators == 0) continue;
    std::istringstream names(wrapper.operators);
    for (std::string name; names >> name;) bind_operator(type, name, wrapper.call);
  }
}

void install_wrappers(PyObject* module, PyTypeObject& type) {
  const Object module_name(PyModule_GetNameObject(module));
  for (const Wrapper& wrapper : wrappers()) {
    add_new(PyModule_GetDict(module), wrapper.name,
            Object(PyCFunction_NewEx(define(wrapper, wrapper.doc), nullptr, module_name.get())));
    if (wrapper.method_doc == nullptr) continue;
    add_new(type.tp_dict, wrapper.name,
            Object(PyDescr_NewMethod(&type, define(wrapper, wrapper.method_doc))));
  }
  PyType_Modified(&type);
}

}  // namespace gs::python
