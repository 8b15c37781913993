// Reading and writing the tensors of safetensors files, such as those of Python's `save`.
#pragma once

#include "runtime/files/tensor_file.h"
#include "runtime/files/writer.h"

namespace gs::files {

using gs::files::TensorFile;  // Opens a file, and reads its tensors by name.

using gs::files::Metadata;      // The pairs of strings in a file's header.
using gs::files::Sink;          // Subclass it to say where `write_tensors` puts its bytes.
using gs::files::StoredTensor;  // A name, an array, and the type under which to store it.
using gs::files::type_of;       // That type's name for a dtype, such as "F32".
using gs::files::write_tensors;

}  // namespace gs::files
