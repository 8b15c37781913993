// What the Python layer tells a recorder, beyond op calls: the sizes and values that it reads.
#pragma once

#include "python/native/base/object.h"
#include "runtime/autograd/engine/engine.h"
#include "runtime/program/builtins.h"
#include "runtime/program/tracing/recorder.h"

namespace gs::python {

using program::Number;
using program::Recorder;
namespace builtins = program::builtins;

class HostRecorder final : public Recorder, public std::enable_shared_from_this<HostRecorder> {
 public:
  using Recorder::Recorder;

 private:
  bool is_state(const Tensor& tensor) override;
  bool is_persistent(const Tensor& tensor) override;
  bool is_idle() override;
  void see_variables(const TensorList& tensors) override;
};

// The recorder in a capsule of modes.h.
Recorder& recorder_in(PyObject* capsule);

bool is_size(PyObject* object);
// A plain number if it has no slot, and else a Size.
PyObject* to_python(const Number& number, Recorder& recorder);
// The Size as the recorder knows it. For any other recorder, and for none, it is guarded.
Number number_of(PyObject* size, const Recorder* recorder);
// The recorder that a Size belongs to.
Recorder& recorder_of(PyObject* size);

// A Size or a tensor with one element, as a number that a run will find again.
Number follow(PyObject* object, Recorder& recorder);
// Tells the recorder, if there is one, that an argument of the next op is this Size.
Scalar noted(PyObject* size, const char* argument, int32_t position);

// `shape` and `size`, with a Size for what may differ in a run.
PyObject* followed_shape(const Tensor& tensor, Recorder& recorder);
PyObject* followed_size(const Tensor& tensor, Recorder& recorder);
// The host has read the one element of a tensor, or only whether it is zero.
void guard_item(PyObject* tensor, Recorder& recorder, bool truth_only);

// The tensor whose values the host must read for this one: in a rehearsal, its stand-in.
Tensor as_recorded(const Tensor& tensor);
// Returns the flag, which is as for `builtins::expect_flag`.
bool guarded_flag(const Tensor& tensor, std::string_view name, bool flag);

// Before values go to the host. Throws for a variable of static mode, and guards those of others.
void before_read(const Tensor& tensor);
// Throws for a variable of static mode.
void refuse_variable(const Tensor& tensor);
// The recorder that must repeat a change to this tensor, if any. In static mode, a change to a
// tensor that is no variable happens at once.
Recorder* recorder_for(const Tensor& tensor);
// Marks a tensor that was just made from data, and returns it.
Tensor as_constant(Tensor tensor);
// A run would not repeat this. In static mode it just happens, unless it concerns a variable.
void not_repeated(const char* what, const Tensor& tensor = {});
// Runs a builtin that changes its first argument, for the recorder to see if it must.
void change(const OpInfo& builtin, const Values& args);
inline void change_stop_gradient(const Tensor& tensor, bool stop) {
  change(builtins::set_stop_gradient, {tensor, stop});
}
// `grad` if there are inputs, and else `backward`.
TensorList run_pass(const TensorList& outputs, const std::optional<TensorList>& inputs,
                    const TensorList& seeds, const BackwardOptions& options);
// A differentiable copy, as `gs::transfer` makes.
Tensor transfer_recorded(const Tensor& x, Place place, DType dtype);

}  // namespace gs::python
