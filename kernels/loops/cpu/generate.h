// The CPU loop that fills a contiguous array with a function of the position.
#pragma once

#include "kernels/devices/cpu/strided_access.h"
#include "runtime/base/thread_pool.h"

namespace gs::cpu {

// Fills `out` a block at a time. `fill_block(at, count, block)` writes the `count` values from
// position `at` on to `block`, and they are then converted to the dtype of `out`.
template <class T, class FillBlock>
void generate_blocks(const FillBlock& fill_block, const Array& out) {
  const StridedAccessor target(out, out.shape());
  const DType dtype = std::same_as<T, bool> ? DType::Bool : Scalar(T{}).data_dtype();
  parallel_for(out.numel(), kTaskElements / 8, [&](int64_t begin, int64_t end) {
    std::array<T, kBlockBytes / sizeof(T)> block;
    for (int64_t at = begin; at < end; at += std::ssize(block)) {
      const int64_t count = std::min<int64_t>(block.size(), end - at);
      fill_block(at, count, block.data());
      target.write(at, count, reinterpret_cast<std::byte*>(block.data()), dtype);
    }
  });
}

// Sets element i of `out` to `element(i)`, converted to its dtype.
template <class Element>
void generate(const Element& element, const Array& out) {
  using T = decltype(element(int64_t{}));
  const auto fill_block = [&](int64_t at, int64_t count, T* block) {
    for (int64_t i = 0; i < count; ++i) block[i] = element(at + i);
  };
  generate_blocks<T>(fill_block, out);
}

}  // namespace gs::cpu
