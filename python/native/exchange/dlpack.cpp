#include "python/native/exchange/dlpack.h"

#include <dlpack/dlpack.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>

#include "python/native/base/errors.h"
#include "python/native/base/values.h"
#include "python/native/distributed/distributed_tensor.h"
#include "python/native/exchange/shared_memory.h"
#include "python/native/programs/traced_reads.h"
#include "python/native/tensor/devices.h"
#include "python/native/tensor/tensor_object.h"
#include "runtime/autograd/writes/foreign_writes.h"
#include "runtime/base/log.h"
#include "runtime/base/message.h"
#include "runtime/dispatch/interceptor.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/dlpack_types.h"
#include "runtime/tensor/gpu.h"

namespace gs::python {
namespace {

// A managed tensor is a DLTensor and a way to give its memory back. Whoever takes one out of its
// capsule renames the capsule, and later calls `deleter` once, from any thread.
using Versioned = DLManagedTensorVersioned;
using Legacy = DLManagedTensor;  // From before DLPack 1.0. It has no version and no flags.

template <class Managed>
constexpr const char* kFreshName =
    std::same_as<Managed, Legacy> ? "dltensor" : "dltensor_versioned";
template <class Managed>
constexpr const char* kUsedName =
    std::same_as<Managed, Legacy> ? "used_dltensor" : "used_dltensor_versioned";

// The version whose features the exported tensors use, whichever header they are compiled against.
constexpr DLPackVersion kVersion{1, 1};

[[noreturn]] void refuse(const std::string& reason) {
  PyErr_SetString(PyExc_BufferError, reason.c_str());
  throw PythonError();
}

// The owner of shared memory may reuse it as soon as it gets it back, while the borrower's kernels
// are still queued. So the owner's later work is made to follow those. The other library may have
// used any stream, and may have destroyed the one that it named.
void order_before_return(Place place, bool is_ours) noexcept try {
  if (place.is_cpu()) return;
  is_ours ? gpu::driver().order_after(std::nullopt, place.index)
          : gpu::driver().order_before(std::nullopt, place.index);
} catch (const std::exception& error) {
  log::info(error.what());  // The process has forked or is ending, or the GPU is lost.
}

// What an exported tensor keeps alive.
template <class Managed>
class Export {
 public:
  Export(const Array& array, DLDataType element, [[maybe_unused]] bool copied)
      : storage_(array.storage()),
        exposure_(array),
        geometry_(array.geometry()),
        place_(array.place()) {
    // PyTorch aborts at any negative stride, even on an axis where the stride has no effect.
    for (size_t axis = 0; axis < geometry_.shape.size(); ++axis) {
      int64_t& stride = geometry_.strides[axis];
      if (geometry_.shape[axis] == 1 || array.numel() == 0) stride = std::abs(stride);
    }
    managed_.dl_tensor = {.data = array.numel() > 0 ? array.bytes() : nullptr,
                          .device = {place_.is_cpu() ? kDLCPU : kDLCUDA, place_.index},
                          .ndim = static_cast<int32_t>(array.ndim()),
                          .dtype = element,
                          .shape = geometry_.shape.data(),
                          .strides = geometry_.strides.data()};
    managed_.manager_ctx = this;
    managed_.deleter = end;
    if constexpr (std::is_same_v<Managed, Versioned>) {
      managed_.version = kVersion;
      managed_.flags = (array.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                       (copied ? DLPACK_FLAG_BITMASK_IS_COPIED : 0);
    }
  }

  static PyObject* to_capsule(std::unique_ptr<Export> self) {
    Object capsule(PyCapsule_New(&self->managed_, kFreshName<Managed>, end_if_untaken));
    static_cast<void>(self.release());
    return capsule.release();
  }

 private:
  static void end(Managed* managed) {
    if (Py_IsInitialized() == 0) return;
    auto* const self = static_cast<Export*>(managed->manager_ctx);
    order_before_return(self->place_, /*is_ours=*/true);
    const PyGILState_STATE lock = PyGILState_Ensure();
    delete self;
    PyGILState_Release(lock);
  }

  static void end_if_untaken(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kFreshName<Managed>) == 0) return;
    delete static_cast<Export*>(
        static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFreshName<Managed>))->manager_ctx);
  }

  ExportedStorage storage_;
  Exposure exposure_;
  Geometry geometry_;
  Place place_;
  Managed managed_{};
};

template <class Managed>
PyObject* pack(const Array& array, DLDataType element, bool copied) {
  return Export<Managed>::to_capsule(std::make_unique<Export<Managed>>(array, element, copied));
}

// Another library's managed tensor. Once `managed` is set, it is ours to give back.
template <class Managed>
struct Import {
  static void end(void* context) noexcept {
    const std::unique_ptr<Import> self(static_cast<Import*>(context));
    // A daemon thread that is being ended would hang in a deleter that asks for the lock.
    if (self->managed == nullptr || PyGILState_Check() == 0) return;
    order_before_return(self->place, /*is_ours=*/false);
    give_back(self->managed);
  }

  // The deleter may run Python code, so an exception that is propagating is set aside during the
  // call.
  static void give_back(Managed* managed) {
    if (managed->deleter == nullptr) return;
    PyObject* type = nullptr;
    PyObject* value = nullptr;
    PyObject* traceback = nullptr;
    PyErr_Fetch(&type, &value, &traceback);
    managed->deleter(managed);
    PyErr_Restore(type, value, traceback);
  }

  Place place;
  Managed* managed = nullptr;
};

Place place_of(const DLTensor& source) {
  switch (source.device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return {};
    case kDLCUDA: return gpu::place(source.device.device_id);
    default: break;
  }
  refuse(message("the memory is on DLPack's device type {}, which is neither the CPU nor CUDA",
                 static_cast<int>(source.device.device_type)));
}

// Returns the capsule's geometry, with the first element at offset zero.
Geometry geometry_of(const DLTensor& source) {
  if (source.ndim < 0 || source.ndim > static_cast<int32_t>(kMaxRank)) {
    fail<ValueError>("a tensor has at most {} axes, got {}", kMaxRank, source.ndim);
  }
  const Dims shape(source.shape, source.shape + source.ndim);
  const bool is_empty = checked_numel(shape) == 0;
  Geometry geometry = Geometry::contiguous(shape);
  if (source.strides == nullptr || is_empty) return geometry;
  constexpr int64_t kMaxReach = int64_t{1} << 55;  // So that no sum of bytes overflows.
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;  // Its stride may be anything.
    const int64_t stride = geometry.strides[axis] = source.strides[axis];
    if (const int64_t limit = kMaxReach / shape[axis]; stride > limit || stride < -limit) {
      fail<ValueError>("the stride {} of axis {} reaches beyond any memory", stride, axis);
    }
  }
  return geometry;
}

// Copies unaligned elements on the host into an array. `start` is the lowest address that the
// geometry reaches.
Array aligned_copy(const std::byte* start, Geometry geometry, DType dtype) {
  const Extent extent = geometry.extent();
  const Array span({extent.high - extent.low + 1}, dtype);
  std::memcpy(span.bytes(), start, span.numel() * item_size(dtype));
  geometry.offset = -extent.low;
  return dense(span.with_geometry(geometry), dtype);
}

template <class Managed>
PyObject* unpack(PyObject* capsule, std::optional<int64_t> device, std::optional<bool> copy,
                 bool read_only, bool is_ordered) {
  auto* const managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFreshName<Managed>));
  bool owes_copy = copy == true;
  // PyTorch queues a copy only after it has made our stream wait.
  is_ordered = is_ordered && !owes_copy;
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->version.major != kVersion.major) {
      refuse(message("reads version 1 of DLPack, got {}.{}", managed->version.major,
                     managed->version.minor));
    }
    read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
    is_ordered = is_ordered && (managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) == 0;
    owes_copy = owes_copy && (read_only || (managed->flags & DLPACK_FLAG_BITMASK_IS_COPIED) == 0);
  }
  const DLTensor& source = managed->dl_tensor;
  const Place place = place_of(source);
  if (device && *device != (place.is_cpu() ? -1 : place.index)) {
    fail<ValueError>("the memory is on {}, and copy=False forbids moving it", place);
  }
  const DType dtype = from_dlpack(source.dtype);
  Geometry geometry = geometry_of(source);
  if (!place.is_cpu() && !is_ordered) gpu::driver().order_after(std::nullopt, place.index);

  const int64_t size = item_size(dtype);
  Array array;
  Import<Managed>* import = nullptr;
  if (numel_of(geometry.shape) == 0) {
    array = Array(geometry.shape, dtype, place);
  } else {
    if (source.data == nullptr) fail<ValueError>("the capsule has elements, but no memory");
    std::byte* const first = static_cast<std::byte*>(source.data) + source.byte_offset;
    const Extent extent = geometry.extent();
    std::byte* const start = first + extent.low * size;
    if (reinterpret_cast<uintptr_t>(first) % size != 0) {
      if (!place.is_cpu()) fail<ValueError>("the elements are not aligned");
      if (copy == false) fail<ValueError>("the elements are not aligned; give copy=True");
      array = aligned_copy(start, std::move(geometry), dtype);
      owes_copy = false;
    } else {
      const size_t bytes = (extent.high - extent.low + 1) * size;
      Ref<Storage> storage = ExportedStorage::find(start, bytes, size, place);
      if (!storage) {
        auto owned = std::make_unique<Import<Managed>>(Import<Managed>{place});
        storage = Storage::borrow(start, bytes, Import<Managed>::end, owned.get(), place);
        import = owned.release();
      }
      geometry.offset = (first - storage->data()) / size;
      array = Array(std::move(storage), std::move(geometry), dtype, read_only);
    }
  }
  check(PyCapsule_SetName(capsule, kUsedName<Managed>));
  if (import != nullptr) {
    import->managed = managed;
  } else {
    Import<Managed>::give_back(managed);
  }
  if (owes_copy) array = clone(array, dtype, place);
  return to_python(as_constant(Tensor(std::move(array))));
}

}  // namespace

PyObject* to_capsule(PyObject* tensor, PyObject* versioned, PyObject* copied, PyObject* as_bits) {
  if (!is_tensor(tensor)) fail<TypeError>("takes a tensor, got {}", describe(tensor));
  if (layout_of(unwrap(tensor)) != nullptr) refuse("it is distributed; share its local_value()");
  refuse_variable(unwrap(tensor));
  reject_if_tracing("the sharing of memory with another library");
  report_value_read(unwrap(tensor));
  const Array array = unwrap(tensor).array();
  DLDataType element = to_dlpack(array.dtype());
  if (read<bool>(as_bits, "as_bits")) element.code = kDLUInt;
  if (read<bool>(versioned, "versioned")) {
    return pack<Versioned>(array, element, read<bool>(copied, "copied"));
  }
  if (array.is_read_only()) {
    refuse("the tensor is read-only, which a capsule from before DLPack 1.0 cannot say; clone it");
  }
  return pack<Legacy>(array, element, false);
}

PyObject* from_capsule(PyObject* capsule, PyObject* device, PyObject* copy,
                       PyObject* legacy_is_read_only, PyObject* is_ordered) {
  const bool ordered = read<bool>(is_ordered, "is_ordered");
  const auto copies = read<std::optional<bool>>(copy, "copy");
  const bool read_only = read<bool>(legacy_is_read_only, "legacy_is_read_only");
  const auto required = read<std::optional<int64_t>>(device, "device");
  const auto is_named = [&](const char* name) { return PyCapsule_IsValid(capsule, name) != 0; };
  if (is_named(kFreshName<Versioned>))
    return unpack<Versioned>(capsule, required, copies, false, ordered);
  if (is_named(kFreshName<Legacy>))
    return unpack<Legacy>(capsule, required, copies, read_only, ordered);
  if (is_named(kUsedName<Versioned>) || is_named(kUsedName<Legacy>)) {
    fail<ValueError>("the capsule has been used; each can be used only once");
  }
  fail<TypeError>("takes a DLPack capsule or an object with __dlpack__, got {}", describe(capsule));
}

PyObject* stream_for_producer(PyObject* device) {
  return PyLong_FromVoidPtr(gpu::driver().stream(read_device(device).index));
}

void order_before_consumer(PyObject* device, PyObject* stream) {
  const int index = read_device(device).index;
  const auto handle = read<std::optional<int64_t>>(stream, "stream");
  gpu::driver().throw_reported(index);
  gpu::driver().order_before(handle ? std::optional(std::bit_cast<void*>(*handle)) : std::nullopt,
                             index);
}

}  // namespace gs::python
