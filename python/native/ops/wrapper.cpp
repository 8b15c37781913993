#include "python/native/ops/wrapper.h"

#include <map>
#include <sstream>
#include <vector>

#include "python/native/ops/operators.h"
#include "runtime/base/message.h"

namespace gs::python {
namespace {

std::vector<Wrapper>& wrappers(std::string_view registry = kLibraryRegistry) {
  static auto* const all = new std::map<std::string, std::vector<Wrapper>>;
  return (*all)[std::string(registry)];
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

void add_all(PyObject* module, std::string_view registry) {
  const Object module_name(PyModule_GetNameObject(module));
  for (const Wrapper& wrapper : wrappers(registry)) {
    add_new(PyModule_GetDict(module), wrapper.name,
            Object(PyCFunction_NewEx(define(wrapper, wrapper.doc), nullptr, module_name.get())));
  }
}

}  // namespace

WrapperRegistration::WrapperRegistration(std::string_view registry,
                                         std::initializer_list<Wrapper> added) {
  wrappers(registry).insert(wrappers(registry).end(), added);
}

void add_functions(PyObject* module, PyObject* registry) {
  add_all(module, read<std::string_view>(registry, "registry"));
}

void define_tensor_operators(PyTypeObject& type) {
  for (const Wrapper& wrapper : wrappers()) {
    if (*wrapper.operators == 0) continue;
    std::istringstream names(wrapper.operators);
    for (std::string name; names >> name;) bind_operator(type, name, wrapper.call);
  }
}

void install_wrappers(PyObject* module, PyTypeObject& type) {
  add_all(module, kLibraryRegistry);
  for (const Wrapper& wrapper : wrappers()) {
    if (wrapper.method_doc == nullptr) continue;
    add_new(type.tp_dict, wrapper.name,
            Object(PyDescr_NewMethod(&type, define(wrapper, wrapper.method_doc))));
  }
  PyType_Modified(&type);
}

}  // namespace gs::python
