#include "python/native/ops/operators.h"

#include <array>

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/exchange/numpy.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"

namespace gs::python {
namespace {

using NumberSlots = PyNumberMethods;

// Returns 1 if the op should handle this operand, 0 if the operator should return NotImplemented,
// or -1 after an error. A list gives 1, so that the op raises TypeError for it. Otherwise Python
// would answer False for `x == [1, 2]`, and repeat the list for `x * [1, 2]`.
int is_operand(PyObject* object) {
  if (Py_IS_TYPE(object, &tensor_type) || PyFloat_CheckExact(object) || PyLong_Check(object))
    return 1;
  return guarded(nullptr, [&]() -> int {
    return is_tensor(object) || PyList_Check(object) || PyTuple_Check(object) ||
           PyFloat_Check(object) || is_size(object) || is_numpy_array(object) ||
           is_numpy_scalar(object);
  });
}

PyObject* call_with(WrapperCall call, PyObject* left, PyObject* right) {
  const std::array<PyObject*, 2> args{left, right};
  for (PyObject* arg : args) {
    const int accepted = is_operand(arg);
    if (accepted <= 0) return accepted < 0 ? nullptr : Py_NewRef(Py_NotImplemented);
  }
  return call(nullptr, args.data(), 2, nullptr);
}

// CPython passes no context to a slot function, so each slot gets its own instantiation, which
// remembers the wrapper to call.
template <auto Member>
struct Slot {
  static inline WrapperCall call = nullptr;

  static PyObject* apply(PyObject* operand) { return call(nullptr, &operand, 1, nullptr); }
  static PyObject* apply(PyObject* left, PyObject* right) { return call_with(call, left, right); }
  static PyObject* apply(PyObject* base, PyObject* power, PyObject* modulus) {
    return modulus == Py_None ? apply(base, power) : Py_NewRef(Py_NotImplemented);
  }
  static void bind(NumberSlots& slots, WrapperCall wrapper) {
    call = wrapper;
    slots.*Member = apply;
  }
};

struct NumberSlot {
  std::string_view name;
  void (*bind)(NumberSlots&, WrapperCall);
};

constexpr auto kNumberSlots = std::to_array<NumberSlot>({
    {"__add__", Slot<&NumberSlots::nb_add>::bind},
    {"__sub__", Slot<&NumberSlots::nb_subtract>::bind},
    {"__mul__", Slot<&NumberSlots::nb_multiply>::bind},
    {"__truediv__", Slot<&NumberSlots::nb_true_divide>::bind},
    {"__floordiv__", Slot<&NumberSlots::nb_floor_divide>::bind},
    {"__mod__", Slot<&NumberSlots::nb_remainder>::bind},
    {"__pow__", Slot<&NumberSlots::nb_power>::bind},
    {"__matmul__", Slot<&NumberSlots::nb_matrix_multiply>::bind},
    {"__and__", Slot<&NumberSlots::nb_and>::bind},
    {"__or__", Slot<&NumberSlots::nb_or>::bind},
    {"__xor__", Slot<&NumberSlots::nb_xor>::bind},
    {"__iadd__", Slot<&NumberSlots::nb_inplace_add>::bind},
    {"__isub__", Slot<&NumberSlots::nb_inplace_subtract>::bind},
    {"__imul__", Slot<&NumberSlots::nb_inplace_multiply>::bind},
    {"__itruediv__", Slot<&NumberSlots::nb_inplace_true_divide>::bind},
    {"__ifloordiv__", Slot<&NumberSlots::nb_inplace_floor_divide>::bind},
    {"__imod__", Slot<&NumberSlots::nb_inplace_remainder>::bind},
    {"__ipow__", Slot<&NumberSlots::nb_inplace_power>::bind},
    {"__imatmul__", Slot<&NumberSlots::nb_inplace_matrix_multiply>::bind},
    {"__iand__", Slot<&NumberSlots::nb_inplace_and>::bind},
    {"__ior__", Slot<&NumberSlots::nb_inplace_or>::bind},
    {"__ixor__", Slot<&NumberSlots::nb_inplace_xor>::bind},
    {"__neg__", Slot<&NumberSlots::nb_negative>::bind},
    {"__pos__", Slot<&NumberSlots::nb_positive>::bind},
    {"__abs__", Slot<&NumberSlots::nb_absolute>::bind},
    {"__invert__", Slot<&NumberSlots::nb_invert>::bind},
});

// In the order of Py_LT to Py_GE.
constexpr std::array<std::string_view, 6> kComparisons{"__lt__", "__le__", "__eq__",
                                                       "__ne__", "__gt__", "__ge__"};
std::array<WrapperCall, 6> comparisons{};

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  const WrapperCall call = comparisons[relation];
  if (call == nullptr) Py_RETURN_NOTIMPLEMENTED;
  return call_with(call, self, other);
}

}  // namespace

void bind_operator(PyTypeObject& type, std::string_view name, WrapperCall call) {
  for (const NumberSlot& slot : kNumberSlots) {
    if (slot.name == name) return slot.bind(*type.tp_as_number, call);
  }
  for (size_t relation = 0; relation < kComparisons.size(); ++relation) {
    if (kComparisons[relation] != name) continue;
    comparisons[relation] = call;
    type.tp_richcompare = compare;
    return;
  }
  fail<RuntimeError>("Tensor has no slot for {}", name);
}

}  // namespace gs::python
