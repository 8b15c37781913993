#include "python/native/programs/program_bindings.h"

#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/tensor/devices.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/base/message.h"
#include "runtime/program/runner.h"
#include "runtime/program/serialization/bundle.h"
#include "runtime/program/serialization/json.h"
#include "runtime/program/serialization/renamed_ops.h"

namespace gs::python {
namespace {

using program::Program;
using program::Runner;

constexpr const char* kCapsuleName = "gradsmith.program";

const Runner& runner_in(PyObject* capsule) {
  const void* held = PyCapsule_GetPointer(capsule, kCapsuleName);
  if (held == nullptr) throw PythonError();
  return *static_cast<const Runner*>(held);
}

const Program& program_in(PyObject* capsule) { return runner_in(capsule).program(); }

template <class Items, class Convert>
Object list_of(const Items& items, const Convert& convert) {
  Object list(PyList_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) {
    PyList_SET_ITEM(list.get(), i, Object(convert(items[i])).release());
  }
  return list;
}

PyObject* outputs_to_python(const Values& outputs) {
  return list_of(outputs,
                 [](const Value& each) {
                   const auto* number = each.get_if<Scalar>();
                   return number != nullptr ? to_python(*number) : to_python(each.as<Tensor>());
                 })
      .release();
}

PyObject* describe_variable(const program::Variable& each) {
  return Py_BuildValue("OiOOO", Object(to_python(each.name)).get(), each.slot,
                       Object(to_python(each.dtype)).get(), Object(to_python(each.shape)).get(),
                       each.stop_gradient ? Py_True : Py_False);
}

std::string_view bytes_in(PyObject* bytes) {
  char* data = nullptr;
  Py_ssize_t size = 0;
  check(PyBytes_AsStringAndSize(bytes, &data, &size));
  return {data, static_cast<size_t>(size)};
}

bool same_entries(std::string_view stored, std::string_view loaded) {
  const Object same = provided("compute_the_same");
  const Object answer(PyObject_CallFunctionObjArgs(same.get(), Object(to_python(stored)).get(),
                                                   Object(to_python(loaded)).get(), nullptr));
  return answer.get() == Py_True;
}

}  // namespace

PyObject* program_to_python(Program program) {
  auto held = std::make_unique<Runner>(std::move(program));
  Object capsule(
      PyCapsule_New(held.get(), kCapsuleName, [](PyObject* self) { delete &runner_in(self); }));
  static_cast<void>(held.release());
  return capsule.release();
}

void set_outputs(Program& program, PyObject* slots) {
  const std::vector<bool> filled = program::filled_slots(program);
  program.outputs.clear();
  for (const int64_t slot : read<Ints>(slots, "outputs")) {
    if (slot < 0 || slot >= program.slot_count || !filled[slot]) {
      fail<ValueError>("the program does not compute an output that was asked for");
    }
    program.outputs.push_back(static_cast<program::Slot>(slot));
  }
}

PyObject* run_program(PyObject* program, PyObject* inputs, PyObject* state, PyObject* home) {
  Place chosen = default_place();
  if (home != Py_None) chosen = is_tensor(home) ? unwrap(home).place() : read_device(home);
  const PlaceScope place(chosen);
  const auto given = read<TensorList>(inputs, "inputs");
  const auto kept = read<TensorList>(state, "state");
  if (has_distributed(given) || has_distributed(kept)) {
    fail<TypeError>("a program takes no distributed tensor; use unshard_dtensor or local_value()");
  }
  return outputs_to_python(runner_in(program).run(given, kept));
}

PyObject* program_text(PyObject* program) { return to_python(to_string(program_in(program))); }

PyObject* describe_program(PyObject* program) {
  const Program& described = program_in(program);
  const auto name_of = [](const program::Instruction& each) { return to_python(each.op->name); };
  return PyTuple_Pack(3, list_of(described.inputs, describe_variable).get(),
                      list_of(described.state, describe_variable).get(),
                      list_of(described.instructions, name_of).get());
}

PyObject* program_for_test(PyObject* program) {
  return program_to_python(program::for_test(program_in(program)));
}

PyObject* program_for_run(PyObject* program, PyObject* given, PyObject* outputs) {
  Program edited = program_in(program);
  set_outputs(edited, outputs);
  std::vector<bool> is_given;
  for (const program::Variable& input : edited.inputs) {
    is_given.push_back(check(PySequence_Contains(given, Object(to_python(input.name)).get())) != 0);
  }
  return program_to_python(program::with_inputs(std::move(edited), is_given));
}

PyObject* program_to_json(PyObject* program) {
  return to_python(program::to_json(program_in(program)));
}

PyObject* program_from_json(PyObject* text) {
  return program_to_python(program::from_json(read<std::string_view>(text, "text"), same_entries));
}

PyObject* current_op_name(PyObject* stored_name) {
  return to_python(program::current_op_name(read<std::string_view>(stored_name, "stored_name")));
}

PyObject* seal_json(PyObject* content) {
  return to_python(program::add_envelope(read<std::string_view>(content, "content")));
}

PyObject* unseal_json(PyObject* text) {
  const std::string_view content = program::open_envelope(read<std::string_view>(text, "text"));
  program::check_depth(content);
  return to_python(content);
}

PyObject* open_bundle(PyObject* prefix, PyObject* device) {
  const program::Bundle bundle =
      program::open_bundle(std::string(bytes_in(prefix)), read_device(device));
  const Object tensors(PyDict_New());
  for (const auto& [key, tensor] : bundle.tensors) {
    check(PyDict_SetItem(tensors.get(), Object(to_python(key)).get(),
                         Object(to_python(tensor)).get()));
  }
  return PyTuple_Pack(2, Object(to_python(bundle.content)).get(), tensors.get());
}

}  // namespace gs::python
