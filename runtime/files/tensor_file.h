// Reads the tensors of a safetensors file, gradsmith's own or another program's.
#pragma once

#include <unordered_map>

#include "runtime/files/header.h"
#include "runtime/tensor/tensor.h"

namespace gs::files {

// It keeps the file open, so a save under the same name does not disturb it. Damage, and a newer
// format version, throw a ValueError that names the file.
class TensorFile {
 public:
  // These read and check only the header.
  explicit TensorFile(const std::string& path) : TensorFile(open_source(path)) {}
  explicit TensorFile(std::shared_ptr<Source> source);

  const Header& header() const { return header_; }
  std::optional<std::string> metadata(std::string_view key) const;
  // In the order of the header. A tensor that was saved under several keys has only its first.
  std::vector<std::string> names() const;

  // Checks that tensor's checksum, and reads no other. It converts to `dtype` piece by piece.
  Tensor read(const std::string& name, Place place = {},
              std::optional<DType> dtype = std::nullopt) const;
  // The same, into a contiguous array of its shape. Unsigned types arrive as `carrier_of` says.
  // A type with no carrier arrives as its bytes, in a vector of uint8.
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
