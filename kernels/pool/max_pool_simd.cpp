// SIMD max pooling and its gradient. The results equal those of pool_math.h bit for bit.
#include "kernels/pool/max_pool_simd.h"

#include <algorithm>
#include <vector>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/device.h"

namespace gs::cpu {
namespace {

// Up to one vector's worth of planes, transposed so that vector i holds element i of each. Unused
// lanes hold zeros.
template <class T>
class InterleavedPlanes {
 public:
  using L = Lanes<T>;

  InterleavedPlanes(const T* from, int64_t planes, int64_t size)
      : planes_(planes), size_(size), memory_(size * L::kCount) {
    if (from == nullptr || planes < L::kCount) std::fill_n(memory_.data(), size * L::kCount, T(0));
    if (from != nullptr) transpose(from, size, planes, size, memory_.data(), L::kCount);
  }

  typename L::Value at(int64_t i) const { return L::load(memory_.data() + i * L::kCount); }
  void set(int64_t i, typename L::Value value) { L::store(memory_.data() + i * L::kCount, value); }
  void write(T* to) const { transpose(memory_.data(), L::kCount, size_, planes_, to, size_); }

 private:
  int64_t planes_;
  int64_t size_;
  Scratch<T> memory_;
};

// Pools up to one vector's worth of planes, or computes their gradient if `values` is not null.
template <class T>
[[gnu::flatten]] void pool_group(const T* x, const T* values, int64_t planes,
                                 const math::Windows& windows, const math::Span* width_spans,
                                 T* out) {
  using Value = math::Batch<T>;
  const Value zero(T(0));
  const InterleavedPlanes<T> input(x, planes, windows.plane());
  const InterleavedPlanes<T> given(values, planes, values != nullptr ? windows.count() : 0);
  InterleavedPlanes<T> result(nullptr, planes,
                              values != nullptr ? windows.plane() : windows.count());
  const auto visit = [&](int64_t index, const math::Box& box) {
    Value max_value(-std::numeric_limits<T>::infinity());
    windows.over_elements(box, [&](int64_t i) {
      const Value value = input.at(i);
      max_value =
          math::where((max_value < value) | math::not_equal(value, value), value, max_value);
    });
    if (values == nullptr)
      return result.set(index, math::where(max_value == max_value, max_value, Value(T(NAN))));
    const auto is_max = [&](int64_t i) {
      return (input.at(i) == max_value) | math::not_equal(input.at(i), input.at(i));
    };
    Value count = zero;
    windows.over_elements(box,
                          [&](int64_t i) { count += math::where(is_max(i), Value(T(1)), zero); });
    const Value share = given.at(index) / count;
    windows.over_elements(
        box, [&](int64_t i) { result.set(i, result.at(i) + math::where(is_max(i), share, zero)); });
  };
  int64_t index = 0;
  for (int64_t z = 0; z < windows.depth.count; ++z) {
    for (int64_t y = 0; y < windows.height.count; ++y) {
      math::Box box{windows.depth.covered(z), windows.height.covered(y), {}};
      for (int64_t i = 0; i < windows.width.count; ++i) {
        box.width = width_spans[i];
        visit(index++, box);
      }
    }
  }
  result.write(out);
}

template <class T>
bool max_pool_planes(const T* x, const T* values, int64_t planes, const math::Windows& windows,
                     T* out) {
  constexpr int64_t kCount = Lanes<T>::kCount;
  // The maxima of a window are counted in T, and float32 counts exactly only up to 2^24.
  if (planes < kCount / 2 || windows.plane() > 1 << 24) return false;
  std::vector<math::Span> width_spans;
  for (int64_t i = 0; i < windows.width.count; ++i) width_spans.push_back(windows.width.covered(i));
  const int64_t each = values != nullptr ? windows.plane() : windows.count();
  const int64_t grain = std::max<int64_t>(kTaskElements / kCount / windows.plane(), 1) * kCount;
  parallel_for(planes, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += kCount) {
      pool_group(x + i * windows.plane(),
                 values != nullptr ? values + i * windows.count() : nullptr,
                 std::min(kCount, end - i), windows, width_spans.data(), out + i * each);
    }
  });
  return true;
}

const KernelRegistration registration(DeviceKind::Cpu,
                                      {{kMaxPoolKey<float>, max_pool_planes<float>},
                                       {kMaxPoolKey<double>, max_pool_planes<double>}});

}  // namespace
}  // namespace gs::cpu
