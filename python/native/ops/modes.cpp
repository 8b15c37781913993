#include "python/native/ops/modes.h"

#include "python/native/base/values.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/auto_cast.h"
#include "runtime/dispatch/nan_check.h"

namespace gs::python {
namespace {

using Mode = std::shared_ptr<Interceptor>;
constexpr const char* kCapsuleName = "gradsmith.mode";

// What the op's float inputs promote to; without any, the dtype of its first input or its result.
std::optional<DType> working_dtype(const OpInfo& op, const TensorList& inputs,
                                   const Values& results) {
  const TensorList tensors = inputs.empty() ? tensors_in(results) : inputs;
  if (tensors.empty()) return std::nullopt;
  DType dtype = tensors[0].dtype();
  for (const Tensor& each : tensors) {
    if (!is_float(each.dtype()) || (op.targets != 0 && !is_fused(op.body))) continue;
    const bool promotes = is_float(dtype) && !is_float8(dtype) && !is_float8(each.dtype());
    dtype = promotes ? promote_types(dtype, each.dtype()) : std::max(dtype, each.dtype());
  }
  return dtype;
}

class OpCounter final : public Interceptor {
 public:
  explicit OpCounter(PyObject* counts) : counts_(Object::share(counts)) {}

  Values intercept(const OpInfo& op, Values args, const Continuation& next) override {
    const Suspension inner_ops(*this);
    const TensorList inputs = tensors_in(args);
    Values results = next(std::move(args));
    if (const auto dtype = working_dtype(op, inputs, results)) count(op.name, to_string(*dtype));
    return results;
  }
  bool sees_backward() const override { return false; }

 private:
  void count(const char* op, const std::string& dtype) const {
    const Object row(PyObject_CallMethod(counts_.get(), "setdefault", "s{}", op));
    const Object before(PyObject_CallMethod(row.get(), "get", "si", dtype.c_str(), 0));
    const Object after(to_python(Scalar(read<int64_t>(before.get(), "count") + 1)));
    check(PyMapping_SetItemString(row.get(), dtype.c_str(), after.get()));
  }

  Object counts_;
};

}  // namespace

const Mode& mode_in(PyObject* capsule) {
  const void* held = PyCapsule_GetPointer(capsule, kCapsuleName);
  if (held == nullptr) throw PythonError();
  return *static_cast<const Mode*>(held);
}

PyObject* mode_to_python(Mode mode) {
  auto held = std::make_unique<Mode>(std::move(mode));
  Object capsule(
      PyCapsule_New(held.get(), kCapsuleName, [](PyObject* self) { delete &mode_in(self); }));
  static_cast<void>(held.release());
  return capsule.release();
}

PyObject* make_auto_cast(PyObject* enabled, PyObject* dtype, PyObject* promotes,
                         PyObject* classes) {
  AutoCast::Options options{.enabled = read<bool>(enabled, "enable"),
                            .dtype = read<DType>(dtype, "dtype"),
                            .promotes = read<bool>(promotes, "use_promote")};
  PyObject* key = nullptr;
  PyObject* is_low = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(classes, &position, &key, &is_low) != 0;) {
    const char* registry = nullptr;
    const char* name = nullptr;
    if (PyArg_ParseTuple(key, "ss", &registry, &name) == 0) throw PythonError();
    options.classes[find_op(name, registry)] = is_low == Py_True ? Amp::Low : Amp::Fp32;
  }
  return mode_to_python(std::make_shared<AutoCast>(std::move(options)));
}

PyObject* current_auto_cast() {
  std::shared_ptr<AutoCast> current = AutoCast::current();
  return current && current->options().enabled ? mode_to_python(std::move(current))
                                               : Py_NewRef(Py_None);
}

PyObject* make_nan_check() { return mode_to_python(std::make_shared<NanCheck>()); }

PyObject* make_op_counter(PyObject* counts) {
  return mode_to_python(std::make_shared<OpCounter>(counts));
}

void enter_mode(PyObject* mode) { activate(mode_in(mode)); }

void leave_mode(PyObject* mode) { deactivate(*mode_in(mode)); }

}  // namespace gs::python
