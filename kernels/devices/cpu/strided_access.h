// Reads and writes strided, broadcast arrays by flat position, and converts their dtype on the way.
// All CPU kernels share this code, so none is compiled for each pattern of strides or stored dtype.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/tensor/copy.h"
#include "runtime/tensor/scalar.h"

namespace gs::cpu {

// Copies `count` elements and converts them from one dtype to another. Strides are in elements.
using Converter = void (*)(const std::byte* from, int64_t from_stride, std::byte* to,
                           int64_t to_stride, int64_t count);

// The conversions and partial vector moves of the active instruction set, which
// kernels/loops/cpu/convert_simd.cpp supplies.
struct Conversions {
  // Indexed as [from][to]. An entry is null if a narrow float meets another dtype that no loop
  // pairs it with.
  std::array<std::array<Converter, kDTypeCount>, kDTypeCount> convert;
  // Copies `bytes` bytes to the vector at `to`, and fills the rest from
  // `padding`.
  void (*load_partial)(const std::byte* from, int64_t bytes, const std::byte* padding,
                       std::byte* to);
  // Copies the first `bytes` bytes of the vector at `from`.
  void (*store_partial)(const std::byte* from, int64_t bytes, std::byte* to);
};
using GetConversions = const Conversions*();
inline constexpr const char* kConversionsKey = "cpu::conversions";

const Conversions& conversions();
inline Converter converter(DType from, DType to) {
  return conversions().convert[static_cast<size_t>(from)][static_cast<size_t>(to)];
}

// Blocks of this size stay in the L1 cache while a kernel works on them.
inline constexpr int64_t kBlockBytes = 2048;

// Addresses the elements of an array by their row-major position in a shape that it broadcasts to.
class StridedAccessor {
 public:
  // Consecutive elements that lie `stride` apart in memory.
  struct Run {
    std::byte* data;
    int64_t stride;
    int64_t length;
  };

  // `shape` must not be empty, and the array must broadcast to it.
  StridedAccessor(const Array& array, const Dims& shape);

  DType dtype() const { return dtype_; }
  // The length of a whole run.
  int64_t run_length() const { return sizes_[0]; }
  // Returns the run from a position to the end of the innermost merged axis.
  Run run_at(int64_t position) const;

  // For a block of `count` elements within one run: how many blocks from it on, itself included,
  // lie evenly in memory, and the bytes from each to the next.
  struct Blocks {
    int64_t count;
    int64_t step;
  };
  Blocks blocks_at(int64_t position, int64_t count) const;

  // These copy `count` elements to or from a contiguous buffer, and convert their dtype.
  void read(int64_t position, int64_t count, std::byte* buffer, DType buffer_dtype) const;
  void write(int64_t position, int64_t count, const std::byte* buffer, DType buffer_dtype) const;

  // Calls `visit(run)` for each of the runs that make up the `count` elements from `position` on.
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
  // Returns the offset of a position, and writes its index along each merged axis to `index`.
  int64_t locate(int64_t position, int64_t* index) const;

  std::byte* data_;
  DType dtype_;
  // The axes, innermost first. Neighbouring axes are merged wherever their strides allow.
  size_t rank_ = 0;
  std::array<int64_t, kMaxRank> sizes_;
  std::array<int64_t, kMaxRank> strides_;
};

// Copies with broadcasting and dtype conversion. The two arrays must not overlap.
void copy(const Array& from, const Array& to);
void fill(const Array& to, Scalar value);

}  // namespace gs::cpu
