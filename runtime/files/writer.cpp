#include "runtime/files/writer.h"

#include <algorithm>
#include <numeric>

#include "runtime/base/embedder.h"
#include "runtime/base/message.h"
#include "runtime/files/checksum.h"
#include "runtime/files/ranges.h"

namespace gs::files {
namespace {

DType stored_dtype(const StoredTensor& tensor) {
  const std::optional<DType> dtype = storage_dtype_of(tensor.type);
  if (!dtype) fail<TypeError>("'{}' cannot be stored as {}", tensor.name, tensor.type);
  return *dtype;
}

// The widest elements go first, which aligns every tensor with no gaps.
std::vector<size_t> order_of_data(const std::vector<StoredTensor>& tensors) {
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return item_size(stored_dtype(tensors[a])) > item_size(stored_dtype(tensors[b]));
  });
  return order;
}

std::vector<Entry> lay_out(const std::vector<StoredTensor>& tensors,
                           std::span<const size_t> order) {
  std::vector<Entry> entries(tensors.size());
  uint64_t end = 0;
  for (const size_t i : order) {
    const auto& [name, array, type] = tensors[i];
    require_values(array, name);
    const uint64_t begin = end;
    end += array.numel() * item_size(stored_dtype(tensors[i]));
    if (end > INT64_MAX) fail<ValueError>("'{}' makes the file too large", name);
    entries[i] = {name, type, array.shape(), begin, end};
  }
  return entries;
}

// Returns the tensor's checksum, and writes the tensor if there is a sink. Even a contiguous tensor
// is copied piece by piece, so that the checksum matches the bytes written if another thread
// changes it.
uint64_t hash_and_write(const StoredTensor& tensor, Sink* sink) {
  const DType dtype = stored_dtype(tensor);
  const int64_t count = tensor.array.numel();
  const int64_t step = static_cast<int64_t>(kPieceBytes) / item_size(dtype);
  const Array buffer({std::min(step, count)}, dtype);
  std::vector<uint64_t> sums;
  for (int64_t first = 0; first < count; first += step) {
    check_interrupt();
    const Array piece = flat_range(buffer, 0, std::min(step, count - first));
    copy_range(tensor.array, first, piece);
    const std::span<const std::byte> bytes = bytes_of(piece);
    for (size_t start = 0; start < bytes.size(); start += kBlockBytes) {
      sums.push_back(checksum(bytes.subspan(start, std::min(kBlockBytes, bytes.size() - start))));
    }
    if (sink != nullptr) sink->write(bytes);
  }
  return checksum_of_blocks(sums);
}

}  // namespace

void write_tensors(const std::vector<StoredTensor>& tensors, const Metadata& metadata, Sink& sink) {
  const std::vector<size_t> order = order_of_data(tensors);
  std::vector<Entry> entries = lay_out(tensors, order);
  const bool rewrites = sink.can_rewrite();
  if (!rewrites) {
    for (const size_t i : order) entries[i].checksum = hash_and_write(tensors[i], nullptr);
  }
  std::string header = format_header(entries, metadata);
  sink.write(std::as_bytes(std::span(header)));
  for (const size_t i : order) {
    const uint64_t written = hash_and_write(tensors[i], &sink);
    if (!rewrites && entries[i].checksum != written) {
      fail<RuntimeError>("'{}' changed while it was being written", tensors[i].name);
    }
    entries[i].checksum = written;
  }
  if (rewrites) {
    header = format_header(entries, metadata);
    sink.rewrite_start(std::as_bytes(std::span(header)));
  }
}

}  // namespace gs::files
