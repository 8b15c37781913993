#include "python/native/programs/traced_reads.h"

#include "python/native/base/errors.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/ops/modes.h"
#include "python/native/programs/static_variables.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/writes/transfer.h"
#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs::python {
namespace {

// This is null until the first Size is made. It is never released, since the module is never
// unloaded.
PyObject* size_type = nullptr;

bool is_static(const Recorder& recorder) { return recorder.style() == Recorder::Style::Static; }

bool is_variable(const Tensor& tensor) {
  return tensor.defined() && tensor.array().storage().is_placeholder();
}

bool ask(const char* question, PyObject* about) {
  const Object function = provided(question);
  return Object(PyObject_CallFunctionObjArgs(function.get(), about, nullptr)).get() == Py_True;
}

// Throws for a persistent variable that the startup program has yet to initialise. What Python read
// of it now would be baked into the program that is being built.
void refuse_uninitialised(const Tensor& tensor, const Recorder& recorder) {
  TensorList holders = recorder.state();
  holders.push_back(tensor);
  for (const Tensor& each : holders) {
    auto* const object = static_cast<PyObject*>(each.impl()->embedder_object);
    if (object == nullptr || !each.array().shares_storage(tensor.array())) continue;
    if (!ask("awaits_values", object)) continue;
    fail<RuntimeError>(
        "a persistent variable has no values until the startup program has run; in a scope other "
        "than the first, read them with get_value()");
  }
}

// The engine knows only the local parts of distributed tensors.
TensorList run_unrecorded(const TensorList& outputs, const std::optional<TensorList>& inputs,
                          TensorList seeds, const BackwardOptions& options) {
  for (const Tensor& each : outputs) refuse_eager_variable(each);
  for (const Tensor& each : seeds) refuse_eager_variable(each);
  agree_on_outputs(outputs);
  for (size_t i = 0; i < std::min(seeds.size(), outputs.size()); ++i) {
    seeds[i] = local_part(seeds[i], outputs[i]);
  }
  if (!inputs) {
    backward(outputs, seeds, options);
    return {};
  }
  TensorList results = grad(outputs, *inputs, seeds, options);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = with_layout(results[i], layout_of((*inputs)[i]));
  }
  return results;
}

}  // namespace

bool PythonRecorder::is_state(const Tensor& tensor) {
  if (layout_of(tensor) != nullptr) fail_unsupported("a distributed tensor");
  auto* const object = static_cast<PyObject*>(tensor.impl()->embedder_object);
  return object != nullptr && (!is_static(*this) || ask("takes_as_state", object));
}

bool PythonRecorder::is_persistent(const Tensor& tensor) {
  auto* const object = static_cast<PyObject*>(tensor.impl()->embedder_object);
  return object != nullptr && ask("holds_state", object);
}

bool PythonRecorder::is_idle() { return is_static(*this) && ask("runs_at_once", nullptr); }

void PythonRecorder::see_variables(const TensorList& tensors) {
  release_new_variables();
  for (const Tensor& each : tensors) make_variable(each, declared_shape(each));
}

Recorder& recorder_in(PyObject* capsule) {
  auto* const recorder = dynamic_cast<Recorder*>(mode_in(capsule).get());
  if (recorder == nullptr) fail<TypeError>("takes a recorder");
  return *recorder;
}

bool is_size(PyObject* object) { return reinterpret_cast<PyObject*>(Py_TYPE(object)) == size_type; }

PyObject* to_python(const Number& number, Recorder& recorder) {
  Object value(to_python(number.value));
  if (number.slot == program::kAbsent) return value.release();
  if (size_type == nullptr) size_type = provided("Size").release();
  const Object owner(mode_to_python(dynamic_cast<PythonRecorder&>(recorder).shared_from_this()));
  return Object(PyObject_CallFunction(size_type, "OiO", value.get(), number.slot, owner.get()))
      .release();
}

Recorder& recorder_of(PyObject* size) {
  return recorder_in(Object::share(size).attribute("_recorder").get());
}

Number number_of(PyObject* size, const Recorder* recorder) {
  const Object held = Object::share(size);
  const auto slot =
      static_cast<program::Slot>(read<int64_t>(held.attribute("_slot").get(), "slot"));
  const Number number{read<Scalar>(held.attribute("_value").get(), "value"), slot};
  Recorder& owner = recorder_of(size);
  if (&owner == recorder) return number;
  if (recorder != nullptr && is_static(owner)) {
    fail<RuntimeError>("got a size of another program's variable; read the shape again");
  }
  owner.guard(number);
  return {number.value};
}

Number trace_number(PyObject* object, Recorder& recorder) {
  if (is_size(object)) return number_of(object, &recorder);
  return recorder.perform(builtins::item, {unwrap(object)})[0].number;
}

Scalar trace_size_argument(PyObject* size, const char* argument, int32_t position) {
  Recorder* const recorder = Recorder::current();
  const Number number = number_of(size, recorder);
  if (recorder != nullptr) recorder->note({argument, position, number});
  return number.value;
}

PyObject* traced_shape(const Tensor& tensor, Recorder& recorder) {
  Object list(PyList_New(0));
  for (const Number& size : recorder.sizes_of(tensor)) {
    check(PyList_Append(list.get(), Object(to_python(size, recorder)).get()));
  }
  return list.release();
}

PyObject* traced_size(const Tensor& tensor, Recorder& recorder) {
  Number count{1};
  for (const Number& size : recorder.sizes_of(tensor)) count = recorder.calculate(count, "*", size);
  return to_python(count, recorder);
}

void guard_item(PyObject* tensor, Recorder& recorder, bool truth_only) {
  if (is_static(recorder)) return refuse_uninitialised(unwrap(tensor), recorder);
  const Number number = trace_number(tensor, recorder);
  truth_only ? void(recorder.compare(number, "!=", {0})) : recorder.guard(number);
}

void refuse_variable(const Tensor& tensor) {
  if (!is_variable(tensor)) return;
  fail<RuntimeError>(
      "a variable of static mode has no values until its program runs; fetch them with "
      "Executor.run, and choose between tensors with where()");
}

void guard_value_read(const Tensor& tensor) {
  refuse_variable(tensor);
  Recorder* const recorder = Recorder::current();
  if (recorder == nullptr) return;
  if (is_static(*recorder)) return refuse_uninitialised(tensor, *recorder);
  const Tensor values(clone(recorder->stand_in_for(tensor).array(), tensor.dtype(), {}));
  recorder->perform(builtins::expect_values, {tensor, values});
}

Tensor traced_values_of(const Tensor& tensor) {
  Recorder* const recorder = Recorder::current();
  return recorder != nullptr ? recorder->stand_in_for(tensor) : tensor;
}

bool guarded_flag(const Tensor& tensor, std::string_view name, bool flag) {
  Recorder* const recorder = recorder_for(tensor);
  // In static mode, what needs a gradient is settled as the program is built.
  if (recorder == nullptr || (is_static(*recorder) && name != "is_contiguous")) return flag;
  const bool present = program::flag_of(recorder->stand_in_for(tensor), name);
  recorder->perform(builtins::expect_flag, {tensor, name, present});
  return present;
}

Recorder* recorder_for(const Tensor& tensor) {
  Recorder* const recorder = Recorder::current();
  const bool repeats = recorder != nullptr && (!is_static(*recorder) || is_variable(tensor) ||
                                               recorder->is_computed(tensor));
  return repeats ? recorder : nullptr;
}

Tensor as_constant(Tensor tensor) {
  if (Recorder* const recorder = Recorder::current()) recorder->add_constant(tensor);
  return tensor;
}

void reject_if_tracing(const char* what, const Tensor& tensor) {
  Recorder* const recorder = Recorder::current();
  if (recorder != nullptr && (!is_static(*recorder) || is_variable(tensor)))
    recorder->fail_unsupported(what);
}

void run_mutating_builtin(const OpInfo& builtin, const Values& args) {
  if (Recorder* const recorder = recorder_for(args[0].as<Tensor>())) {
    recorder->perform(builtin, args);
    return;
  }
  for (const Tensor& each : tensors_in(args)) refuse_eager_variable(each);
  const Suspension unseen(program::is_recorder);
  builtin.boxed(args);
}

TensorList run_pass(const TensorList& outputs, const std::optional<TensorList>& inputs,
                    const TensorList& seeds, const BackwardOptions& options) {
  Recorder* const recorder = Recorder::current();
  if (recorder == nullptr) return run_unrecorded(outputs, inputs, seeds, options);
  Values args{outputs, seeds, options.retain_graph, options.create_graph};
  if (inputs) args.insert(args.end(), {*inputs, options.allow_unused, options.no_grad_vars});
  TensorList results;
  for (auto& each : recorder->perform(inputs ? builtins::grad : builtins::backward, args)) {
    results.push_back(each.tensor);
  }
  return results;
}

Tensor transfer_recorded(const Tensor& x, Place place, DType dtype) {
  refuse_eager_variable(x);
  Recorder* const recorder = x.place() == place ? nullptr : Recorder::current();
  if (DistributedLayout* const layout = layout_of(x); layout != nullptr && x.place() != place) {
    const LocalScope local_scope;
    return with_layout(transfer(x, place, dtype), layout);
  }
  if (recorder == nullptr) return transfer(x, place, dtype);
  return recorder->perform(builtins::to, {x, dtype, program::place_argument(place)})[0].tensor;
}

}  // namespace gs::python
