// Pooling and its gradient on the CPU, one plane at a time.
#include "kernels/pool/pool.h"

#include <array>
#include <vector>

#include "runtime/base/thread_pool.h"

namespace gs::cpu {
namespace {

using math::Box;
using math::Point;
using math::Span;
using math::Windows;

// Calls `visit(start, index, point, box)` for each window of each plane. `start` is the offset of
// the plane, and `index` is the window's flat index in the whole output. One thread does all of a
// plane.
template <class Visit>
void for_windows(const Windows& windows, int64_t planes, const Visit& visit) {
  std::vector<Span> width_spans;
  for (int64_t x = 0; x < windows.width.count; ++x) width_spans.push_back(windows.width.covered(x));
  parallel_for(planes, kTaskElements / windows.plane(), [&](int64_t begin, int64_t end) {
    int64_t index = begin * windows.count();
    for (int64_t start = begin * windows.plane(); start < end * windows.plane();
         start += windows.plane()) {
      for (int64_t z = 0; z < windows.depth.count; ++z) {
        for (int64_t y = 0; y < windows.height.count; ++y) {
          Box box{windows.depth.covered(z), windows.height.covered(y), {}};
          for (int64_t x = 0; x < windows.width.count; ++x, ++index) {
            box.width = width_spans[x];
            visit(start, index, Point{z, y, x}, box);
          }
        }
      }
    }
  });
}

void pool(const PoolJob& job, const Windows& windows, const Array& out) {
  const int64_t planes = out.numel() / windows.count();
  std::visit(
      [&]<class Job>(const Job& each) {
        using T = decltype(each(windows, 0, {}, {}));
        T* const results = out.data<T>();
        for_windows(windows, planes, [&](int64_t start, int64_t index, Point at, const Box& box) {
          results[index] = each(windows, start, at, box);
        });
      },
      job);
}

void pool_backward(const Array& values, const Array& x, math::Averaging averaging,
                   const Windows& windows, const Array& out) {
  const int64_t planes = out.numel() / windows.plane();
  visit_float_compute(out.dtype(), [&]<class T>(T) {
    const T* const given = values.data<T>();
    T* const sums = out.data<T>();
    backend(DeviceKind::Cpu).fill(out, 0);
    if (!x.defined()) {
      return for_windows(
          windows, planes, [&](int64_t start, int64_t index, Point at, const Box& box) {
            const auto share = static_cast<T>(given[index] / averaging.divisor(windows, at, box));
            windows.over_elements(box, [&](int64_t i) { sums[start + i] += share; });
          });
    }
    const T* const input = x.data<T>();
    for_windows(windows, planes, [&](int64_t start, int64_t index, Point, const Box& box) {
      const T max_value = math::window_max(windows, box, input + start);
      // The share is looked up in a table, because a branch on random data would be mispredicted.
      const std::array<T, 2> shares{
          0, given[index] / math::count_maxima(windows, box, input + start, max_value)};
      windows.over_elements(box, [&](int64_t i) {
        sums[start + i] += shares[math::is_max(input[start + i], max_value)];
      });
    });
  });
}

const KernelRegistration registration(DeviceKind::Cpu,
                                      {{kPoolKey, pool}, {kPoolBackwardKey, pool_backward}});

}  // namespace
}  // namespace gs::cpu
