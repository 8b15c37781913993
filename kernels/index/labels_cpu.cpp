// Gathers and scatters the element that a class label names, and checks labels and indices, on the
// CPU.
#include <algorithm>
#include <span>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/math/fault.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

// Calls `visit(i, offset)` for each label i that is not ignored, with the offset of the element
// that it names.
template <class Visit>
void for_labels(const Dims& shape, const Array& label, int64_t axis, int64_t ignore_index,
                const Visit& visit) {
  const size_t along = normalize_axis(axis, shape.size());
  const int64_t classes = shape[along];
  const int64_t inner = numel_of({shape.begin() + along + 1, shape.end()});
  const Array labels = dense(label, DType::Int64);
  for (int64_t i = 0; i < labels.numel(); ++i) {
    const int64_t chosen = labels.data<int64_t>()[i];
    if (chosen == ignore_index) continue;
    if (chosen < 0 || chosen >= classes) throw_fault(Fault::Label, chosen, classes);
    visit(i,
          inner == 1 ? i * classes + chosen : (i / inner * classes + chosen) * inner + i % inner);
  }
}

}  // namespace

void gather_label(const Array& x, const Array& label, int64_t axis, int64_t ignore_index,
                  const Array& out) {
  const Array input = dense(x, x.dtype());
  const Staged result(out, input.dtype());
  fill(result.array(), 0);
  visit_size(x.dtype(), [&]<class T>(T) {
    for_labels(x.shape(), label, axis, ignore_index,
               [&](int64_t i, int64_t offset) { result.data<T>()[i] = input.data<T>()[offset]; });
  });
  result.finish();
}

void scatter_label(const Array& values, const Array& label, const Ints& shape, int64_t axis,
                   int64_t ignore_index, const Array& out) {
  const Array input = dense(values, values.dtype());
  const Staged result(out, input.dtype());
  fill(result.array(), 0);
  visit_size(values.dtype(), [&]<class T>(T) {
    for_labels(shape, label, axis, ignore_index,
               [&](int64_t i, int64_t offset) { result.data<T>()[offset] = input.data<T>()[i]; });
  });
  result.finish();
}

void check_labels(const Array& label, const Ints& shape, int64_t axis, int64_t ignore_index,
                  const Array& out) {
  bool* const counted = out.data<bool>();
  std::fill_n(counted, out.numel(), false);
  for_labels(shape, label, axis, ignore_index,
             [&](int64_t i, int64_t /*offset*/) { counted[i] = true; });
}

void check_indices(const Array& index, int64_t size, const Array& out) {
  copy_array(index, out);
  for (const int64_t each : std::span(out.data<int64_t>(), out.numel())) {
    if (each < 0 || each >= size) throw_fault(Fault::Index, each, size);
  }
}

}  // namespace gs::cpu::kernels
