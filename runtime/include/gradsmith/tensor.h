// Tensors, the types that describe them, errors, and the settings of the process.
#pragma once

#include "runtime/autograd/writes/setters.h"
#include "runtime/autograd/writes/transfer.h"
#include "runtime/base/error.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/gpu.h"
#include "runtime/tensor/numbers.h"
#include "runtime/tensor/random.h"

namespace gs {

using gs::Operand;     // An argument of a fused op: a tensor or a plain number.
using gs::Scalar;      // A bool, an integer or a float. Read it with `integer()` or `real()`.
using gs::Tensor;      // A handle: copies are the same tensor. A default-made one stands for None.
using gs::TensorList;  // A `std::vector<Tensor>`.

using gs::DeviceKind;  // `Cpu` or `Cuda`.
using gs::Dims;        // A shape, or strides.
using gs::DType;       // An element type, such as `DType::Float32`.
using gs::Floats;      // The argument type `float[]`.
using gs::Ints;        // The argument type `int[]`. It converts from a single integer.
using gs::Padding;     // The padding of a convolution or a pool.
using gs::Place;       // A device. A default-made one is the CPU.

using gs::item;       // The value of a tensor that has one element.
using gs::numel_of;   // The number of elements of a shape.
using gs::set_value;  // Copies values into a tensor, even a trainable one, with no gradient.
using gs::to_tensor;  // Makes a tensor from numbers and a shape.
using gs::transfer;   // A differentiable copy on another place.

using gs::default_dtype;
using gs::default_place;
using gs::get_num_threads;
using gs::seed;
using gs::set_default_dtype;
using gs::set_default_place;
using gs::set_num_threads;

// The base of the other errors, which are named after the exceptions that Python raises for them.
using gs::Error;
using gs::IndexError;
using gs::MemoryError;
using gs::RuntimeError;
using gs::TypeError;
using gs::ValueError;
using gs::ZeroDivisionError;

namespace gpu {
using gs::gpu::count;   // The number of GPUs, which is 0 without the CUDA back end.
using gs::gpu::driver;  // Waits for GPUs, and gives their properties and memory statistics.
using gs::gpu::place;   // The place of the GPU that has this index.
}  // namespace gpu

}  // namespace gs
