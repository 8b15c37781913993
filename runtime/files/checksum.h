// The checksums in stored files. Old files must go on opening, so these can never change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace gs::files {

// Returns the 64-bit XXH3 hash, with no seed.
uint64_t checksum(std::span<const std::byte> bytes);

// Formats a checksum as sixteen lower-case hexadecimal digits.
std::string checksum_text(uint64_t value);

// A tensor's checksum is the hash of the checksums of its blocks, so that threads can hash the
// blocks in parallel.
inline constexpr size_t kBlockBytes = size_t{1} << 20;

constexpr size_t count_blocks(size_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes; }

inline uint64_t checksum_of_blocks(std::span<const uint64_t> blocks) {
  return checksum(std::as_bytes(blocks));
}

}  // namespace gs::files
