// What the table of an exported registry calls.
#pragma once

struct GsOp;

namespace gs::exports {

// Returns the op as gradsmith/c_api.h describes it, or null if none of this name was exported.
const GsOp* find(const char* registry, const char* name);

// Opens the registry's kernels for this CPU, and those for CUDA if it has any. `anchor` is an
// address in its library, and `folder` leads from there to the kernels.
void open_kernel_modules(const char* registry, const void* anchor, const char* folder) noexcept;

}  // namespace gs::exports
