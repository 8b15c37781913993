// SIMD pooling and its gradient. Those of a max pool equal the results of pool_math.h bit for bit.
#include "kernels/pool/vector_pool.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "kernels/devices/cpu/scratch.h"
#include "kernels/devices/cpu/transpose_simd.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/memory_order.h"

namespace gs::cpu {
namespace {

// The planes of an input, in the compute dtype. If its channels are last they stay so, since that
// is how the vectors hold them.
template <class T>
class Planes {
 public:
  Planes(const Array& given, DType compute) {
    if (!given.defined()) return;
    Dims order{0};
    for (size_t axis = 2; axis <= given.ndim(); ++axis)
      order.push_back(axis < given.ndim() ? axis : 1);
    const bool is_interleaved = !given.is_contiguous() && permuted(given, order).is_contiguous() &&
                                given.shape()[1] % Lanes<T>::kCount == 0;
    array_ = dense(is_interleaved ? permuted(given, order) : given, compute);
    channels_ = is_interleaved ? given.shape()[1] : 0;
    size_ = given.numel() / given.shape()[0] / given.shape()[1];
  }

  int64_t buffer_size() const { return channels_ == 0 ? size_ * Lanes<T>::kCount : 0; }
  int64_t stride() const { return channels_ == 0 ? Lanes<T>::kCount : channels_; }
  // Returns the vectors of up to one vector's worth of planes, which lie `stride()` apart. Unused
  // lanes hold zeros.
  const T* vectors(int64_t first, int64_t count, T* buffer) const {
    if (size_ == 0) return nullptr;
    const T* const data = array_.data<T>();
    if (channels_ > 0) return data + first / channels_ * channels_ * size_ + first % channels_;
    if (count < Lanes<T>::kCount) std::fill_n(buffer, buffer_size(), T(0));
    transpose(data + first * size_, size_, count, size_, buffer, Lanes<T>::kCount);
    return buffer;
  }

 private:
  Array array_;
  int64_t channels_ = 0;
  int64_t size_ = 0;
};

// Each window as the runs of its rows.
struct WindowTable {
  struct Window {
    int32_t first_row;
    int32_t end_row;
    int32_t begin;
    int32_t end;
  };

  WindowTable(const math::Windows& all, std::optional<math::Averaging> averaging) {
    std::vector<math::Span> spans;
    for (int64_t x = 0; x < all.width.count; ++x) spans.push_back(all.width.covered(x));
    windows.reserve(all.count());
    for (int64_t z = 0; z < all.depth.count; ++z) {
      for (int64_t y = 0; y < all.height.count; ++y) {
        math::Box box{all.depth.covered(z), all.height.covered(y), {0, 1}};
        const auto first = static_cast<int32_t>(rows.size());
        all.over_elements(box, [&](int64_t start) { rows.push_back(static_cast<int32_t>(start)); });
        for (int64_t x = 0; x < all.width.count; ++x) {
          box.width = spans[x];
          windows.push_back({first, static_cast<int32_t>(rows.size()),
                             static_cast<int32_t>(spans[x].begin),
                             static_cast<int32_t>(spans[x].end)});
          if (averaging) divisors.push_back(averaging->divisor(all, {z, y, x}, box));
        }
      }
    }
  }

  [[gnu::always_inline]] void over(Window window, const auto& visit) const {
    for (int32_t row = window.first_row; row < window.end_row; ++row) {
      for (int64_t i = rows[row] + window.begin, end = rows[row] + window.end; i < end; ++i)
        visit(i);
    }
  }

  std::vector<Window> windows;
  std::vector<int32_t> rows;  // The index of each row's first element.
  std::vector<double> divisors;
};

// Pools one vector's worth of planes into `out`, or computes their gradient if there are `values`.
// It returns whether every sum is finite.
template <class T>
[[gnu::flatten]] bool pool_group(const WindowTable& table, const T* x, int64_t x_stride,
                                 const T* values, int64_t values_stride, T* out) {
  using L = Lanes<T>;
  using Value = typename L::Value;
  const Value zero(T(0));
  const auto input = [=](int64_t i) { return L::load(x + i * x_stride); };
  const auto add = [=](int64_t i, Value term) {
    L::store(out + i * L::kCount, L::load(out + i * L::kCount) + term);
  };
  Value probe = zero;
  for (int64_t index = 0; index < std::ssize(table.windows); ++index) {
    const WindowTable::Window window = table.windows[index];
    const Value given = values != nullptr ? L::load(values + index * values_stride) : zero;
    if (!table.divisors.empty()) {
      const Value divisor(static_cast<T>(table.divisors[index]));
      if (values != nullptr) {
        table.over(window, [&, share = given / divisor](int64_t i) { add(i, share); });
        continue;
      }
      Value sum = zero;
      table.over(window, [&](int64_t i) { sum += input(i); });
      probe |= sum - sum;
      L::store(out + index * L::kCount, sum / divisor);
      continue;
    }
    Value largest(-std::numeric_limits<T>::infinity());
    auto has_nan = math::not_equal(zero, zero);
    table.over(window, [&](int64_t i) {
      largest = math::where(largest < input(i), input(i), largest);
      has_nan = has_nan | math::not_equal(input(i), input(i));
    });
    largest = math::where(has_nan, Value(T(NAN)), largest);
    if (values == nullptr) {
      L::store(out + index * L::kCount, largest);
      continue;
    }
    const auto is_max = [&](int64_t i) {
      return (input(i) == largest) | math::not_equal(input(i), input(i));
    };
    Value count = zero;
    table.over(window, [&](int64_t i) { count += math::where(is_max(i), Value(T(1)), zero); });
    const Value share = given / count;
    table.over(window, [&](int64_t i) { add(i, math::where(is_max(i), share, zero)); });
  }
  return xsimd::all(probe == zero);
}

// An average is summed term by term in the compute dtype, so a long one is left to float64.
bool has_short_windows(const math::Windows& windows) {
  const auto longest = [](const math::WindowAxis& axis) {
    return static_cast<double>(axis.adaptive ? axis.input / axis.count + 2 : axis.size);
  };
  const auto along = [&](const math::WindowAxis& axis) {
    return std::min(longest(axis), static_cast<double>(axis.input));
  };
  return along(windows.depth) * along(windows.height) * along(windows.width) <= 256;
}

bool vector_pool(const Array& x, const Array& values, std::optional<math::Averaging> averaging,
                 const math::Windows& windows, DType compute, const Array& out) {
  const int64_t planes = out.shape()[0] * out.shape()[1];
  // The maxima of a window are counted in T, and float32 counts exactly only up to 2^24.
  if (planes < Lanes<float>::kCount / 2 || std::max(windows.plane(), windows.count()) > 1 << 24 ||
      (averaging && !values.defined() && !has_short_windows(windows))) {
    return false;
  }
  const WindowTable table(windows, averaging);
  const int64_t size = out.numel() / planes;
  const Staged result(out, compute);
  std::atomic<bool> is_finite = true;
  visit_float_compute(compute, [&]<class T>(T) {
    constexpr int64_t kCount = Lanes<T>::kCount;
    const Planes<T> input(x, compute);
    const Planes<T> given(values, compute);
    const int64_t grain = std::max<int64_t>(kTaskElements / kCount / windows.plane(), 1) * kCount;
    parallel_for(planes, grain, [&](int64_t begin, int64_t end) {
      const Scratch<T> input_buffer(input.buffer_size());
      const Scratch<T> given_buffer(given.buffer_size());
      const Scratch<T> vectors(size * kCount);
      for (int64_t i = begin; i < end; i += kCount) {
        const int64_t count = std::min(kCount, end - i);
        if (values.defined()) std::fill_n(vectors.data(), size * kCount, T(0));
        if (!pool_group(table, input.vectors(i, count, input_buffer.data()), input.stride(),
                        given.vectors(i, count, given_buffer.data()), given.stride(),
                        vectors.data())) {
          is_finite = false;
        }
        transpose(vectors.data(), kCount, size, count, result.data<T>() + i * size, size);
      }
    });
  });
  if (is_finite) result.finish();
  return is_finite;
}

const KernelRegistration registration(DeviceKind::Cpu, {{kVectorPoolKey, vector_pool}});

}  // namespace
}  // namespace gs::cpu
