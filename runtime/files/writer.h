// Writes tensors as a safetensors file with gradsmith's version and checksums.
#pragma once

#include "runtime/files/header.h"
#include "runtime/tensor/array.h"

namespace gs::files {

class Sink {
 public:
  Sink() = default;
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;
  virtual ~Sink() = default;

  virtual void write(std::span<const std::byte> bytes) = 0;
  // The checksums come before the data. If the start cannot be rewritten, tensors are read twice.
  virtual bool can_rewrite() const = 0;
  virtual void rewrite_start(std::span<const std::byte> bytes) = 0;
};

struct StoredTensor {
  std::string name;
  Array array;
  // The elements are converted to its `carrier_of`.
  std::string type;
};

// A bad name, type or size throws before anything is written.
void write_tensors(const std::vector<StoredTensor>& tensors, const Metadata& metadata, Sink& sink);

}  // namespace gs::files
