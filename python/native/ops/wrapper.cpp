#include "python/native/ops/wrapper.h"

#include <map>
#include <sstream>
#include <vector>

#include "python/native/ops/call_op.h"
#include "python/native/ops/operators.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"

namespace gs::python {
namespace {

PyObject* core_module = nullptr;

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

template <class T>
Value boxed_attribute(Arguments<kAnyCount>& arguments, const OpInfo& op, size_t i) {
  return op.args[i].optional ? Value(arguments.get<std::optional<T>>(i))
                             : Value(arguments.get<T>(i));
}

Value boxed_argument(Arguments<kAnyCount>& arguments, const OpInfo& op, size_t i) {
  switch (op.args[i].type) {
    case ArgType::Tensor:
      if (is_fused(op.body) && (op.targets >> i & 1) == 0) return arguments.get<Operand>(i);
      return arguments.get<Tensor>(i);
    case ArgType::TensorList: return arguments.get<TensorList>(i);
    case ArgType::Scalar: return boxed_attribute<Scalar>(arguments, op, i);
    case ArgType::Float: return boxed_attribute<double>(arguments, op, i);
    case ArgType::Int: return boxed_attribute<int64_t>(arguments, op, i);
    case ArgType::Bool: return boxed_attribute<bool>(arguments, op, i);
    case ArgType::Str: return boxed_attribute<std::string_view>(arguments, op, i);
    case ArgType::Ints: return boxed_attribute<Ints>(arguments, op, i);
    case ArgType::Floats: return boxed_attribute<Floats>(arguments, op, i);
    case ArgType::Padding: return boxed_attribute<Padding>(arguments, op, i);
    case ArgType::DType: break;
  }
  return boxed_attribute<DType>(arguments, op, i);
}

// The body of the functions that `op_function` makes. `capsule` holds the op's descriptor.
PyObject* call_boxed(PyObject* capsule, PyObject* const* args, Py_ssize_t count,
                     PyObject* keywords) {
  const auto& op = *static_cast<const OpInfo*>(PyCapsule_GetPointer(capsule, nullptr));
  return guarded(op.name, [&] {
    const profiler::Span span(profiler::Phase::Wrapper, op.name);
    Arguments<kAnyCount> arguments(op, nullptr, args, count, keywords);
    Values values;
    for (size_t i = 0; i < op.args.size(); ++i) values.push_back(boxed_argument(arguments, op, i));
    const Values results = call(op, std::move(values));
    if (const auto* const list = results[0].get_if<TensorList>()) return to_python(*list);
    TensorList tensors;
    for (const Value& result : results) tensors.push_back(result.as<Tensor>());
    return tensors.size() == 1 ? to_python(tensors[0]) : results_to_python(op, tensors);
  });
}

}  // namespace

WrapperRegistration::WrapperRegistration(std::string_view registry,
                                         std::initializer_list<Wrapper> added) {
  wrappers(registry).insert(wrappers(registry).end(), added);
}

const Wrapper* find_wrapper(std::string_view registry, std::string_view name) {
  const std::vector<Wrapper>& all = wrappers(registry);
  const auto found =
      std::ranges::find_if(all, [&](const Wrapper& each) { return each.name == name; });
  return found != all.end() ? &*found : nullptr;
}

Object function_of(const Wrapper& wrapper) {
  return Object(PyCFunction_New(define(wrapper, wrapper.doc), nullptr));
}

void add_functions(PyObject* module, PyObject* registry) {
  add_all(module, read<std::string_view>(registry, "registry"));
}

PyObject* op_function(PyObject* name) {
  const auto text = read<std::string_view>(name, "name");
  const OpInfo* const op = find_op(text);
  if (op == nullptr) fail<ValueError>("the library has no op '{}'", text);
  if (find_wrapper(kLibraryRegistry, text) != nullptr) {
    return PyObject_GetAttrString(core_module, op->name);
  }
  // Like a wrapper, the function is made once and never freed.
  static auto* const boxed = new std::map<const OpInfo*, Object>;
  if (!boxed->contains(op)) {
    const Object capsule(PyCapsule_New(const_cast<OpInfo*>(op), nullptr, nullptr));
    const Wrapper wrapper{op->name, call_boxed};
    boxed->emplace(op, Object(PyCFunction_New(define(wrapper, nullptr), capsule.get())));
  }
  return Py_NewRef(boxed->at(op).get());
}

void define_tensor_operators(PyTypeObject& type) {
  for (const Wrapper& wrapper : wrappers()) {
    if (*wrapper.operators == 0) continue;
    std::istringstream names(wrapper.operators);
    for (std::string name; names >> name;) bind_operator(type, name, wrapper.call);
  }
}

void install_wrappers(PyObject* module, PyTypeObject& type) {
  core_module = Py_NewRef(module);
  add_all(module, kLibraryRegistry);
  for (const Wrapper& wrapper : wrappers()) {
    if (wrapper.method_doc == nullptr) continue;
    add_new(type.tp_dict, wrapper.name,
            Object(PyDescr_NewMethod(&type, define(wrapper, wrapper.method_doc))));
  }
  PyType_Modified(&type);
}

}  // namespace gs::python
