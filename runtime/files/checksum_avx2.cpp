// Compiled for AVX2. xxHash's functions are static here, so other code gets no copy of them.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace gs::files {

uint64_t checksum_avx2(const void* data, size_t size) { return XXH3_64bits(data, size); }

}  // namespace gs::files
