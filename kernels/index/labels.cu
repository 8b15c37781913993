// Gathers and scatters the element that a class label names, and checks labels and indices, on
// CUDA.
#include "kernels/devices/cuda/backend.h"
#include "kernels/devices/cuda/elements.cuh"
#include "runtime/tensor/copy.h"

namespace gs::cuda::kernels {
namespace {

// The labels of a loss, as a kernel's argument. The classes are the middle axis of [outer, classes,
// inner].
struct Labels {
  // Returns the offset of the element that label i names, or -1 if it is ignored or out of range.
  __device__ int64_t offset(int64_t i) const {
    const auto chosen = labels.load<int64_t>(i);
    if (chosen == ignored) return -1;
    if (chosen < 0 || chosen >= classes) return report(sink, Fault::Label, chosen, classes), -1;
    const int64_t row = inner.value() == 1 ? i : inner.quotient(i);
    return (row * (classes - 1) + chosen) * inner.value() + i;
  }

  Elements labels;
  int64_t count;
  int64_t classes;
  FastDivisor inner;
  int64_t ignored;
  FaultSink sink;
};

Labels labels_of(const Array& label, const Dims& shape, int64_t axis, int64_t ignore_index) {
  const size_t along = normalize_axis(axis, shape.size());
  const int64_t inner = numel_of({shape.begin() + along + 1, shape.end()});
  return {elements_of(label), label.numel(),
          shape[along],       FastDivisor(inner, label.numel()),
          ignore_index,       Device::use(label.place()).fault_sink("a loss")};
}

template <class T>
__global__ void gather_label_kernel(Labels labels, Elements from, Elements to) {
  const int64_t i = thread_position();
  if (i >= labels.count) return;
  const int64_t offset = labels.offset(i);
  to.store(i, offset < 0 ? T(0) : from.load<T>(offset));
}

template <class T>
__global__ void scatter_label_kernel(Labels labels, Elements from, Elements to) {
  const int64_t i = thread_position();
  if (i >= labels.count) return;
  if (const int64_t offset = labels.offset(i); offset >= 0) to.store(offset, from.load<T>(i));
}

__global__ void check_labels_kernel(Labels labels, bool* counted) {
  const int64_t i = thread_position();
  if (i < labels.count) counted[i] = labels.offset(i) >= 0;
}

__global__ void check_indices_kernel(int64_t count, int64_t size, FaultSink sink, int64_t* index) {
  const int64_t i = thread_position();
  if (i >= count || (index[i] >= 0 && index[i] < size)) return;
  report(sink, Fault::Index, index[i], size);
}

}  // namespace

void gather_label(const Array& x, const Array& label, int64_t axis, int64_t ignore_index,
                  const Array& out) {
  const Array input = dense(x, x.dtype());
  const Array chosen = dense(label, label.dtype());
  const Labels labels = labels_of(chosen, x.shape(), axis, ignore_index);
  visit_float_compute(x.dtype(), [&]<class T>(T) {
    launch(Device::use(out.place()), labels.count, gather_label_kernel<T>, labels,
           elements_of(input), elements_of(out));
  });
}

void scatter_label(const Array& values, const Array& label, const Ints& shape, int64_t axis,
                   int64_t ignore_index, const Array& out) {
  const Array input = dense(values, values.dtype());
  const Array chosen = dense(label, label.dtype());
  const Labels labels = labels_of(chosen, shape, axis, ignore_index);
  fill(out, 0);
  visit_float_compute(values.dtype(), [&]<class T>(T) {
    launch(Device::use(out.place()), labels.count, scatter_label_kernel<T>, labels,
           elements_of(input), elements_of(out));
  });
}

void check_labels(const Array& label, const Ints& shape, int64_t axis, int64_t ignore_index,
                  const Array& out) {
  const Array chosen = dense(label, label.dtype());
  const Labels labels = labels_of(chosen, shape, axis, ignore_index);
  launch(Device::use(out.place()), labels.count, check_labels_kernel, labels, pointer<bool>(out));
}

void check_indices(const Array& index, int64_t size, const Array& out) {
  copy_array(index, out);
  Device& device = Device::use(out.place());
  launch(device, out.numel(), check_indices_kernel, out.numel(), size,
         device.fault_sink("an index"), pointer<int64_t>(out));
}

}  // namespace gs::cuda::kernels
