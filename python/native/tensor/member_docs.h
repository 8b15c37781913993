// The docstrings of Tensor and of its members that are not ops.
//
// They are written once, in the package's `_C.pyi`, where editors find them. During the build,
// `extract_member_docs.py` copies them into a table for this module.
#pragma once

#include <string_view>

namespace gs::python {

struct MemberDoc {
  std::string_view name;
  // For a method, the header from which CPython reads a built-in function's signature, else "".
  const char* header;
  const char* text;
};

// Null if the stub has no docstring for this name. "Tensor" names the class itself.
const MemberDoc* find_member_doc(std::string_view name);

// The header and the text as one string that lives as long as the process, or null.
const char* builtin_doc(std::string_view name);

}  // namespace gs::python
