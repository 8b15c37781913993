#include "python/native/programs/recorder_bindings.h"

#include <algorithm>
#include <array>

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/ops/modes.h"
#include "python/native/programs/program_bindings.h"
#include "python/native/programs/static_variables.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"

namespace gs::python {
namespace {

constexpr std::array<std::string_view, 2> kStyles{"rehearse", "declare"};

const Tensor& tensor_in(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object);
}

Recorder& at_work() {
  Recorder* const recorder = Recorder::current();
  if (recorder == nullptr) fail<RuntimeError>("no program is being recorded");
  return *recorder;
}

Object by_slot(const Recorder& recorder, const TensorList& tensors, bool held_only) {
  Object all(PyDict_New());
  for (const Tensor& tensor : tensors) {
    if (held_only && tensor.impl()->embedder_object == nullptr) continue;
    const Object slot(PyLong_FromLong(recorder.known_slot(tensor).value_or(program::kAbsent)));
    check(PyDict_SetItem(all.get(), slot.get(), Object(to_python(tensor)).get()));
  }
  return all;
}

// The operands of a binary operation, as traced by the recorder of the Size among them.
struct Operands {
  Operands(PyObject* first, PyObject* second)
      : recorder(
            &recorder_of((is_size(first) && is_open(first)) || !is_size(second) ? first : second)),
        left(number(first)),
        right(number(second)) {}

  static bool is_open(PyObject* size) { return !recorder_of(size).is_finished(); }
  Number number(PyObject* object) const {
    return is_size(object) ? number_of(object, recorder) : Number{read<Scalar>(object, "other")};
  }

  Recorder* recorder;
  Number left;
  Number right;
};

}  // namespace

PyObject* make_recorder(PyObject* style) {
  const auto name = read<std::string_view>(style, "style");
  const auto* const found = std::find(kStyles.begin(), kStyles.end(), name);
  if (found == kStyles.end()) fail<ValueError>("there is no style '{}'", name);
  const auto chosen = static_cast<Recorder::Style>(found - kStyles.begin());
  return mode_to_python(std::make_shared<PythonRecorder>(chosen));
}

PyObject* copy_recorder(PyObject* recorder, PyObject* for_test) {
  const Recorder& source = recorder_in(recorder);
  const auto copy = std::make_shared<PythonRecorder>(source.style());
  copy->continue_from(source, read<bool>(for_test, "for_test") ? program::for_test(source.program())
                                                               : source.program());
  return mode_to_python(copy);
}

PyObject* recording_style() {
  const Recorder* const recorder = Recorder::current();
  if (recorder == nullptr) Py_RETURN_NONE;
  return to_python(kStyles[static_cast<size_t>(recorder->style())]);
}

PyObject* unrecorded(PyObject* function) {
  const Suspension unseen(program::is_recorder);
  return PyObject_CallNoArgs(function);
}

void give_up(PyObject* reason) {
  if (Recorder* const recorder = Recorder::current()) {
    recorder->fail_unsupported(std::string(read<std::string_view>(reason, "reason")));
  }
}

void set_trains(PyObject* recorder, PyObject* trains) {
  recorder_in(recorder).set_trains(read<bool>(trains, "trains"));
}

PyObject* take_ran_backward(PyObject* recorder) {
  return PyBool_FromLong(recorder_in(recorder).take_ran_backward());
}

PyObject* finish_recorder(PyObject* recorder) {
  recorder_in(recorder).finish();
  return to_python(recorder_in(recorder).failure());
}

void add_input(PyObject* recorder, PyObject* sample, PyObject* name, PyObject* shape) {
  if (layout_of(tensor_in(sample)) != nullptr)
    fail<TypeError>("a program takes no distributed tensor");
  recorder_in(recorder).add_input(tensor_in(sample),
                                  std::string(read<std::string_view>(name, "name")),
                                  read<Ints>(shape, "shape"));
}

PyObject* slot_of(PyObject* recorder, PyObject* object, PyObject* takes_in) {
  Recorder& owner = recorder_in(recorder);
  std::optional<program::Slot> slot;
  if (is_size(object)) {
    if (&recorder_of(object) == &owner) slot = number_of(object, &owner).slot;
  } else {
    const Tensor& tensor = tensor_in(object);
    slot = read<bool>(takes_in, "takes_in") ? owner.slot_of(tensor) : owner.known_slot(tensor);
  }
  return slot ? PyLong_FromLong(*slot) : Py_NewRef(Py_None);
}

PyObject* recorded_tensors(PyObject* recorder, PyObject* held_only) {
  const Recorder& owner = recorder_in(recorder);
  const bool held = read<bool>(held_only, "held_only");
  release_new_variables();
  return PyTuple_Pack(3, by_slot(owner, owner.inputs(), held).get(),
                      by_slot(owner, owner.state(), held).get(),
                      by_slot(owner, owner.results(), held).get());
}

PyObject* recorded_length(PyObject* recorder) {
  const program::Program& program = recorder_in(recorder).program();
  return PyLong_FromSize_t(program.slot_count + program.instructions.size());
}

PyObject* recorded_program(PyObject* recorder, PyObject* outputs, PyObject* names) {
  program::Program program = recorder_in(recorder).program();
  for (size_t i = 0; i < program.state.size(); ++i) {
    const Object name(PySequence_GetItem(names, static_cast<Py_ssize_t>(i)));
    program.state[i].name = read<std::string_view>(name.get(), "name");
  }
  set_outputs(program, outputs);
  return program_to_python(std::move(program));
}

PyObject* calculate_size(PyObject* left, PyObject* operation, PyObject* right) {
  const Operands both(left, right);
  const auto symbol = read<std::string_view>(operation, "operation");
  return to_python(both.recorder->calculate(both.left, symbol, both.right), *both.recorder);
}

PyObject* compare_size(PyObject* left, PyObject* relation, PyObject* right) {
  const Operands both(left, right);
  const auto symbol = read<std::string_view>(relation, "relation");
  return PyBool_FromLong(both.recorder->compare(both.left, symbol, both.right));
}

PyObject* follow_item(PyObject* tensor) {
  tensor_in(tensor);
  Recorder& recorder = at_work();
  return to_python(trace_number(tensor, recorder), recorder);
}

PyObject* without_gradient(PyObject* tensor, PyObject* sources, PyObject* name) {
  const Values args{tensor_in(tensor), read<TensorList>(sources, "sources"),
                    read<std::string_view>(name, "name")};
  return to_python(at_work().perform(builtins::py_layer_result, args)[0].tensor);
}

PyObject* is_variable(PyObject* tensor) {
  return PyBool_FromLong(tensor_in(tensor).array().storage().is_placeholder());
}

PyObject* has_gradient_hooks(PyObject* tensor) {
  return PyBool_FromLong(program::has_hooks(tensor_in(tensor)));
}

}  // namespace gs::python
