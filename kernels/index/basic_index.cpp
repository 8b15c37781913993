// The views of basic indexing (integers, slices, None and "..."), by NumPy's rules. They are
// declared in kernels/view/views.h.
#include <algorithm>

#include "kernels/view/views.h"
#include "runtime/base/message.h"

namespace gs::views {
namespace {

// Returns how many numbers an item with this tag takes up, including the tag.
size_t item_length(int64_t tag) {
  if (tag < kInteger || tag > kEllipsis) fail<ValueError>("{} is not an index tag", tag);
  if (tag == kSlice) return 4;
  return tag == kInteger ? 2 : 1;
}

// Returns how many axes of the input the integers and slices consume.
size_t count_named_axes(const Ints& items) {
  size_t named = 0;
  bool ellipsis = false;
  for (size_t at = 0; at < items.size(); at += item_length(items[at])) {
    if (at + item_length(items[at]) > items.size()) fail<ValueError>("the index is cut short");
    if (items[at] == kInteger || items[at] == kSlice) ++named;
    if (items[at] == kEllipsis && std::exchange(ellipsis, true)) {
      fail<IndexError>("an index can hold only one '...'");
    }
  }
  return named;
}

struct Run {
  int64_t start;
  int64_t length;
};

// Clamps a slice to an axis of `size` elements, as Python's `slice.indices` does.
Run resolve_slice(int64_t start, int64_t stop, int64_t step, int64_t size) {
  if (step == 0) fail<ValueError>("a slice's step must not be zero");
  const int64_t shift = step < 0 ? 1 : 0;
  const auto bound = [&](int64_t at) {
    return std::clamp(at < 0 ? at + size : at, -shift, size - shift);
  };
  start = bound(start);
  const int64_t span = bound(stop) - start;
  if (step > 0 ? span <= 0 : span >= 0) return {0, 0};
  return {start, (span + (step > 0 ? -1 : 1)) / step + 1};
}

}  // namespace

Geometry index(const Geometry& x, const Ints& items) {
  const size_t named = count_named_axes(items);
  if (named > x.shape.size()) {
    fail<IndexError>("{} indices are too many for shape {}", named, x.shape);
  }
  Geometry result{{}, {}, x.offset};
  size_t axis = 0;
  const auto add = [&](int64_t size, int64_t stride) {
    result.shape.push_back(size);
    result.strides.push_back(stride);
  };
  const auto keep = [&](size_t count) {
    for (; count > 0; --count, ++axis) add(x.shape[axis], x.strides[axis]);
  };
  for (const int64_t* item = items.begin(); item != items.end(); item += item_length(*item)) {
    if (*item == kEllipsis) {
      keep(x.shape.size() - named);
    } else if (*item == kNewAxis) {
      add(1, 0);
    } else if (const int64_t size = x.shape[axis]; *item == kSlice) {
      const Run run = resolve_slice(item[1], item[2], item[3], size);
      result.offset += run.start * x.strides[axis];
      add(run.length, x.strides[axis++] * (run.length > 1 ? item[3] : 1));
    } else if (item[1] >= -size && item[1] < size) {
      result.offset += (item[1] < 0 ? item[1] + size : item[1]) * x.strides[axis++];
    } else {
      fail<IndexError>("index {} is out of range for axis {} of size {}", item[1], axis, size);
    }
  }
  keep(x.shape.size() - axis);
  if (checked_numel(result.shape) == 0) result.offset = x.offset;
  return result;
}

Geometry sliced(const Geometry& x, const Ints& axes, const Ints& starts, const Ints& ends,
                const Ints& steps) {
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail<ValueError>("needs a start, an end and a step for each of the axes {}, got {}, {} and {}",
                     axes, starts, ends, steps);
  }
  if (x.shape.empty() && !axes.empty()) fail<IndexError>("a 0-d tensor has no axis to slice");
  normalize_axes(axes, x.shape.size());
  Geometry result = x;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = normalize_axis(axes[i], x.shape.size());
    const Run run = resolve_slice(starts[i], ends[i], steps[i], x.shape[axis]);
    result.offset += run.start * x.strides[axis];
    result.shape[axis] = run.length;
    if (run.length > 1) result.strides[axis] *= steps[i];
  }
  if (numel_of(result.shape) == 0) result.offset = x.offset;
  return result;
}

}  // namespace gs::views
