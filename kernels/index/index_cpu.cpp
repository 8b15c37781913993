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
class Places {
 public:
  Places(const Geometry& x, const ArrayList& indices, const Ints& axes, bool in_front)
      : selection_(x, indices, axes, in_front), shape_(selection_.shape()) {
    ArrayList parts;
    for (size_t i = 0; i < indices.size(); ++i) {
      // As in NumPy, an index that broadcasts to nothing may be out of range, unless it is 0-d.
      if (numel_of(selection_.picks) == 0 && indices[i].ndim() > 0) continue;
      const Geometry& own = selection_.addressed[i];
      parts.push_back(indices[i].dtype() == DType::Bool
                          ? offsets_of_mask(indices[i], own)
                          : offsets_of_integers(indices[i], own.shape[0], own.strides[0]));
      shapes::expect_same_masks(broadcasts_to(parts.back().shape(), selection_.picks));
    }
    if (numel_of(shape_) > 0) locate(parts);
  }

  const Dims& shape() const { return shape_; }
  int64_t picks() const { return picks_.defined() ? picks_.numel() : 0; }
  // Slices are numbered in the order of the selection.
  int64_t slabs() const { return std::ssize(before_) * picks(); }
  int64_t slab_size() const { return std::ssize(runs_) * length_; }

  // Calls `visit(offset, position, length, stride)` for each evenly strided run of the slices in
  // [begin, end), in order. `offset` and `stride` refer to the storage, and `position` to the
  // selection.
  template <class Visit>
  void for_runs(int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t length = length_;
    const int64_t stride = stride_;
    const int64_t size = slab_size();
    for (int64_t slab = begin; slab < end;) {
      const int64_t base = before_[slab / picks()];
      const int64_t* pick = picks_.data<int64_t>() + slab % picks();
      const int64_t stop = std::min(end, slab + picks() - slab % picks());
      for (; slab < stop && size == 1; ++slab) visit(base + *pick++, slab, 1, 1);
      for (; slab < stop; ++slab, ++pick) {
        int64_t position = slab * size;
        for (const int64_t run : runs_) {
          visit(base + *pick + run, std::exchange(position, position + length), length, stride);
        }
      }
    }
  }

  // Returns, for each tuple, the last tuple that has the same offset.
  Offsets last_duplicates() const {
    std::vector<std::pair<int64_t, int64_t>> sorted(picks());
    for (int64_t i = 0; i < picks(); ++i) sorted[i] = {picks_.data<int64_t>()[i], i};
    std::sort(sorted.begin(), sorted.end());
    Offsets last(picks());
    for (int64_t i = picks(); i-- > 0;) {
      const bool repeats = i + 1 < picks() && sorted[i].first == sorted[i + 1].first;
      last[sorted[i].second] = repeats ? last[sorted[i + 1].second] : sorted[i].second;
    }
    return last;
  }

  int64_t offset_of(int64_t pick) const { return picks_.data<int64_t>()[pick]; }

  // Finds the offsets that thousands of tuples share, from a sample of the tuples. It returns one
  // tuple for each, sorted by offset. The sample is jittered, so that periodic indices cannot hide
  // one.
  Offsets frequent_picks() const {
    constexpr int64_t kSpacing = 256;
    constexpr int64_t kLeastSamples = kMostFloat32Terms / kSpacing / 2;
    if (picks() <= kMostFloat32Terms) return {};
    Offsets sample(picks() / kSpacing);
    std::minstd_rand random;  // The seed is fixed, so that results are reproducible.
    for (int64_t i = 0; i < std::ssize(sample); ++i) {
      sample[i] = i * kSpacing + static_cast<int64_t>(random() % kSpacing);
    }
    const auto offset = [&](int64_t pick) { return offset_of(pick); };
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
    const auto spread = [&](const Array& part) {
      if (part.shape() == selection_.picks) return part;
      Array whole(selection_.picks, DType::Int64);
      copy(part, whole);
      return whole;
    };
    picks_ = spread(parts[0]);
    auto* const sum = picks_.data<int64_t>();
    for (size_t i = 1; i < parts.size(); ++i) {
      std::transform(sum, sum + picks(), spread(parts[i]).data<int64_t>(), sum, std::plus());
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
  Array picks_;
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

void read(const Array& x, const Places& places, const Array& out) {
  if (out.numel() == 0) return;
  visit_size(x.dtype(), [&]<class T>(T) {
    const T* const from = start_of<T>(x);
    T* const to = out.data<T>();
    parallel_for(
        places.slabs(), kTaskElements / places.slab_size(), [&](int64_t begin, int64_t end) {
          places.for_runs(begin, end, [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
            move_run(from + at, stride, to + i, 1, length);
          });
        });
  });
}

// This runs in order on one thread, so that the last of several writes to an element wins.
void write(const PutValues& value, const Places& places, const Array& out) {
  visit_size(out.dtype(), [&]<class T>(T) {
    const T* const from = value.array.data<T>();
    const int64_t step = value.step;
    T* const to = start_of<T>(out);
    places.for_runs(0, places.slabs(), [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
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
void add_staged(const PutValues& value, const Places& places, bool keeps, const Array& out) {
  const Array stored(places.shape(), out.dtype());
  keeps ? read(out, places, stored) : fill(stored, 0);
  const Array sums = clone(stored, value.array.dtype());
  const Offsets last = places.last_duplicates();
  const int64_t size = places.slab_size();
  visit_compute(sums.dtype(), [&]<class T>(T) {
    for (int64_t slab = 0; slab < places.slabs(); ++slab) {
      const int64_t pick = slab % places.picks();
      add_run(value.array.data<T>() + slab * size * value.step, value.step,
              sums.data<T>() + (slab - pick + last[pick]) * size, 1, size);
    }
  });
  write({sums, places.shape(), out.dtype()}, places, out);
}

// A scatter-add in float32. What goes to a frequent offset, such as the embedding of a padding
// token, is summed separately in float64.
void add_float32(const PutValues& value, const Places& places, const Offsets& frequent,
                 const Array& out) {
  const float* const from = value.array.data<float>();
  float* const to = start_of<float>(out);
  const int64_t step = value.step;
  const int64_t size = places.slab_size();
  const auto offset = [&](int64_t pick) { return places.offset_of(pick); };
  const auto add_slabs = [&](int64_t begin, int64_t end) {
    places.for_runs(begin, end, [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
      add_run(from + i * step, step, to + at, stride, length);
    });
  };
  for (int64_t first = 0; first < places.slabs(); first += places.picks()) {
    std::vector<double> sums(frequent.size() * size);
    int64_t done = first;
    for (int64_t slab = first; slab < first + places.picks(); ++slab) {
      const auto found = std::ranges::lower_bound(frequent, offset(slab - first), {}, offset);
      if (found == frequent.end() || offset(*found) != offset(slab - first)) continue;
      add_slabs(std::exchange(done, slab + 1), slab);
      add_run(from + slab * size * step, step, &sums[(found - frequent.begin()) * size], 1, size);
    }
    add_slabs(done, first + places.picks());
    const double* sum = sums.data();
    for (const int64_t pick : frequent) {
      places.for_runs(first + pick, first + pick + 1,
                      [&](int64_t at, int64_t /*i*/, int64_t length, int64_t stride) {
                        for (int64_t i = 0; i < length; ++i, ++sum) {
                          to[at + i * stride] = static_cast<float>(to[at + i * stride] + *sum);
                        }
                      });
    }
  }
}

void add(const PutValues& value, const Places& places, const Offsets& frequent, bool keeps,
         const Array& out) {
  if (out.dtype() != value.array.dtype()) return add_staged(value, places, keeps, out);
  if (!keeps) {
    const Array zero({}, out.dtype());
    fill(zero, 0);
    write({zero, places.shape(), out.dtype()}, places, out);
  }
  if (!frequent.empty()) return add_float32(value, places, frequent, out);
  visit_compute(out.dtype(), [&]<class T>(T) {
    const T* const from = value.array.data<T>();
    const int64_t step = value.step;
    T* const to = start_of<T>(out);
    places.for_runs(0, places.slabs(), [=](int64_t at, int64_t i, int64_t length, int64_t stride) {
      add_run(from + i * step, step, to + at, stride, length);
    });
  });
}

}  // namespace

void take(const Array& x, const ArrayList& indices, const Ints& axes, bool in_front,
          const Array& out) {
  const Places places(x.geometry(), indices, axes, in_front);
  shapes::expect_same_masks(places.shape() == out.shape());
  read(x, places, out);
}

void put(const Array& x, const ArrayList& indices, const Array& value, const Ints& axes,
         bool in_front, bool adds, bool keeps, const Array& out) {
  const Places places(out.geometry(), indices, axes, in_front);
  const bool may_stall = adds && compute_dtype(out.dtype()) == DType::Float32;
  const Offsets frequent = may_stall ? places.frequent_picks() : Offsets();
  // If the result is small, converting all of it to float64 costs less than looking up each tuple.
  if (!frequent.empty() && (out.dtype() != DType::Float32 || out.numel() <= places.picks())) {
    const Array sums = clone(x, DType::Float64);
    put(sums, indices, value, axes, in_front, adds, keeps, sums);
    return copy_array(sums, out);
  }
  const PutValues operands(value, places.shape(), adds ? compute_dtype(out.dtype()) : out.dtype());
  if (!x.is_same_as(out)) copy(x, out);
  adds ? add(operands, places, frequent, keeps, out) : write(operands, places, out);
}

void scatter_add(const Array& values, const ArrayList& indices, const Ints& /*shape*/,
                 const Ints& axes, bool in_front, const Array& out) {
  fill(out, 0);
  put(out, indices, values, axes, in_front, true, true, out);
}

void last_write_mask(const ArrayList& indices, const Ints& shape, const Ints& axes, bool in_front,
                     const Array& out) {
  const Places places(Geometry::contiguous(shape), indices, axes, in_front);
  fill(out, false);
  if (places.picks() == 0) return;
  shapes::expect_same_masks(places.picks() == out.numel());
  for (const int64_t last : places.last_duplicates()) out.data<bool>()[last] = true;
}

}  // namespace gs::cpu::kernels
