#include "runtime/tensor/storage.h"

#include <new>

#include "runtime/base/object_pool.h"

namespace gs {
namespace {

// Small host tensors share one pooled block with their header.
bool is_inline(size_t bytes, Place place) {
  return place.is_cpu() && bytes <= pool::kMaxBytes - sizeof(Storage);
}

// How to release borrowed memory. It is stored directly after the Storage object.
struct ExternalOwner {
  Storage::Release release;
  void* context;
};

}  // namespace

Ref<Storage> Storage::allocate(size_t bytes, Place place) {
  if (is_inline(bytes, place)) {
    auto* block = static_cast<std::byte*>(pool::allocate(sizeof(Storage) + bytes));
    return Ref<Storage>::adopt(::new (block) Storage(block + sizeof(Storage), bytes, place));
  }
  const Backend& device = backend(place.kind);
  auto* data = static_cast<std::byte*>(device.allocate(bytes, place.index));
  try {
    return Ref<Storage>::adopt(::new (pool::allocate(sizeof(Storage))) Storage(data, bytes, place));
  } catch (const std::bad_alloc&) {
    device.release(data, bytes, place.index);
    throw;
  }
}

Ref<Storage> Storage::borrow(std::byte* data, size_t bytes, Release release, void* context,
                             Place place) {
  auto* storage =
      ::new (pool::allocate(sizeof(Storage) + sizeof(ExternalOwner))) Storage(data, bytes, place);
  storage->borrowed_ = true;
  ::new (static_cast<void*>(storage + 1)) ExternalOwner{release, context};
  return Ref<Storage>::adopt(storage);
}

void Storage::destroy(Storage* storage) noexcept {
  if (storage->borrowed_) [[unlikely]] {
    const ExternalOwner owner = *reinterpret_cast<const ExternalOwner*>(storage + 1);
    storage->~Storage();
    pool::release(storage, sizeof(Storage) + sizeof(ExternalOwner));
    return owner.release(owner.context);
  }
  const Place place = storage->place_;
  const size_t bytes = storage->bytes_;
  const bool shares_block = is_inline(bytes, place);
  if (!shares_block) backend(place.kind).release(storage->data_, bytes, place.index);
  storage->~Storage();
  pool::release(storage, sizeof(Storage) + (shares_block ? bytes : 0));
}

}  // namespace gs
