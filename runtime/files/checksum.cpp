#include "runtime/files/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "runtime/core/message.h"

namespace gs::files {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

std::string checksum_text(uint64_t value) { return message("{:016x}", value); }

}  // namespace gs::files
