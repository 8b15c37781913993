#include "runtime/files/ranges.h"

#include <algorithm>

#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs::files {
namespace {

// The largest box of `whole` that starts at element `first`, follows the row-major order and has
// at most `limit` elements.
Geometry box_at(const Geometry& whole, int64_t first, int64_t limit) {
  Geometry box = whole;
  int64_t count = 1;
  bool grows = true;
  for (size_t axis = whole.shape.size(); axis-- > 0;) {
    const int64_t size = whole.shape[axis];
    const int64_t index = first % size;
    first /= size;
    box.offset += index * whole.strides[axis];
    box.shape[axis] = grows ? std::min(size - index, limit / count) : 1;
    count *= box.shape[axis];
    grows = grows && box.shape[axis] == size;
  }
  return box;
}

}  // namespace

Array flat_range(const Array& array, int64_t first, int64_t count) {
  return array.with_geometry({{count}, {1}, array.geometry().offset + first});
}

void copy_range(const Array& from, int64_t first, const Array& into) {
  const Array source = from.is_contiguous() ? flat_range(from, 0, from.numel()) : from;
  for (int64_t done = 0; done < into.numel();) {
    const Geometry box = box_at(source.geometry(), first + done, into.numel() - done);
    Geometry target = Geometry::contiguous(box.shape);
    target.offset = into.geometry().offset + done;
    copy_array(source.with_geometry(box), into.with_geometry(target));
    done += numel_of(box.shape);
  }
}

void normalize_bools(std::span<std::byte> bytes) {
  for (std::byte& each : bytes) each = static_cast<std::byte>(each != std::byte{0});
}

void require_values(const Array& array, std::string_view name) {
  if (array.storage().is_placeholder()) {
    fail<RuntimeError>("'{}' is a variable of a program, and has no values to store", name);
  }
}

}  // namespace gs::files
