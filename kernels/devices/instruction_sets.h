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

}  // namespace gs::cpu
