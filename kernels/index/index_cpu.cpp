// Gather, scatter and scatter-add on the CPU. selection.h explains index tuples and slices.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "kernels/index/offsets_cpu.h"
#include "kernels/index/put_values.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

template <class T>
T* start_of(const Array& array) {
  return reinterpret_cast<T*>(array.storage().data());
}

template <class T>
void move_run(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t length) {
  if (length > 4 && from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, length * sizeof(T));
  } else if (length > 32 && from_stride == 0 && to_stride == 1) {
    to[0] = from[0];
    for (int64_t done = 1; done < length; done *= 2) {
      std::memcpy(to + done, to, std::min(done, length - done) * sizeof(T));
    }
  } else {
    for (int64_t i = 0; i < length; ++i) to[i * to_stride] = from[i * from_stride];
  }
}

void gather(const Array& x, const SelectionOffsets& selection, const Array& out) {
  if (out.numel() == 0) return;
  visit_size(x.dtype(), [&]<class T>(T) {
    const T* const from = start_of<T>(x);
    T* const to = out.data<T>();
    parallel_for(selection.slices(), kTaskElements / selection.slice_size(),
                 [&](int64_t begin, int64_t end) {
                   selection.for_runs(from, begin, end,
                                      [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
                                        move_run(from + at, stride, to + i, 1, length);
                                      });
                 });
  });
}

// This runs in order on one thread, so that the last of several writes to an element wins.
void scatter(const PutValues& value, const SelectionOffsets& selection, const Array& out) {
  visit_size(out.dtype(), [&]<class T>(T) {
    const T* const from = value.array.data<T>();
    const int64_t step = value.step;
    T* const to = start_of<T>(out);
    selection.for_runs(to, 0, selection.slices(),
                       [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
                         move_run(from + i * step, step, to + at, stride, length);
                       });
  });
}

// A bool as it may lie in memory that is shared with another library.
struct Flag {
  void operator+=(Flag other) { byte = (byte | other.byte) != 0 ? 1 : 0; }

  uint8_t byte;
};

template <class T, class Sum>
void add_run(const T* from, int64_t from_stride, Sum* to, int64_t to_stride, int64_t length) {
  // The compiler vectorizes a loop that has a fixed length and reads a local copy, which cannot
  // alias.
  constexpr int64_t kBlock = 16 / sizeof(T);
  int64_t i = 0;
  const int64_t whole = from_stride == 1 && to_stride == 1 ? length & -kBlock : 0;
#pragma GCC unroll 4
  for (; i < whole; i += kBlock) {
    std::array<T, kBlock> terms;
    std::memcpy(terms.data(), from + i, sizeof terms);
    for (int64_t j = 0; j < kBlock; ++j) to[i + j] += terms[j];
  }
  for (; i < length; ++i) to[i * to_stride] += from[i * from_stride];
}

// A scatter-add for a dtype that is not a compute dtype, such as float16. It sums all that goes to
// one element in the compute dtype, and rounds once.
void accumulate_widened(const PutValues& value, const SelectionOffsets& selection, bool keeps,
                        const Array& out) {
  const Array stored(selection.shape(), out.dtype());
  keeps ? gather(out, selection, stored) : fill(stored, 0);
  const Array sums = clone(stored, value.array.dtype());
  const Array duplicates = selection.last_duplicates();
  const auto* const last = duplicates.data<int64_t>();
  const int64_t size = selection.slice_size();
  visit_compute(sums.dtype(), [&]<class T>(T) {
    for (int64_t slice = 0; slice < selection.slices(); ++slice) {
      const int64_t tuple = slice % selection.tuples();
      add_run(value.array.data<T>() + slice * size * value.step, value.step,
              sums.data<T>() + (slice - tuple + last[tuple]) * size, 1, size);
    }
  });
  scatter({sums, selection.shape(), out.dtype()}, selection, out);
}

// A scatter-add in float32. What goes to a frequent offset, such as the embedding of a padding
// token, is summed separately in float64.
void accumulate_float32(const PutValues& value, const SelectionOffsets& selection,
                        const Offsets& frequent, const Array& out) {
  const float* const from = value.array.data<float>();
  float* const to = start_of<float>(out);
  const int64_t step = value.step;
  const int64_t size = selection.slice_size();
  const auto offset = [&](int64_t tuple) { return selection.offset_of(tuple); };
  const auto add_slices = [&](int64_t begin, int64_t end) {
    selection.for_runs(to, begin, end, [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
      add_run(from + i * step, step, to + at, stride, length);
    });
  };
  for (int64_t first = 0; first < selection.slices(); first += selection.tuples()) {
    std::vector<double> sums(frequent.size() * size);
    int64_t done = first;
    for (int64_t slice = first; slice < first + selection.tuples(); ++slice) {
      const auto found = std::ranges::lower_bound(frequent, offset(slice - first), {}, offset);
      if (found == frequent.end() || offset(*found) != offset(slice - first)) continue;
      add_slices(std::exchange(done, slice + 1), slice);
      add_run(from + slice * size * step, step, &sums[(found - frequent.begin()) * size], 1, size);
    }
    add_slices(done, first + selection.tuples());
    const double* sum = sums.data();
    for (const int64_t tuple : frequent) {
      selection.for_runs(to, first + tuple, first + tuple + 1,
                         [&](int64_t at, int64_t /*i*/, int64_t length, int64_t stride) {
                           for (int64_t i = 0; i < length; ++i, ++sum) {
                             to[at + i * stride] = static_cast<float>(to[at + i * stride] + *sum);
                           }
                         });
    }
  }
}

void accumulate(const PutValues& value, const SelectionOffsets& selection, const Offsets& frequent,
                bool keeps, const Array& out) {
  if (out.dtype() != value.array.dtype()) return accumulate_widened(value, selection, keeps, out);
  if (!keeps) {
    const Array zero({}, out.dtype());
    fill(zero, 0);
    scatter({zero, selection.shape(), out.dtype()}, selection, out);
  }
  if (!frequent.empty()) return accumulate_float32(value, selection, frequent, out);
  const auto add = [&]<class T>(T) {
    const T* const from = value.array.data<T>();
    const int64_t step = value.step;
    T* const to = start_of<T>(out);
    selection.for_runs(to, 0, selection.slices(),
                       [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
                         add_run(from + i * step, step, to + at, stride, length);
                       });
  };
  if (out.dtype() == DType::Bool) return add(Flag{});
  is_float(out.dtype()) ? visit_float_compute(out.dtype(), add) : visit_size(out.dtype(), add);
}

}  // namespace

void take(const Array& x, const ArrayList& indices, const Ints& axes, bool in_front,
          const Array& out) {
  const SelectionOffsets selection(x.geometry(), indices, axes, in_front);
  shapes::expect_same_masks(selection.shape() == out.shape());
  gather(x, selection, out);
}

void put(const Array& x, const ArrayList& indices, const Array& value, const Ints& axes,
         bool in_front, bool adds, bool keeps, const Array& out) {
  SelectionOffsets selection(out.geometry(), indices, axes, in_front);
  const DType compute = compute_dtype(out.dtype());
  const Offsets frequent =
      adds && compute == DType::Float32 ? selection.frequent_tuples() : Offsets();
  // If the result is small, converting all of it costs less than looking up each tuple.
  const bool is_small = out.numel() <= 8 * numel_of(selection.shape());
  const bool sums_in_float64 =
      !frequent.empty() && (out.dtype() != DType::Float32 || out.numel() <= selection.tuples());
  if (sums_in_float64 || (adds && is_small && is_float(compute) && compute != out.dtype())) {
    const Array sums = clone(x, sums_in_float64 ? DType::Float64 : compute);
    put(sums, indices, value, axes, in_front, adds, keeps, sums);
    return copy_array(sums, out);
  }
  // Integers wrap, so they are added in their own dtype, as bools are.
  const DType added = is_float(compute) ? compute : out.dtype();
  if (!frequent.empty() || (adds && added != out.dtype())) selection.hold_offsets();
  if (x.is_same_as(out)) selection.check();
  const PutValues operands(value, selection.shape(), adds ? added : out.dtype());
  if (!x.is_same_as(out)) copy(x, out);
  adds ? accumulate(operands, selection, frequent, keeps, out) : scatter(operands, selection, out);
}

void scatter_add(const Array& values, const ArrayList& indices, const Ints& /*shape*/,
                 const Ints& axes, bool in_front, const Array& out) {
  fill(out, 0);
  put(out, indices, values, axes, in_front, true, true, out);
}

void last_write_mask(const ArrayList& indices, const Ints& shape, const Ints& axes, bool in_front,
                     const Array& out) {
  SelectionOffsets selection(Geometry::contiguous(shape), indices, axes, in_front);
  fill(out, false);
  if (selection.tuples() == 0) return;
  shapes::expect_same_masks(selection.tuples() == out.numel());
  selection.hold_offsets();
  const Array duplicates = selection.last_duplicates();
  bool* const is_last = out.data<bool>();
  for (const int64_t last : std::span(duplicates.data<int64_t>(), out.numel()))
    is_last[last] = true;
}

}  // namespace gs::cpu::kernels
