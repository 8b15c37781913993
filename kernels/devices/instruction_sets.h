// The choice of instruction set. Each is a module of its own, opened after a CPU check.
#pragma once

#include <string>
#include <vector>

namespace gs::cpu {

// Those that were built and that this CPU runs, slowest first.
std::vector<std::string> available_isas();

// The one in use: GRADSMITH_ISA, or else the fastest available. Loads it if need be.
const std::string& active_isa();

}  // namespace gs::cpu
