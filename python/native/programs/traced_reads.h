// What the Python bindings tell a recorder besides op calls: the sizes and values that Python
// reads, and the changes that it makes. A `Size` is the Python object for a number that may differ
// in a run.
#pragma once

#include "python/native/base/object.h"
#include "runtime/autograd/engine/engine.h"
#include "runtime/program/builtins.h"
#include "runtime/program/tracing/recorder.h"

namespace gs::python {

using program::Number;
using program::Recorder;
namespace builtins = program::builtins;

// The recorder that asks the Python package which tensors are state, and when static mode is idle.
class PythonRecorder final : public Recorder, public std::enable_shared_from_this<PythonRecorder> {
 public:
  using Recorder::Recorder;

 private:
  bool is_state(const Tensor& tensor) override;
  bool is_persistent(const Tensor& tensor) override;
  bool is_idle() override;
  void see_variables(const TensorList& tensors) override;
};

// Returns the recorder in a mode's capsule (see python/native/ops/modes.h).
Recorder& recorder_in(PyObject* capsule);

bool is_size(PyObject* object);
// Returns a plain Python number for a constant, and a Size for a number that has a slot.
PyObject* to_python(const Number& number, Recorder& recorder);
// Returns the traced number in a Size. If the Size belongs to a recorder other than `recorder`,
// which may be null, its value is guarded there and returned as a constant.
Number number_of(PyObject* size, const Recorder* recorder);
// The recorder that a Size belongs to.
Recorder& recorder_of(PyObject* size);

// Turns a Size, or a tensor with one element, into a number that each run computes afresh.
Number trace_number(PyObject* object, Recorder& recorder);
// Returns a Size's value, and tells the recorder, if there is one, that this argument of the next
// op comes from it.
Scalar trace_size_argument(PyObject* size, const char* argument, int32_t position);

// These return `Tensor.shape` and `Tensor.size`, with a Size for whatever may differ in a run.
PyObject* traced_shape(const Tensor& tensor, Recorder& recorder);
PyObject* traced_size(const Tensor& tensor, Recorder& recorder);
// Guards the only element of a tensor, which Python has read. With `truth_only`, the guard tests
// only whether it is zero.
void guard_item(PyObject* tensor, Recorder& recorder, bool truth_only);

// Returns the tensor that Python must read in place of this one: its stand-in, if it has one.
Tensor traced_values_of(const Tensor& tensor);
// Returns a flag that Python reads, and guards it if the tensor is being traced. `flag` is its
// value on the tensor itself, and `name` is as for `builtins::expect_flag`.
bool guarded_flag(const Tensor& tensor, std::string_view name, bool flag);

// Call this before Python reads a tensor's values. It throws for a variable of static mode, and
// guards the values of any other traced tensor.
void guard_value_read(const Tensor& tensor);
// Throws for a variable of static mode.
void refuse_variable(const Tensor& tensor);
// Returns the recorder that must trace a change to this tensor, or null. In static mode, a change
// to a tensor that is not a variable happens eagerly.
Recorder* recorder_for(const Tensor& tensor);
// Tells the recorder, if any, that a tensor was just made from data, and returns the tensor.
Tensor as_constant(Tensor tensor);
// Throws if the thread is being traced, since a run could not repeat `what`. Static mode allows it
// to happen eagerly, unless `tensor` is a variable.
void reject_if_tracing(const char* what, const Tensor& tensor = {});
// Runs a builtin that changes its first argument, and records it if that tensor is being traced.
void run_mutating_builtin(const OpInfo& builtin, const Values& args);
inline void change_stop_gradient(const Tensor& tensor, bool stop) {
  run_mutating_builtin(builtins::set_stop_gradient, {tensor, stop});
}
// Runs `grad` if there are inputs, and otherwise `backward`. A recorder traces it as one
// instruction.
TensorList run_pass(const TensorList& outputs, const std::optional<TensorList>& inputs,
                    const TensorList& seeds, const BackwardOptions& options);
// Like `gs::transfer`, but a recorder traces it, and a distributed tensor keeps its layout.
Tensor transfer_recorded(const Tensor& x, Place place, DType dtype);

}  // namespace gs::python
