#include "python/native/ops/op_table.h"

#include <array>

#include "python/native/base/values.h"
#include "runtime/dispatch/op.h"

namespace gs::python {
namespace {

// In the order of the enumerations.
constexpr std::array kTypes{"Tensor", "Tensor[]", "Scalar",  "float",   "int",  "bool",
                            "str",    "int[]",    "float[]", "Padding", "DType"};
constexpr std::array kBodies{"elementwise", "rowwise", "composite", "kernel", "view"};
constexpr std::array kAmpClasses{"follow", "low", "fp32", "keep"};

void append(const Object& list, PyObject* item) {
  check(PyList_Append(list.get(), Object(item).get()));
}

Object types_by_name(std::span<const ArgInfo> args) {
  Object types(PyDict_New());
  for (const ArgInfo& arg : args) {
    const Object type(PyUnicode_FromFormat("%s%s", kTypes[static_cast<size_t>(arg.type)],
                                           arg.optional ? "?" : ""));
    check(PyDict_SetItemString(types.get(), arg.name, type.get()));
  }
  return types;
}

PyObject* describe_op(const OpInfo& op) {
  const Object dtypes(PyList_New(0));
  for (size_t i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (op.dtypes.contains(dtype)) append(dtypes, to_python(to_string(dtype)));
  }
  const Object targets(PyList_New(0));
  for (size_t i = 0; i < op.args.size(); ++i) {
    if ((op.targets >> i & 1) != 0) append(targets, PyUnicode_FromString(op.args[i].name));
  }
  const Object aliases(
      PyUnicode_Split(Object(PyUnicode_FromString(op.aliases)).get(), nullptr, -1));
  return Py_BuildValue("{ss sO ss sO sO sO sO sO ss ss}", "name", op.name, "aliases", aliases.get(),
                       "body", kBodies[static_cast<size_t>(op.body)], "args",
                       types_by_name(op.args).get(), "outputs", types_by_name(op.outputs).get(),
                       "dtypes", dtypes.get(), "targets", targets.get(), "differentiable",
                       op.differentiable ? Py_True : Py_False, "amp",
                       kAmpClasses[static_cast<size_t>(op.amp)], "entry", op.entry);
}

}  // namespace

PyObject* describe_ops(PyObject* registry) {
  Object list(PyList_New(0));
  for (const OpInfo* op : all_ops(read<std::string_view>(registry, "registry"))) {
    append(list, describe_op(*op));
  }
  return list.release();
}

}  // namespace gs::python
