#include "runtime/export/values.h"

#include "runtime/base/message.h"
#include "runtime/tensor/dlpack_types.h"
#include "runtime/tensor/gpu.h"

namespace gs::exports {
namespace {

Ref<Storage> lent(std::byte* data, size_t bytes, Place place) {
  const auto keep = [](void*) noexcept {};
  Ref<Storage> storage = Storage::borrow(data, bytes, keep, nullptr, place);
  storage->mark_as_lent_for_call();
  return storage;
}

// Returns the shape of one example.
Dims example_shape(const DLTensor& tensor, const Dims& batch) {
  if (tensor.ndim < 0) fail<ValueError>("a tensor has {} axes", tensor.ndim);
  const Dims whole(tensor.shape, tensor.shape + tensor.ndim);
  if (whole.size() < batch.size() || !std::equal(batch.begin(), batch.end(), whole.begin())) {
    fail<ValueError>("a tensor of shape {} lacks the batch axes {}", whole, batch);
  }
  Dims shape(whole.begin() + batch.size(), whole.end());
  checked_numel(shape);
  return shape;
}

template <class List>
List list_of(const GsValue& value) {
  const auto* const first = static_cast<const typename List::value_type*>(value.items);
  return List(first, first + value.count);
}

}  // namespace

Array without_elements(const Dims& shape, DType dtype, Place place) {
  return {lent(nullptr, 0, place), Geometry{shape, Dims(shape.size(), 0)}, dtype};
}

bool has_elements(const Array& array) {
  return array.storage().data() != nullptr || array.numel() == 0;
}

Place place_of(DLDevice device) {
  if (device.device_type == kDLCUDA) return gpu::place(device.device_id);
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return {};
  fail<ValueError>("a tensor is on DLPack's device type {}, which is neither the CPU nor CUDA",
                   static_cast<int>(device.device_type));
}

Array Example::array_of(const DLTensor& tensor) const {
  if (const Place own = place_of(tensor.device); own != place) fail_mixed_places(place, own);
  const DType dtype = from_dlpack(tensor.dtype);
  Geometry geometry{example_shape(tensor, batch)};
  if (numel_of(geometry.shape) == 0) return {geometry.shape, dtype, place};
  const Dims strides =
      tensor.strides != nullptr
          ? Dims(tensor.strides, tensor.strides + tensor.ndim)
          : Geometry::contiguous(Dims(tensor.shape, tensor.shape + tensor.ndim)).strides;
  geometry.strides = Dims(strides.begin() + batch.size(), strides.end());
  const int64_t size = item_size(dtype);
  if (tensor.data == nullptr) fail<ValueError>("a tensor of shape {} has no data", geometry.shape);
  std::byte* first = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<uintptr_t>(first) % size != 0) {
    fail<ValueError>("a tensor's address is no multiple of the size of {}; copy it", dtype);
  }
  for (size_t axis = 0; axis < batch.size(); ++axis) first += position[axis] * strides[axis] * size;
  const auto [low, high] = geometry.extent();
  geometry.offset = -low;
  return {lent(first + low * size, (high - low + 1) * size, place), std::move(geometry), dtype};
}

Value Example::value_of(const GsValue& value) const {
  const DLTensor& tensor = value.tensor;
  switch (value.kind) {
    case GS_NONE: return {};
    case GS_BOOL: return value.integer != 0;
    case GS_INT: return value.integer;
    case GS_FLOAT: return value.real;
    case GS_TEXT: return std::string_view(static_cast<const char*>(value.items), value.count);
    case GS_INTS: return Ints(list_of<Dims>(value));
    case GS_FLOATS: return list_of<Floats>(value);
    case GS_DTYPE: return from_dlpack(tensor.dtype);
    case GS_TENSOR: return Tensor(array_of(tensor));
    case GS_SHAPE:
      return Tensor(
          without_elements(example_shape(tensor, batch), from_dlpack(tensor.dtype), place));
  }
  fail<TypeError>("a value has the unknown kind {}", static_cast<int>(value.kind));
}

bool Example::advance() {
  for (size_t axis = batch.size(); axis-- > 0;) {
    if (++position[axis] < batch[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

}  // namespace gs::exports
