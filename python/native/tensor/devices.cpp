#include "python/native/tensor/devices.h"

#include "python/native/base/errors.h"
#include "python/native/base/provided.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/writes/setters.h"
#include "runtime/base/message.h"
#include "runtime/tensor/gpu.h"

namespace gs::python {
namespace {

Place read_gpu(PyObject* device) { return gpu::place(read<int64_t>(device, "device")); }

PyObject* device_of(Place place) { return PyLong_FromLong(place.is_cpu() ? -1 : place.index); }

Object call_provided(const char* function, PyObject* argument) {
  return Object(PyObject_CallOneArg(provided(function).get(), argument));
}

const Tensor& checked_tensor(PyObject* object) {
  if (!is_tensor(object)) fail<TypeError>("takes a tensor, got {}", describe(object));
  return unwrap(object);
}

}  // namespace

Place read_device(PyObject* device) {
  return read<int64_t>(device, "device") == -1 ? Place() : read_gpu(device);
}

std::optional<Place> read_place(PyObject* object) {
  if (object == Py_None) return std::nullopt;
  return read_device(call_provided("device_for_to_tensor", object).get());
}

PyObject* to_python(Place place) {
  return call_provided("from_device", Object(device_of(place)).get()).release();
}

Array when_ready(const Tensor& tensor, bool keeps_error) {
  Array array = tensor.array();
  if (!array.place().is_cpu()) {
    const InterpreterUnlock unlock(kUnlockElements);
    gpu::driver().synchronize(array.place().index, keeps_error);
  }
  return array;
}

PyObject* get_device() { return device_of(default_place()); }

void set_device(PyObject* device) { set_default_place(read_device(device)); }

void check_device(PyObject* device) { read_gpu(device); }

PyObject* transfer_tensor(PyObject* tensor, PyObject* device, PyObject* dtype) {
  return guarded("to", [&] {
    const Place place = read_device(device);
    const auto wanted = read<std::optional<DType>>(dtype, "dtype");
    const Tensor& x = checked_tensor(tensor);
    const OuterCall outer("to");
    return to_python(transfer_recorded(x, place, wanted.value_or(x.dtype())));
  });
}

PyObject* call_on_device(PyObject* device, PyObject* function) {
  const PlaceScope scope(read_device(device));
  return PyObject_CallNoArgs(function);
}

void replace_data(PyObject* target, PyObject* source) {
  reject_if_tracing("a move to new memory", checked_tensor(source));
  set_tensor_and_layout(checked_tensor(target), checked_tensor(source), unwrap(source).place());
}

PyObject* has_cuda() { return PyBool_FromLong(gpu::is_built()); }

PyObject* count_gpus() { return PyLong_FromLong(gpu::count()); }

PyObject* raised_gpu_faults() { return PyLong_FromLongLong(gpu::raised_faults()); }

PyObject* take_skipped_updates(PyObject* tensor) {
  return PyLong_FromLongLong(gpu::take_skipped_updates(checked_tensor(tensor).array()));
}

PyObject* gpu_properties(PyObject* device) {
  const gpu::Properties found = gpu::driver().properties(read_gpu(device).index);
  return Py_BuildValue("siiLi", found.name.c_str(), found.major, found.minor,
                       static_cast<long long>(found.total_memory), found.multiprocessors);
}

void synchronize(PyObject* device) {
  const int index = device == Py_None ? -1 : read_gpu(device).index;
  gpu::Driver* const driver = gpu::loaded_driver();
  if (driver == nullptr) return;
  const InterpreterUnlock unlock(kUnlockElements);
  index < 0 ? driver->synchronize_all() : driver->synchronize(index, false);
}

PyObject* memory_stats(PyObject* device) {
  const gpu::MemoryStats stats = gpu::driver().memory_stats(read_gpu(device).index);
  return to_python(
      Dims{stats.allocated, stats.peak_allocated, stats.reserved, stats.peak_reserved});
}

void reset_peak(PyObject* device, PyObject* reserved) {
  const int index = read_gpu(device).index;
  read<bool>(reserved, "reserved") ? gpu::driver().reset_peak_reserved(index)
                                   : gpu::driver().reset_peak_allocated(index);
}

void empty_cache() {
  if (gpu::Driver* const driver = gpu::loaded_driver()) {
    const InterpreterUnlock unlock(kUnlockElements);
    driver->empty_cache();
  }
}

PyObject* cudnn_version() { return PyLong_FromLongLong(gpu::driver().cudnn_version()); }

PyObject* gpu_setting(PyObject* name, PyObject* value) {
  gpu::Settings& all = gpu::settings();
  auto& chosen = read<std::string_view>(name, "name") == "tf32" ? all.allows_tf32 : all.uses_cudnn;
  if (value != Py_None) chosen = read<bool>(value, "enabled");
  return PyBool_FromLong(chosen);
}

}  // namespace gs::python
