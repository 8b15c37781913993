// Writes tensors as a safetensors file with gradsmith's version and checksums.
#pragma once

#include "runtime/files/header.h"
#include "runtime/tensor/array.h"

namespace gs::files {

// The destination of a file's bytes.
class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(std::span<const std::byte> bytes) = 0;
  // Whether `rewrite_start` works. The checksums precede the data, so without it each tensor is
  // read twice: once to hash it, and once to write it.
  virtual bool can_rewrite() const = 0;
  virtual void rewrite_start(std::span<const std::byte> bytes) = 0;
};

// A tensor to be written.
struct StoredTensor {
  std::string name;
  Array array;
  // The format's name of the type, such as "F32". The elements are converted to it.
  std::string type;
};

// Writes a whole file to the sink. A bad name, type or size throws before anything is written.
void write_tensors(const std::vector<StoredTensor>& tensors, const Metadata& metadata, Sink& sink);

}  // namespace gs::files
