#include "runtime/files/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "runtime/base/message.h"

namespace gs::files {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

// This gives the same value as the portable code, at more than twice the speed.
uint64_t checksum_avx2(const void* data, size_t size);

uint64_t checksum(std::span<const std::byte> bytes) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return checksum_avx2(bytes.data(), bytes.size());
#endif
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string checksum_text(uint64_t value) { return message("{:016x}", value); }

}  // namespace gs::files
