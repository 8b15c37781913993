// Gather, scatter and scatter-add on the CPU. selection.h explains index tuples and slices.
#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <random>
#include <span>
#include <vector>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/index/put_values.h"
#include "kernels/math/fault.h"
#include "kernels/math/long_sums.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/element.h"

namespace gs::cpu::kernels {
namespace {

using Offsets = std::vector<int64_t>;

// Returns the offset of every element of a geometry, in row-major order.
Offsets offsets_of(const Geometry& geometry) {
  Offsets offsets(numel_of(geometry.shape), geometry.offset);
  int64_t done = 1;
  for (size_t axis = geometry.shape.size(); axis-- > 0; done *= geometry.shape[axis]) {
    for (int64_t i = done; i < done * geometry.shape[axis]; ++i) {
      offsets[i] = offsets[i - done] + geometry.strides[axis];
    }
  }
  return offsets;
}

// Returns the offsets, within the axes that a mask indexes, of its true elements.
Array offsets_of_mask(const Array& mask, const Geometry& axes) {
  const Array flags = dense(mask, DType::Bool);
  const auto* const flag = flags.data<uint8_t>();
  const int64_t count = flags.numel() - std::count(flag, flag + flags.numel(), 0);
  Array offsets({count}, DType::Int64);
  auto* const offset = offsets.data<int64_t>();
  // The loop body has no branch, which a random mask would mispredict half of the time.
  int64_t found = 0;
  for (int64_t i = 0; i < flags.numel() && found < count; ++i) {
    offset[found] = i;
    found += flag[i] != 0 ? 1 : 0;
  }
  std::fill(offset + found, offset + count, 0);  // Another thread may be clearing flags.
  if (axes.is_contiguous()) return offsets;
  std::transform(offset, offset + count, offset, [&](int64_t position) {
    int64_t sum = 0;
    for (size_t axis = axes.shape.size(); axis-- > 1; position /= axes.shape[axis]) {
      sum += position % axes.shape[axis] * axes.strides[axis];
    }
    return sum + position * axes.strides[0];
  });
  return offsets;
}

// Checks that each index is in range, and returns its offset along the axis.
Array offsets_of_integers(const Array& index, int64_t size, int64_t stride) {
  Array offsets = clone(index, DType::Int64);
  for (int64_t& at : std::span(offsets.data<int64_t>(), offsets.numel())) {
    if (at < -size || at >= size) throw_fault(Fault::Index, at, size);
    at = (at < 0 ? at + size : at) * stride;
  }
  return offsets;
}

// Where each element of a selection lies in the indexed array. The constructor checks every index.
class SelectionOffsets {
 public:
  SelectionOffsets(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front)
      : selection_(x, indices, axes, in_front), shape_(selection_.shape()) {
    ArrayList parts;
    for (size_t i = 0; i < indices.size(); ++i) {
      // As in NumPy, an index that broadcasts to nothing may be out of range, unless it is 0-d.
      if (numel_of(selection_.index_shape) == 0 && indices[i].ndim() > 0) continue;
      const Geometry& own = selection_.addressed[i];
      parts.push_back(indices[i].dtype() == DType::Bool
                          ? offsets_of_mask(indices[i], own)
                          : offsets_of_integers(indices[i], own.shape[0], own.strides[0]));
      shapes::expect_same_masks(broadcasts_to(parts.back().shape(), selection_.index_shape));
    }
    if (numel_of(shape_) > 0) locate(parts);
  }

  const Dims& shape() const { return shape_; }
  int64_t tuples() const { return tuple_offsets_.defined() ? tuple_offsets_.numel() : 0; }
  // Slices are numbered in the order of the selection.
  int64_t slices() const { return std::ssize(before_) * tuples(); }
  int64_t slice_size() const { return std::ssize(runs_) * length_; }

  // Calls `visit(offset, position, length, stride)` for each evenly strided run of the slices in
  // [begin, end), in order. `offset` and `stride` refer to the storage, and `position` to the
  // selection.
  template <class Visit>
  void for_runs(int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t length = length_;
    const int64_t stride = stride_;
    const int64_t size = slice_size();
    for (int64_t slice = begin; slice < end;) {
      const int64_t base = before_[slice / tuples()];
      const int64_t* tuple = tuple_offsets_.data<int64_t>() + slice % tuples();
      const int64_t stop = std::min(end, slice + tuples() - slice % tuples());
      for (; slice < stop && size == 1; ++slice) visit(base + *tuple++, slice, 1, 1);
      for (; slice < stop; ++slice, ++tuple) {
        int64_t position = slice * size;
        for (const int64_t run : runs_) {
          visit(base + *tuple + run, std::exchange(position, position + length), length, stride);
        }
      }
    }
  }

  // Returns, for each tuple, the last tuple that has the same offset.
  Offsets last_duplicates() const {
    std::vector<std::pair<int64_t, int64_t>> sorted(tuples());
    for (int64_t i = 0; i < tuples(); ++i) sorted[i] = {tuple_offsets_.data<int64_t>()[i], i};
    std::sort(sorted.begin(), sorted.end());
    Offsets last(tuples());
    for (int64_t i = tuples(); i-- > 0;) {
      const bool repeats = i + 1 < tuples() && sorted[i].first == sorted[i + 1].first;
      last[sorted[i].second] = repeats ? last[sorted[i + 1].second] : sorted[i].second;
    }
    return last;
  }

  int64_t offset_of(int64_t tuple) const { return tuple_offsets_.data<int64_t>()[tuple]; }

  // Finds the offsets that thousands of tuples share, from a sample of the tuples. It returns one
  // tuple for each, sorted by offset. The sample is jittered, so that periodic indices cannot hide
  // one.
  Offsets frequent_tuples() const {
    constexpr int64_t kSpacing = 256;
    constexpr int64_t kLeastSamples = kMostFloat32Terms / kSpacing / 2;
    if (tuples() <= kMostFloat32Terms) return {};
    Offsets sample(tuples() / kSpacing);
    std::minstd_rand random;  // The seed is fixed, so that results are reproducible.
    for (int64_t i = 0; i < std::ssize(sample); ++i) {
      sample[i] = i * kSpacing + static_cast<int64_t>(random() % kSpacing);
    }
    const auto offset = [&](int64_t tuple) { return offset_of(tuple); };
    std::ranges::sort(sample, {}, offset);
    Offsets frequent;
    for (int64_t first = 0, end = 0; first < std::ssize(sample); first = end) {
      while (end < std::ssize(sample) && offset(sample[end]) == offset(sample[first])) ++end;
      if (end - first >= kLeastSamples) frequent.push_back(sample[first]);
    }
    return frequent;
  }

 private:
  // Sums the offsets of the index arrays into one for each tuple, and finds the runs of a slice.
  void locate(const ArrayList& parts) {
    const auto broadcast = [&](const Array& part) {
      if (part.shape() == selection_.index_shape) return part;
      Array whole(selection_.index_shape, DType::Int64);
      copy(part, whole);
      return whole;
    };
    tuple_offsets_ = broadcast(parts[0]);
    auto* const sum = tuple_offsets_.data<int64_t>();
    for (size_t i = 1; i < parts.size(); ++i) {
      std::transform(sum, sum + tuples(), broadcast(parts[i]).data<int64_t>(), sum, std::plus());
    }
    before_ = offsets_of(selection_.before);
    Geometry rest = selection_.after;
    for (; !rest.shape.empty(); rest.shape.pop_back(), rest.strides.pop_back()) {
      if (length_ == 1) stride_ = rest.strides.back();
      if (rest.shape.back() != 1 && rest.strides.back() != stride_ * length_) break;
      length_ *= rest.shape.back();
    }
    runs_ = offsets_of(rest);
  }

  shapes::Selection selection_;
  Dims shape_;
  Offsets before_;  // The offset of each position along the axes before the tuples.
  Array tuple_offsets_;
  Offsets runs_;  // The offsets of a slice's runs. Each has `length_` elements, `stride_` apart.
  int64_t length_ = 1;
  int64_t stride_ = 1;
};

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
                   selection.for_runs(begin, end,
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
    selection.for_runs(0, selection.slices(),
                       [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
                         move_run(from + i * step, step, to + at, stride, length);
                       });
  });
}

template <class T, class Sum>
void add_run(const T* from, int64_t from_stride, Sum* to, int64_t to_stride, int64_t length) {
  // The compiler vectorizes a loop that has a fixed length and reads a local copy, which cannot
  // alias.
  constexpr int64_t kBlock = 4;
  int64_t i = 0;
  for (; from_stride == 1 && to_stride == 1 && i + kBlock <= length; i += kBlock) {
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
  const Offsets last = selection.last_duplicates();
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
    selection.for_runs(begin, end, [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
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
      selection.for_runs(first + tuple, first + tuple + 1,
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
  visit_compute(out.dtype(), [&]<class T>(T) {
    const T* const from = value.array.data<T>();
    const int64_t step = value.step;
    T* const to = start_of<T>(out);
    selection.for_runs(0, selection.slices(),
                       [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
                         add_run(from + i * step, step, to + at, stride, length);
                       });
  });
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
  const SelectionOffsets selection(out.geometry(), indices, axes, in_front);
  const bool may_lose_precision = adds && compute_dtype(out.dtype()) == DType::Float32;
  const Offsets frequent = may_lose_precision ? selection.frequent_tuples() : Offsets();
  // If the result is small, converting all of it to float64 costs less than looking up each tuple.
  if (!frequent.empty() && (out.dtype() != DType::Float32 || out.numel() <= selection.tuples())) {
    const Array sums = clone(x, DType::Float64);
    put(sums, indices, value, axes, in_front, adds, keeps, sums);
    return copy_array(sums, out);
  }
  const PutValues operands(value, selection.shape(),
                           adds ? compute_dtype(out.dtype()) : out.dtype());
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
  const SelectionOffsets selection(Geometry::contiguous(shape), indices, axes, in_front);
  fill(out, false);
  if (selection.tuples() == 0) return;
  shapes::expect_same_masks(selection.tuples() == out.numel());
  for (const int64_t last : selection.last_duplicates()) out.data<bool>()[last] = true;
}

}  // namespace gs::cpu::kernels
