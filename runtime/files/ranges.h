// Runs of an array's elements in row-major order, by which it is moved in pieces of bounded size.
#pragma once

#include <span>

#include "runtime/files/checksum.h"
#include "runtime/tensor/array.h"

namespace gs::files {

// What is in memory beside the tensors, at most, when they need converting or moving.
inline constexpr size_t kPieceBytes = 4 * kBlockBytes;

// A 1-d view of some elements of a contiguous array.
Array flat_range(const Array& array, int64_t first, int64_t count);

// The bytes of a contiguous array on the host.
inline std::span<std::byte> bytes_of(const Array& array) {
  return {array.bytes(), static_cast<size_t>(array.numel() * item_size(array.dtype()))};
}

// Fills the contiguous `into` with the elements from `first` on, of any layout, dtype and place.
void copy_range(const Array& from, int64_t first, const Array& into);

// Another program's file may hold any byte for true, and kernels count on 0 and 1.
void normalize_bools(std::span<std::byte> bytes);

// Throws RuntimeError for an array that only stands in for what a program will compute.
void require_values(const Array& array, std::string_view name);

}  // namespace gs::files
