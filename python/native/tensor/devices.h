// Places as Python sees them, and the module's functions about GPUs.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Reads a Python place or its name. None gives no value.
std::optional<Place> read_place(PyObject* object);
PyObject* to_python(Place place);

// Waits until the tensor's device has finished its kernels, and returns the tensor's data. Other
// threads run during the wait, which raises any error that a kernel has found. With `keeps_error`,
// the next wait raises that error again. Pass it where NumPy may swallow the exception.
Array when_ready(const Tensor& tensor, bool keeps_error = false);

// In the functions below, `device` is a Python int: the index of a GPU, or -1 for the CPU.
Place read_device(PyObject* device);
PyObject* get_device();
void set_device(PyObject* device);
void check_device(PyObject* device);
PyObject* transfer_tensor(PyObject* tensor, PyObject* device, PyObject* dtype);
// Calls `function()` with this device as the default one of the calling thread.
PyObject* call_on_device(PyObject* device, PyObject* function);
void replace_data(PyObject* target, PyObject* source);

PyObject* has_cuda();
PyObject* count_gpus();
PyObject* raised_gpu_faults();
PyObject* take_skipped_updates(PyObject* tensor);
PyObject* gpu_properties(PyObject* device);
// Waits for one GPU, or with None for every GPU that has been used.
void synchronize(PyObject* device);
PyObject* memory_stats(PyObject* device);
void reset_peak(PyObject* device, PyObject* reserved);
void empty_cache();
PyObject* cudnn_version();
// Returns the setting "tf32" or "cudnn", after changing it unless `value` is None.
PyObject* gpu_setting(PyObject* name, PyObject* value);

}  // namespace gs::python
