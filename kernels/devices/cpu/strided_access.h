// Reads and writes a strided, broadcast array by flat position, converting on the way.
// All CPU kernels share this, so none is compiled per layout or per stored dtype.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/tensor/copy.h"
#include "runtime/tensor/scalar.h"

namespace gs::cpu {

// Strides are in elements.
using Converter = void (*)(const std::byte* from, int64_t from_stride, std::byte* to,
                           int64_t to_stride, int64_t count);

// Supplied by the instruction set's module.
struct Movers {
  // Indexed [from][to], and set where the two are equal or either is a compute dtype.
  std::array<std::array<Converter, kDTypeCount>, kDTypeCount> convert;
  // Fills one vector from fewer bytes (a multiple of 4) and the rest of it from `padding`.
  void (*load_partial)(const std::byte* from, int64_t bytes, const std::byte* padding,
                       std::byte* to);
  void (*store_partial)(const std::byte* from, int64_t bytes, std::byte* to);
};
using MoversKernel = const Movers*();
inline constexpr const char* kMoversKey = "cpu::movers";

const Movers& movers();
inline Converter converter(DType from, DType to) {
  return movers().convert[static_cast<size_t>(from)][static_cast<size_t>(to)];
}

// Blocks of this size stay in the first-level cache while a kernel works on them.
inline constexpr int64_t kBlockBytes = 2048;

class Walk {
 public:
  // Elements that lie one stride apart.
  struct Run {
    std::byte* data;
    int64_t stride;
    int64_t length;
  };

  // `shape` must not be empty, and the array must broadcast to it.
  Walk(const Array& array, const Dims& shape);

  DType dtype() const { return dtype_; }
  // The run from a position to the end of its row.
  Run run_at(int64_t position) const;

  void read(int64_t position, int64_t count, std::byte* buffer, DType buffer_dtype) const;
  void write(int64_t position, int64_t count, const std::byte* buffer, DType buffer_dtype) const;

  // Calls `visit(run)` for the runs that make up `count` elements.
  template <class Visit>
  void for_runs(int64_t position, int64_t count, const Visit& visit) const {
    std::array<int64_t, kMaxRank> index;
    int64_t offset = locate(position, index.data());
    while (true) {
      const int64_t length = std::min(count, sizes_[0] - index[0]);
      visit(Run{data_ + offset * item_size(dtype_), strides_[0], length});
      count -= length;
      if (count == 0) return;
      offset -= index[0] * strides_[0];
      index[0] = 0;
      for (size_t axis = 1;; ++axis) {
        offset += strides_[axis];
        if (++index[axis] < sizes_[axis]) break;
        offset -= sizes_[axis] * strides_[axis];
        index[axis] = 0;
      }
    }
  }

 private:
  int64_t locate(int64_t position, int64_t* index) const;

  std::byte* data_;
  DType dtype_;
  // Innermost first, with axes merged wherever their strides allow.
  size_t rank_ = 0;
  std::array<int64_t, kMaxRank> sizes_;
  std::array<int64_t, kMaxRank> strides_;
};

// Broadcasts and converts. The two must not overlap.
void copy(const Array& from, const Array& to);
void fill(const Array& to, Scalar value);

}  // namespace gs::cpu
