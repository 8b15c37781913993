// The header of a safetensors file, including the format version and checksums that gradsmith adds
// to its metadata.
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
// This is the same limit as the `safetensors` package has.
inline constexpr uint64_t kMaxHeaderBytes = 100'000'000;

using Metadata = std::map<std::string, std::string, std::less<>>;

// The description of one stored tensor.
struct Entry {
  std::string name;
  std::string type;  // As the format spells it: "F32", "BF16".
  Dims shape;
  // The range of its bytes, counted from the start of the data.
  uint64_t begin = 0;
  uint64_t end = 0;
  std::optional<uint64_t> checksum;  // Files from other libraries have none.
};

struct Header {
  Metadata metadata;
  std::vector<Entry> entries;
  uint64_t data_start = 0;
  uint64_t data_bytes = 0;
};

// These convert between a dtype and the format's name for it.
std::string_view type_of(DType dtype);
std::optional<DType> dtype_of(std::string_view type);
// Like `dtype_of`, but U16, U32 and U64, which tensors lack, give the signed dtype of their size.
std::optional<DType> storage_dtype_of(std::string_view type);

// Reads the header. It checks the version, the header's checksum, and that the entries fill the
// data exactly.
Header read_header(Source& source);

// Returns all bytes that precede the data. Their count does not depend on the checksums' values, so
// a writer can fill those in afterwards.
std::string format_header(const std::vector<Entry>& entries, const Metadata& metadata);

}  // namespace gs::files
