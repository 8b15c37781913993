// Looks functions up in glibc's vector math library.
#include "kernels/math/libmvec.h"

#include <dlfcn.h>

#include "runtime/base/message.h"

namespace gs::math {

void* find_vector_function(const char* name, int operands, int lane_bytes, int vector_bytes) {
  static void* const library = dlopen("libmvec.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return nullptr;
    // The vector function ABI names an instruction set by a letter.
#ifdef __x86_64__
  const char* const isa = vector_bytes == 64 ? "e" : vector_bytes == 32 ? "d" : "b";
#else
  const char* const isa = "n";
#endif
  const std::string symbol = message("_ZGV{}N{}{}_{}{}", isa, vector_bytes / lane_bytes,
                                     operands == 1 ? "v" : "vv", name, lane_bytes == 4 ? "f" : "");
  return dlsym(library, symbol.c_str());
}

}  // namespace gs::math
