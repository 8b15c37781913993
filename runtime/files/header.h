// The header of a safetensors file, and the entries by which gradsmith seals its own.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/files/source.h"
#include "runtime/tensor/shape.h"

namespace gs::files {

inline constexpr int kFormatVersion = 1;
// The limit of the `safetensors` package.
inline constexpr uint64_t kMaxHeaderBytes = 100'000'000;

using Metadata = std::map<std::string, std::string, std::less<>>;

struct Entry {
  std::string name;
  std::string type;  // As the format spells it: "F32", "BF16".
  Dims shape;
  // Of its bytes, from the start of the data.
  uint64_t begin = 0;
  uint64_t end = 0;
  std::optional<uint64_t> checksum;  // Other programs' files have none.
};

struct Header {
  Metadata metadata;
  std::vector<Entry> entries;
  uint64_t data_start = 0;
  uint64_t data_bytes = 0;
};

std::string_view type_of(DType dtype);
std::optional<DType> dtype_of(std::string_view type);
// The same, but the unsigned types that tensors lack give the signed dtype of their size.
std::optional<DType> carrier_of(std::string_view type);

// Checks the version, the header's checksum, and that the entries fill the data exactly.
Header read_header(Source& source);

// All that comes before the data. Its length does not depend on the checksums.
std::string format_header(const std::vector<Entry>& entries, const Metadata& metadata);

}  // namespace gs::files
