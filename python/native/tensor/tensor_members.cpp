// The attributes and methods of Tensor that are not ops.
#include <array>

#include "generated/ops_for_bindings.h"
#include "python/native/autograd/callbacks.h"
#include "python/native/base/errors.h"
#include "python/native/base/keywords.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/numpy.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/devices.h"
#include "python/native/tensor/dropped_gradients.h"
#include "python/native/tensor/member_docs.h"
#include "python/native/tensor/tensor_object.h"
#include "python/native/tensor/tensor_values.h"
#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/hooks/hooks.h"
#include "runtime/autograd/nodes/history.h"
#include "runtime/autograd/nodes/leaf.h"
#include "runtime/autograd/writes/setters.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/numbers.h"

namespace gs::python {
namespace {

// Returns `Get(tensor)` to Python. It fits the C API's types of both a getter and a method without
// arguments, whose second parameters differ.
template <auto Get, class Unused>
PyObject* get(PyObject* self, Unused* /*unused*/) {
  return guarded(nullptr, [&] { return to_python(Get(unwrap(self))); });
}

template <auto Get>
constexpr PyGetSetDef attribute(const char* name, setter set = nullptr) {
  return {name, get<Get, void>, set, nullptr, nullptr};
}

Tensor optional_tensor(PyObject* object, const char* name) {
  if (object == nullptr || object == Py_None) return {};
  if (!is_tensor(object))
    fail<TypeError>("'{}' must be a tensor or None, got {}", name, describe(object));
  return unwrap(object);
}

int assign_stop_gradient(PyObject* self, PyObject* value, void* /*closure*/) {
  return guarded(nullptr, [&] {
    change_stop_gradient(unwrap(self),
                         read<bool>(value != nullptr ? value : Py_None, "stop_gradient"));
    return 0;
  });
}

int assign_requires_grad(PyObject* self, PyObject* value, void* /*closure*/) {
  return guarded(nullptr, [&] {
    change_stop_gradient(unwrap(self),
                         !read<bool>(value != nullptr ? value : Py_None, "requires_grad"));
    return 0;
  });
}

void set_value_from(PyObject* self, PyObject* value) {
  if (!is_tensor(value) && !is_numpy_array(value)) {
    fail<TypeError>("'value' must be a tensor or an array, got {}", describe(value));
  }
  Tensor source = is_tensor(value) ? unwrap(value) : Tensor(copy_from_numpy(value));
  if (has_distributed({unwrap(self), source})) {
    if (global_shape(source) != global_shape(unwrap(self))) {
      fail<ValueError>("the tensor has shape {}, got {}", global_shape(unwrap(self)),
                       global_shape(source));
    }
    source = local_part(source, unwrap(self));
    const LocalScope local_scope;
    set_value(unwrap(self), source);
    return note_distributed_write("set_value", unwrap(self));
  }
  if (Recorder* const recorder =
          source.array().storage().is_placeholder() ? recorder_for(source) : nullptr) {
    recorder->perform(builtins::set_value, {unwrap(self), source});
    return;
  }
  refuse_variable(source);
  run_mutating_builtin(builtins::set_value, {unwrap(self), source});
}

int assign_data(PyObject* self, PyObject* value, void* /*closure*/) {
  return guarded("data", [&] {
    const NoGrad keeps_history;
    set_value_from(self, value != nullptr ? value : Py_None);
    return 0;
  });
}

int assign_grad(PyObject* self, PyObject* value, void* /*closure*/) {
  return guarded(nullptr, [&] {
    const Tensor local = local_part(optional_tensor(value, "grad"), unwrap(self));
    run_mutating_builtin(builtins::set_grad, {unwrap(self), local});
    return 0;
  });
}

PyObject* run_backward(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded("backward", [&] {
    PyObject* seed = Py_None;
    PyObject* retain = Py_None;
    PyObject* create = Py_False;
    if (keywords != nullptr && PyDict_GetItemString(keywords, "gradient") != nullptr) {
      fail<TypeError>("has no argument 'gradient'; write grad_tensor=");
    }
    parse(args, keywords, "|OO$O:backward", {"grad_tensor", "retain_graph", "create_graph"}, &seed,
          &retain, &create);
    run_pass({unwrap(self)}, {}, {optional_tensor(seed, "grad_tensor")},
             {.retain_graph = read<std::optional<bool>>(retain, "retain_graph"),
              .create_graph = read<bool>(create, "create_graph")});
    Py_RETURN_NONE;
  });
}

PyObject* run_clear_grad(PyObject* self, PyObject* const* args, Py_ssize_t count,
                         PyObject* keywords) {
  return guarded("clear_grad", [&] {
    const Py_ssize_t named = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
    if (count + named > 1 ||
        (named == 1 && text_of(PyTuple_GET_ITEM(keywords, 0)) != "set_to_zero")) {
      fail<TypeError>("takes only the argument 'set_to_zero'");
    }
    const bool to_zeros = count + named == 0 || read<bool>(args[0], "set_to_zero");
    if (Recorder* const recorder = Recorder::current()) {
      recorder->perform(builtins::clear_grad, {unwrap(self), to_zeros});
    } else {
      clear_grad(unwrap(self), to_zeros);
    }
    Py_RETURN_NONE;
  });
}

PyObject* run_set_value(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded("set_value", [&] {
    PyObject* value = nullptr;
    PyObject* scope = Py_None;
    parse(args, keywords, "O|O:set_value", {"value", "scope"}, &value, &scope);
    const Recorder* const recorder = Recorder::innermost();
    if (scope != Py_None || (recorder != nullptr && recorder->style() == Recorder::Style::Static)) {
      const Object set = provided("set_value");
      const Object is_done(PyObject_CallFunctionObjArgs(set.get(), self, value, scope, nullptr));
      if (is_done.get() == Py_True) Py_RETURN_NONE;
    }
    set_value_from(self, value);
    Py_RETURN_NONE;
  });
}

PyObject* run_set_tensor(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded("set_tensor", [&] {
    PyObject* value = nullptr;
    parse(args, keywords, "O:set_tensor", {"value"}, &value);
    if (!is_tensor(value)) fail<TypeError>("'value' must be a tensor, got {}", describe(value));
    reject_if_tracing("set_tensor", unwrap(self));
    refuse_variable(unwrap(value));
    set_tensor_and_layout(unwrap(self), unwrap(value));
    Py_RETURN_NONE;
  });
}

PyObject* run_register_hook(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded(nullptr, [&] {
    PyObject* hook = nullptr;
    parse(args, keywords, "O:register_hook", {"hook"}, &hook);
    Object handle(PyObject_CallOneArg(provided("HookHandle").get(), hook));
    register_python_hook(self, handle.get());
    return handle.release();
  });
}

PyObject* run_retain_grads(PyObject* self, PyObject* /*unused*/) {
  return guarded(nullptr, [&] {
    run_mutating_builtin(builtins::retain_grads, {unwrap(self)});
    Py_RETURN_NONE;
  });
}

PyObject* get_shape(PyObject* self, void* /*closure*/) {
  return guarded(nullptr, [&] {
    Recorder* const recorder = Recorder::current();
    return recorder != nullptr && layout_of(unwrap(self)) == nullptr
               ? traced_shape(unwrap(self), *recorder)
               : to_python(global_shape(unwrap(self)));
  });
}

PyObject* count_elements(PyObject* self, PyObject* /*unused*/) {
  return guarded(nullptr, [&] {
    Recorder* const recorder = Recorder::current();
    return recorder != nullptr && layout_of(unwrap(self)) == nullptr
               ? traced_size(unwrap(self), *recorder)
               : to_python(Scalar(numel_of(global_shape(unwrap(self)))));
  });
}

Dims strides_of(const Tensor& x) {
  if (Recorder* const recorder = recorder_for(x)) {
    recorder->perform(builtins::expect_strides, {x, Ints(x.strides())});
  }
  return x.strides();
}

Scalar ndim_of(const Tensor& x) {
  if (Recorder* const recorder = Recorder::current()) recorder->guard_rank(x);
  return x.ndim();
}

Tensor gradient_of(const Tensor& x) {
  Recorder* const recorder = Recorder::current();
  if (recorder != nullptr) return recorder->perform(builtins::get_grad, {x})[0].tensor;
  DistributedLayout* const layout = layout_of(x);
  return layout != nullptr ? with_layout(grad_of(x), layout) : grad_of(x);
}

DType dtype_of(const Tensor& x) { return x.dtype(); }
Place place_of(const Tensor& x) { return x.place(); }
Scalar address_of(const Tensor& x) { return reinterpret_cast<intptr_t>(x.array().bytes()); }
Scalar version_of(const Tensor& x) { return x.inplace_version(); }
Scalar stops_gradient(const Tensor& x) {
  return guarded_flag(x, "stop_gradient", !requires_grad(x));
}
Scalar needs_gradient(const Tensor& x) { return stops_gradient(x).integer() == 0; }
Scalar leaf_flag(const Tensor& x) { return guarded_flag(x, "is_leaf", is_leaf(x)); }
Scalar contiguous_flag(const Tensor& x) {
  return guarded_flag(x, "is_contiguous", x.is_contiguous());
}
Scalar gradient_flag(const Tensor& x) { return has_gradient_to_lose(x); }
// It is higher than a NumPy array's priority, so NumPy leaves `array + tensor` to the tensor, and
// the result keeps its gradient.
Scalar array_priority(const Tensor& /*x*/) { return 100; }

// `define_tensor_members` fills in the docstrings of both tables.
auto attributes = std::to_array<PyGetSetDef>({
    {"shape", get_shape},
    attribute<strides_of>("strides"),
    attribute<dtype_of>("dtype"),
    attribute<ndim_of>("ndim"),
    attribute<ops::_reverse_axes>("T"),
    attribute<version_of>("inplace_version"),
    attribute<leaf_flag>("is_leaf"),
    attribute<stops_gradient>("stop_gradient", assign_stop_gradient),
    attribute<needs_gradient>("requires_grad", assign_requires_grad),
    attribute<ops::detach>("data", assign_data),
    attribute<gradient_of>("grad", assign_grad),
    attribute<array_priority>("__array_priority__"),
    attribute<place_of>("place"),
    {"__dict__", tensor_dict},
    {},
});

constexpr int kKeywords = METH_VARARGS | METH_KEYWORDS;

auto methods = std::to_array<PyMethodDef>({
    {"backward", as_method(run_backward), kKeywords},
    {"clear_grad", as_method(run_clear_grad), METH_FASTCALL | METH_KEYWORDS},
    {"clear_gradient", as_method(run_clear_grad), METH_FASTCALL | METH_KEYWORDS},
    {"set_value", as_method(run_set_value), kKeywords},
    {"set_tensor", as_method(run_set_tensor), kKeywords},
    {"register_hook", as_method(run_register_hook), kKeywords},
    {"retain_grads", run_retain_grads, METH_NOARGS},
    {"retain_grad", run_retain_grads, METH_NOARGS},
    {"numpy", to_numpy, METH_NOARGS},
    {"to_numpy", to_numpy, METH_NOARGS},
    {"tolist", to_list, METH_NOARGS},
    {"item", to_item, METH_VARARGS},
    {"data_ptr", get<address_of, PyObject>, METH_NOARGS},
    {"numel", count_elements, METH_NOARGS},
    {"dim", get<ndim_of, PyObject>, METH_NOARGS},
    {"is_contiguous", get<contiguous_flag, PyObject>, METH_NOARGS},
    {"_has_gradient_to_lose", get<gradient_flag, PyObject>, METH_NOARGS},
    {"__array__", as_method(as_array), kKeywords},
    {"__format__", format, METH_O},
    {},
});

}  // namespace

void define_tensor_members(PyTypeObject& type) {
  static PyNumberMethods numbers{
      .nb_bool = to_bool, .nb_int = to_int, .nb_float = to_float, .nb_index = to_index};
  for (PyGetSetDef& each : attributes) {
    if (each.name != nullptr) each.doc = builtin_doc(each.name);
  }
  for (PyMethodDef& each : methods) {
    if (each.ml_name != nullptr) each.ml_doc = builtin_doc(each.ml_name);
  }
  type.tp_as_number = &numbers;
  type.tp_getset = attributes.data();
  type.tp_methods = methods.data();
  type.tp_repr = represent;
}

}  // namespace gs::python
