// Reads the tensors of a safetensors file, whether gradsmith or another library wrote it.
#pragma once

#include <unordered_map>

#include "runtime/files/header.h"
#include "runtime/tensor/tensor.h"

namespace gs::files {

// An open file of tensors. A later save under the same name does not disturb it. Damage, or a newer
// format version, throws a ValueError that names the file.
class TensorFile {
 public:
  // These read and check only the header.
  explicit TensorFile(const std::string& path) : TensorFile(open_source(path)) {}
  explicit TensorFile(std::shared_ptr<Source> source);

  const Header& header() const { return header_; }
  std::optional<std::string> metadata(std::string_view key) const;
  // The tensors' names, in the header's order. A tensor that was saved under several keys appears
  // only under the first.
  std::vector<std::string> names() const;

  // Reads one tensor, and verifies its checksum. A conversion to `dtype` happens piece by piece.
  Tensor read(const std::string& name, Place place = {},
              std::optional<DType> dtype = std::nullopt) const;
  // Reads one tensor into a contiguous array of its shape. An unsigned type arrives as
  // `storage_dtype_of` says. A type with no such dtype arrives as raw bytes, in a vector of uint8.
  void read_into(const std::string& name, const Array& target) const;

 private:
  const Entry& entry(const std::string& name) const;
  [[noreturn]] void refuse_type(const Entry& entry) const;
  void read_blocks(uint64_t offset, const Array& into, std::vector<uint64_t>& sums) const;

  std::shared_ptr<Source> source_;
  Header header_;
  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace gs::files
