// The choice of the CPU's instruction set (ISA). The kernels for each one are a separate shared
// library, called a module, which is opened only if the CPU supports it.
#pragma once

#include <string>
#include <vector>

namespace gs::cpu {

// Returns the instruction sets that were built and that this CPU supports, slowest first.
std::vector<std::string> available_isas();

// Returns the instruction set in use: GRADSMITH_ISA if that is set, or else the fastest available.
// The first call loads its module.
const std::string& active_isa();

// Whether products of bfloat16 matrices multiply pairs of elements at a time. AVX-512 has an
// instruction for that, which only on AMD's processors beats float32. The other instruction sets
// emulate it if GRADSMITH_EMULATE_BF16 is set, so that this path can be tested anywhere.
bool multiplies_bfloat16_pairs();

}  // namespace gs::cpu
