// The extension module: its functions that are not ops, and its set-up.
#include <array>

#include "kernels/cpu/isa.h"
#include "runtime/autograd/engine.h"
#include "runtime/autograd/grad_mode.h"
#include "runtime/core/message.h"
#include "runtime/core/random.h"
#include "runtime/core/thread_pool.h"
#include "runtime/python/host.h"
#include "runtime/python/op_table.h"
#include "runtime/python/wrapper.h"

namespace gs::python {
namespace {

// The package's typed functions stand in front of these, and check the number of arguments.
template <auto Function>
PyObject* exposed(PyObject* /*module*/, PyObject* argument) {
  return guarded(nullptr, [&]() -> PyObject* {
    if constexpr (std::is_void_v<decltype(Function(argument))>) {
      Function(argument);
      Py_RETURN_NONE;
    } else {
      return Function(argument);
    }
  });
}

PyObject* strings(const std::vector<std::string>& texts) {
  Object list(PyList_New(0));
  for (const std::string& text : texts)
    check(PyList_Append(list.get(), Object(to_python(text)).get()));
  return list.release();
}

void set_seed(PyObject* value) {
  seed(PyLong_AsUnsignedLongLongMask(Object(PyNumber_Index(value)).get()));
}
void set_threads(PyObject* count) { set_num_threads(read<int64_t>(count, "count")); }
void set_dtype(PyObject* dtype) { set_default_dtype(read<DType>(dtype, "dtype")); }
PyObject* get_threads(PyObject* /*unused*/) { return to_python(Scalar(get_num_threads())); }
PyObject* get_dtype(PyObject* /*unused*/) { return to_python(to_string(default_dtype())); }
PyObject* get_isa(PyObject* /*unused*/) { return to_python(cpu::active_isa()); }
PyObject* get_isas(PyObject* /*unused*/) { return strings(cpu::available_isas()); }
PyObject* get_grad_mode(PyObject* /*unused*/) { return to_python(Scalar(is_grad_enabled())); }

PyObject* swap_grad_mode(PyObject* enabled) {
  const bool before = is_grad_enabled();
  set_grad_enabled(read<bool>(enabled, "mode"));
  return to_python(Scalar(before));
}

// With no inputs it is `backward`, and else `grad`.
PyObject* run_pass(PyObject* /*module*/, PyObject* args) {
  PyObject* outputs = nullptr;
  PyObject* inputs = nullptr;
  PyObject* seeds = nullptr;
  PyObject* retain = nullptr;
  PyObject* create = nullptr;
  PyObject* unused = nullptr;
  if (PyArg_UnpackTuple(args, "run_backward", 6, 6, &outputs, &inputs, &seeds, &retain, &create,
                        &unused) == 0) {
    return nullptr;
  }
  return guarded(inputs == Py_None ? "backward" : "grad", [&] {
    const BackwardOptions options{.retain_graph = read<std::optional<bool>>(retain, "retain_graph"),
                                  .create_graph = read<bool>(create, "create_graph"),
                                  .allow_unused = read<bool>(unused, "allow_unused")};
    const auto roots = read<TensorList>(outputs, "outputs");
    const auto gradients = read<TensorList>(seeds, "grad_outputs");
    if (inputs != Py_None) {
      return to_python(grad(roots, read<TensorList>(inputs, "inputs"), gradients, options));
    }
    backward(roots, gradients, options);
    Py_RETURN_NONE;
  });
}

auto functions = std::to_array<PyMethodDef>({
    {"_seed", exposed<set_seed>, METH_O},
    {"_set_num_threads", exposed<set_threads>, METH_O},
    {"_get_num_threads", exposed<get_threads>, METH_NOARGS},
    {"_set_default_dtype", exposed<set_dtype>, METH_O},
    {"_get_default_dtype", exposed<get_dtype>, METH_NOARGS},
    {"_active_isa", exposed<get_isa>, METH_NOARGS},
    {"_available_isas", exposed<get_isas>, METH_NOARGS},
    {"_is_grad_enabled", exposed<get_grad_mode>, METH_NOARGS},
    {"_swap_grad_mode", exposed<swap_grad_mode>, METH_O},
    {"_run_backward", run_pass, METH_VARARGS},
    {"_op_table", exposed<describe_ops>, METH_NOARGS},
    {},
});

PyModuleDef definition{PyModuleDef_HEAD_INIT, "gradsmith._C", "The compiled core.", -1,
                       functions.data()};

Object package_folder() {
  const Object folders = import("gradsmith").attribute("__path__");
  return Object(PyUnicode_FromFormat("%U/", Object(PySequence_GetItem(folders.get(), 0)).get()));
}

PyObject* create_module() {
  load_dtypes();
  define_tensor_object(tensor_type);
  define_tensor_members(tensor_type);
  define_tensor_indexing(tensor_type);
  define_tensor_operators(tensor_type);
  Object module(PyModule_Create(&definition));
  check(PyModule_AddType(module.get(), &tensor_type));
  check(PyModule_AddStringConstant(module.get(), "__version__", GS_VERSION));
  install_wrappers(module.get(), tensor_type);
  install_host_hooks(package_folder());
  return module.release();
}

}  // namespace
}  // namespace gs::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python derives the name from the module's.
PyMODINIT_FUNC PyInit__C() { return gs::python::guarded(nullptr, gs::python::create_module); }
