// Ranges of an array's elements in row-major order, for reading and writing it in bounded pieces.
#pragma once

#include <span>

#include "runtime/files/checksum.h"
#include "runtime/tensor/array.h"

namespace gs::files {

// The size of the buffer through which a tensor is converted, or moved between places.
inline constexpr size_t kPieceBytes = 4 * kBlockBytes;

// A 1-d view of some elements of a contiguous array.
Array flat_range(const Array& array, int64_t first, int64_t count);

// The bytes of a contiguous array on the host.
inline std::span<std::byte> bytes_of(const Array& array) {
  return {array.bytes(), static_cast<size_t>(array.numel() * item_size(array.dtype()))};
}

// Fills the contiguous array `into` with the elements of `from`, starting at element `first`.
// `from` may have any strides, dtype and place.
void copy_range(const Array& from, int64_t first, const Array& into);

// Turns every nonzero byte into 1. Another library's file may hold any byte for true, and kernels
// rely on 0 and 1.
void normalize_bools(std::span<std::byte> bytes);

// Throws RuntimeError for a variable of static mode, which has no values to store.
void require_values(const Array& array, std::string_view name);

}  // namespace gs::files
