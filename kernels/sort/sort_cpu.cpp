// Sorts and searches on the CPU.
#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/loops/axis_split.h"
#include "kernels/loops/cpu/for_each.h"
#include "kernels/sort/sort.h"

namespace gs::cpu::kernels {
namespace {

// A sort key and its position. The position breaks ties, so any sorting algorithm is stable.
using Ranked = std::pair<uint64_t, int64_t>;

// Moves the `count` smallest items to the front, in order.
void sort_first(std::vector<Ranked>& items, int64_t count) {
  const auto last = items.begin() + count;
  // For a small count, the heap of `partial_sort` rejects most items with one comparison.
  if (count * 16 < std::ssize(items)) return std::partial_sort(items.begin(), last, items.end());
  if (last != items.end()) std::nth_element(items.begin(), last, items.end());
  std::sort(items.begin(), last);
}

const KernelRegistration registration(DeviceKind::Cpu, {{kSearchKey, for_each_index<SearchJob>}});

}  // namespace

void sort_indices(const Array& x, int64_t axis, int64_t count, bool descending, const Array& out) {
  if (out.numel() == 0) return;
  const AxisSet axes = normalize_axes(Ints(axis), x.ndim());
  const AxisSplit split(x.shape(), axes, true);
  const Array input = split.input(x, compute_dtype(x.dtype()));
  const Staged result = AxisSplit(out.shape(), axes, true).output(out, DType::Int64);
  const uint64_t flip = descending ? UINT64_MAX : 0;
  visit_compute(x.dtype(), [&]<class T>(T) {
    parallel_for(split.outer(), kTaskElements / 8 / split.length(),
                 [&](int64_t begin, int64_t end) {
                   std::vector<Ranked> items(split.length());
                   for (int64_t row = begin; row < end; ++row) {
                     const T* const values = input.data<T>() + row * split.length();
                     for (int64_t i = 0; i < split.length(); ++i)
                       items[i] = {math::sort_key(values[i]) ^ flip, i};
                     sort_first(items, count);
                     for (int64_t i = 0; i < count; ++i)
                       result.data<int64_t>()[row * count + i] = items[i].second;
                   }
                 });
  });
  result.finish();
}

}  // namespace gs::cpu::kernels
