// Places as Python sees them, and the module's functions about GPUs.
#pragma once

#include <optional>

#include "python/native/base/object.h"
#include "runtime/tensor/tensor.h"

namespace gs::python {

// Takes a place, its name or None.
std::optional<Place> read_place(PyObject* object);
PyObject* to_python(Place place);

// The tensor's data, once its device has finished. Other threads run during the wait.
// A conversion that NumPy only tries, and whose exception it may discard, `keeps_error`.
Array when_ready(const Tensor& tensor, bool keeps_error = false);

// In these a device is the index of a GPU, or -1 for the CPU.
Place read_device(PyObject* device);
PyObject* get_device();
void set_device(PyObject* device);
void check_device(PyObject* device);
PyObject* transfer_tensor(PyObject* tensor, PyObject* device, PyObject* dtype);
void replace_data(PyObject* target, PyObject* source);

PyObject* has_cuda();
PyObject* count_gpus();
PyObject* raised_gpu_faults();
PyObject* take_skipped_updates(PyObject* tensor);
PyObject* gpu_properties(PyObject* device);
// None stands for every GPU that has been used.
void synchronize(PyObject* device);
PyObject* memory_stats(PyObject* device);
void reset_peak(PyObject* device, PyObject* reserved);
void empty_cache();

}  // namespace gs::python
