// Kernels that choose one element along an axis: by label, or as the extreme.
#include <optional>
#include <span>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/fold.h"
#include "kernels/math/fault.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

// Calls `visit(i, offset)` with each label's position and that of its class, unless it is ignored.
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

// The first extreme wins, and NaN counts as the most extreme value.
template <bool Largest>
void find_extreme(const Array& x, const std::optional<int64_t>& axis, const Array& out) {
  const auto axes = axis ? std::optional<Ints>(*axis) : std::nullopt;
  const Fold fold(x.shape(), normalize_axes(axes, x.ndim()), true);
  const Array input = fold.input(x, compute_dtype(x.dtype()));
  const Staged result(out, DType::Int64);
  visit_compute(x.dtype(), [&]<class T>(T) {
    parallel_for(fold.outer(), kTaskElements / fold.length(), [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        const T* const row = input.data<T>() + r * fold.length();
        int64_t best = 0;
        for (int64_t i = 1; i < fold.length() && row[best] == row[best]; ++i) {
          if (!(Largest ? row[i] <= row[best] : row[i] >= row[best])) best = i;
        }
        result.data<int64_t>()[r] = best;
      }
    });
  });
  result.finish();
}

}  // namespace

void gather_label(const Array& x, const Array& label, int64_t axis, int64_t ignore_index,
                  const Array& out) {
  const Array input = dense(x, compute_dtype(x.dtype()));
  const Staged result(out, input.dtype());
  fill(result.array(), 0);
  visit_float_compute(x.dtype(), [&]<class T>(T) {
    for_labels(x.shape(), label, axis, ignore_index,
               [&](int64_t i, int64_t offset) { result.data<T>()[i] = input.data<T>()[offset]; });
  });
  result.finish();
}

void scatter_label(const Array& values, const Array& label, const Ints& shape, int64_t axis,
                   int64_t ignore_index, const Array& out) {
  const Array input = dense(values, compute_dtype(values.dtype()));
  const Staged result(out, input.dtype());
  fill(result.array(), 0);
  visit_float_compute(values.dtype(), [&]<class T>(T) {
    for_labels(shape, label, axis, ignore_index,
               [&](int64_t i, int64_t offset) { result.data<T>()[offset] = input.data<T>()[i]; });
  });
  result.finish();
}

void check_indices(const Array& index, int64_t size, const Array& out) {
  copy_array(index, out);
  for (const int64_t each : std::span(out.data<int64_t>(), out.numel())) {
    if (each < 0 || each >= size) throw_fault(Fault::Index, each, size);
  }
}

void argmax(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<true>(x, axis, out);
}

void argmin(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<false>(x, axis, out);
}

}  // namespace gs::cpu::kernels
