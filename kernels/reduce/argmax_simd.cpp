// `argmax` and `argmin` on the CPU. They find the extreme of each block of a row with vectors, and
// then search only the best block for its position.
#include <optional>

#include "kernels/devices/cpu/strided_access.h"
#include "kernels/loops/axis_split.h"
#include "kernels/loops/cpu/reduce_simd.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu::kernels {
namespace {

constexpr int64_t kBlock = 1024;

template <class T>
bool is_same_value(T a, T b) {
  return (a == b) | ((a != a) & (b != b));
}

// Another thread may be writing to the values, so the search ends at the last one in any case.
template <class T>
int64_t position_of(T sought, const T* values, int64_t count) {
  constexpr int64_t kAtOnce = 32;
  int64_t at = 0;
  for (; at + kAtOnce < count; at += kAtOnce) {
    int found = 0;
    for (int64_t i = 0; i < kAtOnce; ++i) found |= is_same_value(values[at + i], sought) ? 1 : 0;
    if (found != 0) break;
  }
  while (at + 1 < count && !is_same_value(values[at], sought)) ++at;
  return at;
}

// Among equal extremes the first wins, and NaN counts as more extreme than any number.
template <class Op, class T>
int64_t find_in_row(const std::byte* row, int64_t length, int64_t size, Converter widen) {
  std::array<T, kBlock> wide;
  int64_t held = -1;
  const auto block_at = [&](int64_t first) {
    if (widen == nullptr) return reinterpret_cast<const T*>(row) + first;
    if (std::exchange(held, first) != first) {
      widen(row + first * size, 1, reinterpret_cast<std::byte*>(wide.data()), 1,
            std::min(kBlock, length - first));
    }
    return static_cast<const T*>(wide.data());
  };
  T best{};
  int64_t best_block = 0;
  for (int64_t first = 0; first < length; first += kBlock) {
    const T extreme = reduce_short_row<Op>(block_at(first), std::min(kBlock, length - first));
    if (first == 0 || !is_same_value(Op::combine(best, extreme), best)) {
      best = extreme;
      best_block = first;
    }
  }
  return best_block +
         position_of(best, block_at(best_block), std::min(kBlock, length - best_block));
}

template <class Op>
void find_extreme(const Array& x, const std::optional<int64_t>& axis, const Array& out) {
  const auto axes = axis ? std::optional<Ints>(*axis) : std::nullopt;
  const AxisSplit split(x.shape(), normalize_axes(axes, x.ndim()), true);
  const Array input = split.input(x, x.dtype());
  const Staged result(out, DType::Int64);
  const int64_t size = item_size(x.dtype());
  const auto run = [&]<class T>(T, DType dtype) {
    const Converter widen = dtype != x.dtype() ? converter(x.dtype(), dtype) : nullptr;
    parallel_for(split.outer(), kTaskElements / split.length(), [&](int64_t begin, int64_t end) {
      for (int64_t r = begin; r < end; ++r) {
        result.data<int64_t>()[r] = find_in_row<Op, T>(input.bytes() + r * split.length() * size,
                                                       split.length(), size, widen);
      }
    });
  };
  if (x.dtype() < DType::Int64) {
    run(int32_t{}, DType::Int32);
  } else {
    visit_compute(x.dtype(), [&](auto zero) { run(zero, compute_dtype(x.dtype())); });
  }
  result.finish();
}

}  // namespace

void argmax(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<Max>(x, axis, out);
}

void argmin(const Array& x, const std::optional<int64_t>& axis, bool /*keepdim*/, DType /*dtype*/,
            const Array& out) {
  find_extreme<Min>(x, axis, out);
}

}  // namespace gs::cpu::kernels
