// The module `_binding`, through which the adapters for PyTorch and JAX call the C interface.
#include "python/native/export/reader.h"
#include "python/native/export/torch_shortcut.h"

namespace gs::binding {
namespace {

// infer(target, values, batch_rank, default_dtype, wanted, has_stand_ins)
// returns ([Spec, ...], differentiable, saved).
PyObject* infer(PyObject* const* args) {
  Reader reader(args[0]);
  const GsCall call = reader.call(args[1], args[2], args[3], false);
  GsInference inference;
  inference.wanted = int_of(args[4]);
  inference.has_stand_ins = args[5] == Py_True ? 1 : 0;
  reader.infer(call, inference);
  const Owned results = own(PyList_New(0));
  for (const GsResultType& type : std::span(inference.results, inference.result_count)) {
    unless_error(PyList_Append(results.get(), reader.spec(type).get()));
  }
  return Py_BuildValue("OKK", results.get(), inference.differentiable, inference.saved);
}

// run(target, values, batch_rank, default_dtype, steps, outputs, threads, parallel_for, stream)
PyObject* run(PyObject* const* args) {
  Reader reader(args[0]);
  GsCall call = reader.call(args[1], args[2], args[3], true);
  const std::span steps = reader.each(args[4], int_of);
  call.steps = steps.data();
  call.step_length = steps.size();
  const auto outputs =
      reader.each(args[5], [&](PyObject* one) { return reader.tensor(one, true); });
  call.context.threads = static_cast<int32_t>(int_of(args[6]));
  call.context.parallel_for = address_of<decltype(GsContext::parallel_for)>(args[7]);
  call.context.stream = address_of<void*>(args[8]);
  reader.run(call, outputs);
  return Py_NewRef(Py_None);
}

template <PyObject* (*Function)(PyObject* const*), Py_ssize_t Count>
PyMethodDef method(const char* name) {
  const auto call = +[](PyObject*, PyObject* const* args, Py_ssize_t count) -> PyObject* {
    if (count != Count) return PyErr_Format(PyExc_TypeError, "takes %zd arguments", Count);
    try {
      return Function(args);
    } catch (const PythonError&) {
      return nullptr;
    } catch (const std::bad_alloc&) {
      return PyErr_NoMemory();
    }
  };
  return {name, std::bit_cast<PyCFunction>(call), METH_FASTCALL, nullptr};
}

}  // namespace
}  // namespace gs::binding

PyMODINIT_FUNC PyInit__binding() {  // NOLINT(bugprone-reserved-identifier): Python's name for it.
  using namespace gs::binding;
  static std::array methods{method<infer, 6>("infer"),
                            method<run, 9>("run"),
                            method<try_forward, 2>("try_forward"),
                            method<try_in_place, 2>("try_in_place"),
                            method<try_backward, 3>("try_backward"),
                            PyMethodDef{}};
  static PyModuleDef module{PyModuleDef_HEAD_INIT, "_binding", nullptr, 0, methods.data()};
  return PyModuleDef_Init(&module);
}
