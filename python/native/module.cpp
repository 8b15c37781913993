// The extension module: its functions that are not ops, and its set-up.
#include <array>
#include <utility>

#include "kernels/devices/instruction_sets.h"
#include "python/native/autograd/callbacks.h"
#include "python/native/autograd/inspection.h"
#include "python/native/base/errors.h"
#include "python/native/base/interpreter.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/collectives.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/dlpack.h"
#include "python/native/exchange/files.h"
#include "python/native/exchange/shared_memory.h"
#include "python/native/ops/modes.h"
#include "python/native/ops/op_table.h"
#include "python/native/ops/wrapper.h"
#include "python/native/programs/program_bindings.h"
#include "python/native/programs/recorder_bindings.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/devices.h"
#include "python/native/tensor/member_docs.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/engine/engine.h"
#include "runtime/autograd/nodes/grad_mode.h"
#include "runtime/autograd/nodes/leaf.h"
#include "runtime/base/message.h"
#include "runtime/base/thread_pool.h"
#include "runtime/dispatch/profiler.h"
#include "runtime/tensor/gpu.h"
#include "runtime/tensor/random.h"

namespace gs::python {
namespace {

// Adapts a C++ function of PyObject pointers to CPython's calling convention. Its errors carry no
// name, since users reach it only through a function of the package, which adds its own.
template <auto Function>
struct Exposed;

template <class Result, class... Objects, Result (*Function)(Objects...)>
struct Exposed<Function> {
  static PyObject* call(PyObject* /*module*/, PyObject* const* args, Py_ssize_t count) {
    return guarded(nullptr, [&] {
      if (count != sizeof...(Objects)) {
        fail<TypeError>("takes {} arguments, got {}", sizeof...(Objects), count);
      }
      return apply(args, std::index_sequence_for<Objects...>());
    });
  }

  template <size_t... I>
  static PyObject* apply([[maybe_unused]] PyObject* const* args, std::index_sequence<I...>) {
    if constexpr (std::is_void_v<Result>) {
      Function(args[I]...);
      Py_RETURN_NONE;
    } else {
      return Function(args[I]...);
    }
  }
};

template <auto Function>
PyMethodDef exposed(const char* name) {
  return {name, as_method(Exposed<Function>::call), METH_FASTCALL};
}

PyObject* strings(const std::vector<std::string>& texts) {
  Object list(PyList_New(0));
  for (const std::string& text : texts)
    check(PyList_Append(list.get(), Object(to_python(text)).get()));
  return list.release();
}

void set_seed(PyObject* value) {
  reject_if_tracing("seed()");
  seed(PyLong_AsUnsignedLongLongMask(Object(PyNumber_Index(value)).get()));
}
void set_threads(PyObject* count) { set_num_threads(read<int64_t>(count, "count")); }
void set_dtype(PyObject* dtype) { set_default_dtype(read<DType>(dtype, "dtype")); }
PyObject* get_threads() { return to_python(Scalar(get_num_threads())); }
PyObject* get_dtype() { return to_python(to_string(default_dtype())); }
PyObject* get_isa() { return to_python(cpu::active_isa()); }
PyObject* get_isas() { return strings(cpu::available_isas()); }
PyObject* get_grad_mode() { return to_python(Scalar(is_grad_enabled())); }

PyObject* swap_grad_mode(PyObject* enabled) {
  const bool before = is_grad_enabled();
  set_grad_enabled(read<bool>(enabled, "mode"));
  return to_python(Scalar(before));
}

// Implements `backward` if `inputs` is None, and otherwise `grad`.
PyObject* run_backward(PyObject* outputs, PyObject* inputs, PyObject* seeds, PyObject* retain,
                       PyObject* create, PyObject* unused, PyObject* constants) {
  return guarded(inputs == Py_None ? "backward" : "grad", [&] {
    const BackwardOptions options{.retain_graph = read<std::optional<bool>>(retain, "retain_graph"),
                                  .create_graph = read<bool>(create, "create_graph"),
                                  .allow_unused = read<bool>(unused, "allow_unused"),
                                  .no_grad_vars = read<TensorList>(constants, "no_grad_vars")};
    const auto roots = read<TensorList>(outputs, "outputs");
    const auto gradients = read<TensorList>(seeds, "grad_outputs");
    const auto targets = read<std::optional<TensorList>>(inputs, "inputs");
    return to_python(run_pass(roots, targets, gradients, options));
  });
}

PyObject* sparse_grad(PyObject* tensor) {
  if (!is_tensor(tensor)) fail<TypeError>("_sparse_grad: needs a tensor");
  return to_python(sparse_grad_of(unwrap(tensor)));
}

// Python cannot assign to an attribute of a static type, so the package adds its members this way.
template <PyTypeObject& Type>
void add_member(PyObject* name, PyObject* member) {
  const std::string_view text = read<std::string_view>(name, "name");
  if (check(PyDict_Contains(Type.tp_dict, name)) != 0) {
    fail<RuntimeError>("Tensor already has a member '{}'", text);
  }
  if (const MemberDoc* const doc = find_member_doc(text)) {
    check(PyObject_SetAttrString(member, "__doc__", Object(to_python(doc->text)).get()));
  }
  check(PyDict_SetItem(Type.tp_dict, name, member));
  PyType_Modified(&Type);
}

auto functions = std::to_array<PyMethodDef>({
    exposed<set_seed>("_seed"),
    exposed<set_threads>("_set_num_threads"),
    exposed<get_threads>("_get_num_threads"),
    exposed<set_dtype>("_set_default_dtype"),
    exposed<get_dtype>("_get_default_dtype"),
    exposed<get_isa>("_active_isa"),
    exposed<get_isas>("_available_isas"),
    exposed<get_device>("_get_device"),
    exposed<set_device>("_set_device"),
    exposed<check_device>("_check_device"),
    exposed<transfer_tensor>("_transfer_tensor"),
    exposed<call_on_device>("_call_on_device"),
    exposed<replace_data>("_replace_data"),
    exposed<has_cuda>("_has_cuda"),
    exposed<count_gpus>("_count_gpus"),
    exposed<raised_gpu_faults>("_raised_gpu_faults"),
    exposed<take_skipped_updates>("_take_skipped_updates"),
    exposed<gpu_properties>("_gpu_properties"),
    exposed<synchronize>("_synchronize"),
    exposed<memory_stats>("_memory_stats"),
    exposed<reset_peak>("_reset_peak"),
    exposed<empty_cache>("_empty_cache"),
    exposed<cudnn_version>("_cudnn_version"),
    exposed<gpu_setting>("_gpu_setting"),
    exposed<gpu::begin_multi_tensor_scope>("_begin_multi_tensor_scope"),
    exposed<gpu::end_multi_tensor_scope>("_end_multi_tensor_scope"),
    exposed<get_grad_mode>("_is_grad_enabled"),
    exposed<swap_grad_mode>("_swap_grad_mode"),
    exposed<run_backward>("_run_backward"),
    exposed<describe_ops>("_op_table"),
    exposed<op_function>("_op_function"),
    exposed<add_functions>("_add_functions"),
    exposed<provide>("_provide"),
    exposed<set_dtype_objects>("_set_dtype_objects"),
    exposed<install_interpreter_hooks>("_install_interpreter_hooks"),
    exposed<add_member<tensor_type>>("_add_member"),
    exposed<add_member<tensor_base_type>>("_add_missing_member"),
    exposed<share_array>("_share_array"),
    exposed<to_capsule>("_to_capsule"),
    exposed<from_capsule>("_from_capsule"),
    exposed<stream_for_producer>("_stream_for_producer"),
    exposed<order_before_consumer>("_order_before_consumer"),
    exposed<open_tensor_file>("_open_tensor_file"),
    exposed<describe_tensor_file>("_describe_tensor_file"),
    exposed<read_stored>("_read_stored"),
    exposed<write_stored>("_write_stored"),
    exposed<start_writeback>("_start_writeback"),
    exposed<allocate_tensor>("_allocate_tensor"),
    exposed<range_bytes>("_range_bytes"),
    exposed<fill_range>("_fill_range"),
    exposed<check_write>("_check_write"),
    exposed<record_write>("_record_write"),
    exposed<store_values>("_store_values"),
    exposed<may_overlap>("_may_overlap"),
    exposed<fills_grads>("_fills_grads"),
    exposed<call_after_backward>("_call_after_backward"),
    exposed<get_random_position>("_get_random_position"),
    exposed<set_random_position>("_set_random_position"),
    exposed<start_profiler>("_start_profiler"),
    exposed<stop_profiler>("_stop_profiler"),
    exposed<sparse_grad>("_sparse_grad"),
    exposed<describe_graph>("_describe_graph"),
    exposed<watch_memory>("_watch_memory"),
    exposed<check_memory>("_check_memory"),
    exposed<apply_layer>("_apply_layer"),
    exposed<operands_with_history>("_operands_with_history"),
    exposed<recompute>("_run_recomputed"),
    exposed<make_auto_cast>("_make_auto_cast"),
    exposed<current_auto_cast>("_current_auto_cast"),
    exposed<make_nan_check>("_make_nan_check"),
    exposed<make_op_counter>("_make_op_counter"),
    exposed<enter_mode>("_enter_mode"),
    exposed<leave_mode>("_leave_mode"),
    exposed<get_layout>("_get_layout"),
    exposed<attach_layout>("_attach_layout"),
    exposed<call_locally>("_call_locally"),
    exposed<protect_if_shared>("_protect_if_shared"),
    exposed<make_recorder>("_make_recorder"),
    exposed<copy_recorder>("_copy_recorder"),
    exposed<recording_style>("_recording_style"),
    exposed<unrecorded>("_unrecorded"),
    exposed<give_up>("_give_up"),
    exposed<set_trains>("_set_trains"),
    exposed<take_ran_backward>("_take_ran_backward"),
    exposed<finish_recorder>("_finish_recorder"),
    exposed<add_input>("_add_input"),
    exposed<slot_of>("_slot_of"),
    exposed<recorded_tensors>("_recorded_tensors"),
    exposed<recorded_length>("_recorded_length"),
    exposed<recorded_program>("_recorded_program"),
    exposed<calculate_size>("_calculate_size"),
    exposed<compare_size>("_compare_size"),
    exposed<follow_item>("_follow_item"),
    exposed<without_gradient>("_without_gradient"),
    exposed<is_variable>("_is_variable"),
    exposed<has_gradient_hooks>("_has_gradient_hooks"),
    exposed<run_program>("_run_program"),
    exposed<program_text>("_program_text"),
    exposed<describe_program>("_describe_program"),
    exposed<program_for_test>("_program_for_test"),
    exposed<program_for_run>("_program_for_run"),
    exposed<program_to_json>("_program_to_json"),
    exposed<program_from_json>("_program_from_json"),
    exposed<current_op_name>("_current_op_name"),
    exposed<seal_json>("_seal_json"),
    exposed<unseal_json>("_unseal_json"),
    exposed<open_bundle>("_open_bundle"),
    {},
});

PyModuleDef definition{PyModuleDef_HEAD_INIT, "gradsmith._C", "The compiled core.", -1,
                       functions.data()};

PyObject* create_module() {
  define_tensor_object(tensor_type);
  define_tensor_members(tensor_type);
  define_tensor_indexing(tensor_type);
  define_tensor_operators(tensor_type);
  Object module(PyModule_Create(&definition));
  check(PyModule_AddType(module.get(), &tensor_type));
  check(PyModule_AddStringConstant(module.get(), "__version__", GS_VERSION));
  install_wrappers(module.get(), tensor_type);
  return module.release();
}

}  // namespace
}  // namespace gs::python

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python derives the name from the module's.
PyMODINIT_FUNC PyInit__C() { return gs::python::guarded(nullptr, gs::python::create_module); }
