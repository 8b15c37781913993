// Generated from the op registry. Do not edit.
#include "python/native/ops/wrapper.h"

namespace gs::ops {
Tensor relu(const Operand& x);
Tensor relu_(const Tensor& x);
}  // namespace gs::ops

namespace gs::generated::op_relu {

extern const OpInfo info;
extern const OpInfo in_place_info;

static PyObject* wrap_forward(PyObject* self, PyObject* const* args, Py_ssize_t count,
    PyObject* keywords) try {
  const ::gs::profiler::Span recording(::gs::profiler::Phase::Wrapper, info.name);
  ::gs::python::Arguments<1> a(info, 1, self, args, count, keywords);
  const auto& x = a.operand(0);
  return python::to_python(ops::relu(x));
} catch (const std::exception&) {
  return python::raise_current(info.name);
}

static PyObject* wrap_in_place(PyObject* self, PyObject* const* args, Py_ssize_t count,
    PyObject* keywords) try {
  const ::gs::profiler::Span recording(::gs::profiler::Phase::Wrapper, in_place_info.name);
  ::gs::python::Arguments<1> a(in_place_info, 1, self, args, count, keywords);
  const auto& x = a.target(0);
  return python::to_python(ops::relu_(x));
} catch (const std::exception&) {
  return python::raise_current(in_place_info.name);
}

}  // namespace gs::generated::op_relu

namespace gs::generated {
namespace {

const python::WrapperRegistration wrappers("gs", std::initializer_list<python::Wrapper>{
    {
        .name = "relu",
        .call = op_relu::wrap_forward,
        .doc = "relu(x, *, name=None)\n"
               "--\n"
               "\n"
               "Replaces negative values with zero.",
        .method_doc = "relu($self, /, *, name=None)\n"
                      "--\n"
                      "\n"
                      "Replaces negative values with zero.",
    },
    {
        .name = "relu_",
        .call = op_relu::wrap_in_place,
        .doc = "relu_(x, *, name=None)\n"
               "--\n"
               "\n"
               "Replaces negative values with zero.\n"
               "\n"
               "Writes the result into `x`, and returns that.",
        .method_doc = "relu_($self, /, *, name=None)\n"
                      "--\n"
                      "\n"
                      "Replaces negative values with zero.\n"
                      "\n"
                      "Writes the result into `x`, and returns that.",
    },
});

}  // namespace
}  // namespace gs::generated
