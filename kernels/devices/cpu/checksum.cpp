// The CPU's checksum of a storage.
#include "kernels/devices/cpu/checksum.h"

#include <array>
#include <bit>
#include <cstring>

namespace gs::cpu {
namespace {

uint64_t mix(uint64_t state, uint64_t word) {
  return std::rotl((state ^ word) * 0x9E3779B97F4A7C15, 29);
}

}  // namespace

Array checksum(const Storage& storage) {
  // There are four independent chains, so that their multiplications overlap in the pipeline.
  std::array<uint64_t, 4> chains{};
  const auto absorb = [&](size_t at, size_t count) {
    std::array<uint64_t, 4> words{};
    std::memcpy(words.data(), storage.data() + at, count);
    for (size_t i = 0; i < words.size(); ++i) chains[i] = mix(chains[i], words[i]);
  };
  const size_t bytes = storage.bytes();
  const size_t whole = bytes - bytes % sizeof chains;
  for (size_t at = 0; at < whole; at += sizeof chains) absorb(at, sizeof chains);
  absorb(whole, bytes - whole);
  uint64_t state = bytes;
  for (const uint64_t chain : chains) state = mix(state, chain);
  Array result({}, DType::Int64);
  *result.data<uint64_t>() = state;
  return result;
}

}  // namespace gs::cpu
