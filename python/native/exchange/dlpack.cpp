#include "python/native/exchange/dlpack.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/dlpack_abi.h"
#include "python/native/exchange/shared_memory.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/writes/foreign_writes.h"
#include "runtime/base/log.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/gpu.h"

namespace gs::python {
namespace {

using dlpack::DeviceType;
using dlpack::ElementType;
using dlpack::Layout;
using dlpack::LegacyParcel;
using dlpack::Parcel;
using dlpack::TypeCode;

// In the order of DType.
constexpr std::array<ElementType, kDTypeCount> kElementTypes{{
    {TypeCode::Bool, 8},
    {TypeCode::Signed, 8},
    {TypeCode::Unsigned, 8},
    {TypeCode::Signed, 16},
    {TypeCode::Signed, 32},
    {TypeCode::Signed, 64},
    {TypeCode::Float8E4M3FN, 8},
    {TypeCode::Float8E5M2, 8},
    {TypeCode::Float, 16},
    {TypeCode::BFloat, 16},
    {TypeCode::Float, 32},
    {TypeCode::Float, 64},
}};

[[noreturn]] void refuse(const std::string& reason) {
  PyErr_SetString(PyExc_BufferError, reason.c_str());
  throw PythonError();
}

// The owner may use the memory again at once, while the borrower's kernels are still queued.
void finish_before_return(Place place) noexcept try {
  if (!place.is_cpu()) gpu::driver().wait_for_all_streams(place.index);
} catch (const std::exception& error) {
  log::info(error.what());  // The process has forked or is ending, or the GPU is lost.
}

// What a parcel of ours keeps alive.
template <class P>
class Export {
 public:
  Export(const Array& array, ElementType element, [[maybe_unused]] bool copied)
      : lent_(array.storage()),
        exposure_(array),
        geometry_(array.geometry()),
        place_(array.place()) {
    // PyTorch aborts at any negative stride, even one that leads nowhere.
    for (size_t axis = 0; axis < geometry_.shape.size(); ++axis) {
      int64_t& stride = geometry_.strides[axis];
      if (geometry_.shape[axis] == 1 || array.numel() == 0) stride = std::abs(stride);
    }
    parcel_.layout = {.data = array.numel() > 0 ? array.bytes() : nullptr,
                      .device_type = place_.is_cpu() ? DeviceType::Cpu : DeviceType::Cuda,
                      .device_index = place_.index,
                      .rank = static_cast<int32_t>(array.ndim()),
                      .element = element,
                      .shape = geometry_.shape.data(),
                      .strides = geometry_.strides.data()};
    parcel_.context = this;
    parcel_.deleter = end;
    if constexpr (std::is_same_v<P, Parcel>) {
      parcel_.flags = (array.is_read_only() ? P::kReadOnly : 0) | (copied ? P::kCopied : 0);
    }
  }

  static PyObject* to_capsule(std::unique_ptr<Export> self) {
    Object capsule(PyCapsule_New(&self->parcel_, P::kFresh, end_if_untaken));
    static_cast<void>(self.release());
    return capsule.release();
  }

 private:
  static void end(P* parcel) {
    if (Py_IsInitialized() == 0) return;
    auto* const self = static_cast<Export*>(parcel->context);
    finish_before_return(self->place_);
    const PyGILState_STATE lock = PyGILState_Ensure();
    delete self;
    PyGILState_Release(lock);
  }

  static void end_if_untaken(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, P::kFresh) == 0) return;
    delete static_cast<Export*>(static_cast<P*>(PyCapsule_GetPointer(capsule, P::kFresh))->context);
  }

  Lent lent_;
  Exposure exposure_;
  Geometry geometry_;
  Place place_;
  P parcel_{};
};

template <class P>
PyObject* pack(const Array& array, ElementType element, bool copied) {
  return Export<P>::to_capsule(std::make_unique<Export<P>>(array, element, copied));
}

// Another library's parcel, which is ours to give back once it is set.
template <class P>
struct Import {
  static void end(void* context) noexcept {
    const std::unique_ptr<Import> self(static_cast<Import*>(context));
    // A daemon thread that is being ended would hang in a deleter that asks for the lock.
    if (self->parcel == nullptr || PyGILState_Check() == 0) return;
    finish_before_return(self->place);
    give_back(self->parcel);
  }

  // The deleter may run Python code, and a tensor may die while an exception is on its way.
  static void give_back(P* parcel) {
    if (parcel->deleter == nullptr) return;
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    parcel->deleter(parcel);
    PyErr_Restore(type, value, traceback);
  }

  Place place;
  P* parcel = nullptr;
};

DType dtype_of(ElementType element) {
  const auto* const found = std::find(kElementTypes.begin(), kElementTypes.end(), element);
  if (found != kElementTypes.end()) return static_cast<DType>(found - kElementTypes.begin());
  const int bits = element.bits;
  if (element.lanes == 1 && element.code == TypeCode::Unsigned) {
    fail<TypeError>("there is no dtype uint{}", bits);
  }
  if (element.lanes == 1 && element.code == TypeCode::Complex) {
    fail<TypeError>("there is no dtype complex{}", bits);
  }
  fail<TypeError>("there is no dtype for DLPack's type code {} with {} bits and {} lanes",
                  static_cast<int>(element.code), bits, element.lanes);
}

Place place_of(const Layout& layout) {
  switch (layout.device_type) {
    case DeviceType::Cpu:
    case DeviceType::PinnedHost: return {};
    case DeviceType::Cuda: return gpu::place(layout.device_index);
  }
  refuse(message("the memory is on DLPack's device type {}, which is neither the CPU nor CUDA",
                 static_cast<int>(layout.device_type)));
}

// With its first element at offset zero.
Geometry geometry_of(const Layout& layout) {
  if (layout.rank < 0 || layout.rank > static_cast<int32_t>(kMaxRank)) {
    fail<ValueError>("a tensor has at most {} axes, got {}", kMaxRank, layout.rank);
  }
  const Dims shape(layout.shape, layout.shape + layout.rank);
  const bool is_empty = checked_numel(shape) == 0;
  Geometry geometry = Geometry::contiguous(shape);
  if (layout.strides == nullptr || is_empty) return geometry;
  constexpr int64_t kMaxReach = int64_t{1} << 55;  // So that no sum of bytes overflows.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;  // Its stride may be anything.
    const int64_t stride = geometry.strides[axis] = layout.strides[axis];
    if (const int64_t limit = kMaxReach / shape[axis]; stride > limit || stride < -limit) {
      fail<ValueError>("the stride {} of axis {} reaches beyond any memory", stride, axis);
    }
  }
  return geometry;
}

// `start` is the lowest address of the host's memory that the geometry reaches.
Array aligned_copy(const std::byte* start, Geometry geometry, DType dtype) {
  const Extent extent = geometry.extent();
  const Array span({extent.high - extent.low + 1}, dtype);
  std::memcpy(span.bytes(), start, span.numel() * item_size(dtype));
  geometry.offset = -extent.low;
  return dense(span.with_geometry(geometry), dtype);
}

template <class P>
PyObject* unpack(PyObject* capsule, std::optional<int64_t> device, std::optional<bool> copy,
                 bool read_only) {
  auto* const parcel = static_cast<P*>(PyCapsule_GetPointer(capsule, P::kFresh));
  bool owes_copy = copy == true;
  if constexpr (std::is_same_v<P, Parcel>) {
    if (parcel->major != P::kMajor) {
      refuse(message("reads version 1 of DLPack, got {}.{}", parcel->major, parcel->minor));
    }
    read_only = (parcel->flags & P::kReadOnly) != 0;
    owes_copy = owes_copy && (read_only || (parcel->flags & P::kCopied) == 0);
  }
  const Layout& layout = parcel->layout;
  const Place place = place_of(layout);
  if (device && *device != (place.is_cpu() ? -1 : place.index)) {
    fail<ValueError>("the memory is on {}, and copy=False forbids moving it", place);
  }
  const DType dtype = dtype_of(layout.element);
  Geometry geometry = geometry_of(layout);
  if (!place.is_cpu()) gpu::driver().wait_for_all_streams(place.index);

  const int64_t size = item_size(dtype);
  Array array;
  Import<P>* import = nullptr;
  if (numel_of(geometry.shape) == 0) {
    array = Array(geometry.shape, dtype, place);
  } else {
    if (layout.data == nullptr) fail<ValueError>("the capsule has elements, but no memory");
    std::byte* const first = static_cast<std::byte*>(layout.data) + layout.byte_offset;
    const Extent extent = geometry.extent();
    std::byte* const start = first + extent.low * size;
    if (reinterpret_cast<uintptr_t>(first) % size != 0) {
      if (!place.is_cpu()) fail<ValueError>("the elements are not aligned");
      if (copy == false) fail<ValueError>("the elements are not aligned; give copy=True");
      array = aligned_copy(start, std::move(geometry), dtype);
      owes_copy = false;
    } else {
      const size_t bytes = (extent.high - extent.low + 1) * size;
      Ref<Storage> storage = Lent::find(start, bytes, size, place);
      if (!storage) {
        auto owned = std::make_unique<Import<P>>(Import<P>{place});
        storage = Storage::borrow(start, bytes, Import<P>::end, owned.get(), place);
        import = owned.release();
      }
      geometry.offset = (first - storage->data()) / size;
      array = Array(std::move(storage), std::move(geometry), dtype, read_only);
    }
  }
  check(PyCapsule_SetName(capsule, P::kTaken));
  if (import != nullptr) {
    import->parcel = parcel;
  } else {
    Import<P>::give_back(parcel);
  }
  if (owes_copy) array = clone(array, dtype, place);
  return to_python(as_constant(Tensor(std::move(array))));
}

}  // namespace

PyObject* to_capsule(PyObject* tensor, PyObject* versioned, PyObject* copied, PyObject* as_bits) {
  if (!is_tensor(tensor)) fail<TypeError>("takes a tensor, got {}", describe(tensor));
  if (layout_of(unwrap(tensor)) != nullptr) refuse("it is distributed; share its local_value()");
  refuse_variable(unwrap(tensor));
  not_repeated("the sharing of memory with another library");
  report_host_read(unwrap(tensor));
  const Array array = unwrap(tensor).array();
  ElementType element = kElementTypes[static_cast<size_t>(array.dtype())];
  if (read<bool>(as_bits, "as_bits")) element.code = TypeCode::Unsigned;
  if (read<bool>(versioned, "versioned")) {
    return pack<Parcel>(array, element, read<bool>(copied, "copied"));
  }
  if (array.is_read_only()) {
    refuse("the tensor is read-only, which a capsule from before DLPack 1.0 cannot say; clone it");
  }
  return pack<LegacyParcel>(array, element, false);
}

PyObject* from_capsule(PyObject* capsule, PyObject* device, PyObject* copy,
                       PyObject* legacy_is_read_only) {
  const auto copies = read<std::optional<bool>>(copy, "copy");
  const bool read_only = read<bool>(legacy_is_read_only, "legacy_is_read_only");
  const auto required = read<std::optional<int64_t>>(device, "device");
  const auto is_named = [&](const char* name) { return PyCapsule_IsValid(capsule, name) != 0; };
  if (is_named(Parcel::kFresh)) return unpack<Parcel>(capsule, required, copies, false);
  if (is_named(LegacyParcel::kFresh))
    return unpack<LegacyParcel>(capsule, required, copies, read_only);
  if (is_named(Parcel::kTaken) || is_named(LegacyParcel::kTaken)) {
    fail<ValueError>("the capsule has been used; each can be used only once");
  }
  fail<TypeError>("takes a DLPack capsule or an object with __dlpack__, got {}", describe(capsule));
}

}  // namespace gs::python
