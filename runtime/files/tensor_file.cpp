#include "runtime/files/tensor_file.h"

#include <algorithm>

#include "runtime/base/embedder.h"
#include "runtime/base/message.h"
#include "runtime/base/thread_pool.h"
#include "runtime/files/checksum.h"
#include "runtime/files/ranges.h"
#include "runtime/tensor/copy.h"

namespace gs::files {
namespace {

// A read straight into the tensor needs no buffer, so it is cut into pieces only to check for
// Ctrl-C.
constexpr size_t kDirectPieceBytes = 64 * kBlockBytes;

}  // namespace

TensorFile::TensorFile(std::shared_ptr<Source> source)
    : source_(std::move(source)), header_(read_header(*source_)) {
  for (size_t i = 0; i < header_.entries.size(); ++i) positions_[header_.entries[i].name] = i;
}

std::optional<std::string> TensorFile::metadata(std::string_view key) const {
  const auto found = header_.metadata.find(key);
  if (found == header_.metadata.end()) return std::nullopt;
  return found->second;
}

std::vector<std::string> TensorFile::names() const {
  std::vector<std::string> names;
  names.reserve(header_.entries.size());
  for (const Entry& each : header_.entries) names.push_back(each.name);
  return names;
}

const Entry& TensorFile::entry(const std::string& name) const {
  const auto found = positions_.find(name);
  if (found == positions_.end()) fail<ValueError>("{} has no tensor '{}'", source_->name(), name);
  return header_.entries[found->second];
}

void TensorFile::refuse_type(const Entry& entry) const {
  fail<TypeError>("{}: '{}' is of type {}, which tensors do not have", source_->name(), entry.name,
                  entry.type);
}

Tensor TensorFile::read(const std::string& name, Place place, std::optional<DType> dtype) const {
  const Entry& found = entry(name);
  const std::optional<DType> stored = dtype_of(found.type);
  if (!stored) refuse_type(found);
  Array array(found.shape, dtype.value_or(*stored), place);
  read_into(name, array);
  return Tensor(std::move(array));
}

void TensorFile::read_into(const std::string& name, const Array& target) const {
  const Entry& found = entry(name);
  const std::optional<DType> storage_dtype = storage_dtype_of(found.type);
  if (!storage_dtype && target.dtype() != DType::UInt8) refuse_type(found);
  const DType stored = storage_dtype.value_or(DType::UInt8);
  const Dims shape =
      storage_dtype ? found.shape : Dims{static_cast<int64_t>(found.end - found.begin)};
  if (target.shape() != shape || !target.is_contiguous() || target.is_read_only()) {
    fail<ValueError>("'{}' needs a writable, contiguous array of shape {}", name, shape);
  }
  const bool direct = target.place().is_cpu() && target.dtype() == stored;
  const int64_t item = item_size(stored);
  const int64_t step = static_cast<int64_t>(direct ? kDirectPieceBytes : kPieceBytes) / item;
  const Array buffer = direct ? Array() : Array({std::min(step, target.numel())}, stored);
  std::vector<uint64_t> sums;
  for (int64_t first = 0; first < target.numel(); first += step) {
    check_interrupt();
    const Array part = flat_range(target, first, std::min(step, target.numel() - first));
    const Array piece = direct ? part : flat_range(buffer, 0, part.numel());
    read_blocks(header_.data_start + found.begin + first * item, piece, sums);
    if (!direct) copy_array(piece, part);
  }
  if (found.checksum && *found.checksum != checksum_of_blocks(sums)) {
    source_->fail_damaged(message("'{}' does not match its checksum", name));
  }
}

void TensorFile::read_blocks(uint64_t offset, const Array& into,
                             std::vector<uint64_t>& sums) const {
  const std::span<std::byte> bytes = bytes_of(into);
  const size_t known = sums.size();
  const auto count = static_cast<int64_t>(count_blocks(bytes.size()));
  sums.resize(known + count);
  // A block is hashed while it is still in the cache of the core that read it.
  const auto read_block = [&](int64_t i) {
    const size_t start = i * kBlockBytes;
    const auto block = bytes.subspan(start, std::min(kBlockBytes, bytes.size() - start));
    source_->read(offset + start, block);
    sums[known + i] = checksum(block);
    if (into.dtype() == DType::Bool) normalize_bools(block);
  };
  if (source_->size()) {
    const InterpreterUnlock unlock(into.numel());
    parallel_tasks(count, read_block);
  } else {
    for (int64_t i = 0; i < count; ++i) read_block(i);
  }
}

}  // namespace gs::files
