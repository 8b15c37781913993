#include "runtime/autograd/writes/foreign_writes.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>

#include "runtime/base/log.h"
#include "runtime/base/message.h"
#include "runtime/tensor/copy.h"

namespace gs {

// The state of an array when its Exposure began.
struct Exposure::Baseline {
  // Counts a write if the elements have changed. After any write, the version alone shows that the
  // tensors saved before it are stale.
  void poll() const;

  Array array;
  uint64_t version;
  std::optional<int64_t> checksum;  // Absent if nothing had saved this version.
};

namespace {

constexpr CallSite kForeignWrite{"a write by another library"};

// The live Exposures of each storage. The map is never freed, since another library may hold an
// array after static objects are destroyed.
auto& open_exposures() {
  static auto* const open =
      new std::map<const Storage*, std::set<std::shared_ptr<const Exposure::Baseline>>>;
  return *open;
}

void poll_exposures(const Storage& storage) {
  // The set is copied, since other threads may change it while this one waits for a GPU.
  const auto baselines = open_exposures().at(&storage);
  for (const auto& baseline : baselines) baseline->poll();
}

// Reorders the axes by address and drops the broadcast ones, so that most arrays can be hashed
// without a copy.
Geometry in_memory_order(const Geometry& geometry) {
  SmallVector<std::pair<int64_t, int64_t>, 6> axes;
  for (size_t axis = 0; axis < geometry.shape.size(); ++axis) {
    const int64_t stride = std::abs(geometry.strides[axis]);
    if (stride != 0) axes.emplace_back(stride, geometry.shape[axis]);
  }
  std::sort(axes.begin(), axes.end(), std::greater());
  Geometry ordered;
  ordered.offset = geometry.extent().low;
  for (const auto& [stride, size] : axes) {
    ordered.shape.push_back(size);
    ordered.strides.push_back(stride);
  }
  return ordered;
}

}  // namespace

int64_t checksum_of(const Array& array) {
  if (array.numel() == 0) return 0;
  const Place place = array.place();
  Array elements = dense(array.with_geometry(in_memory_order(array.geometry())), array.dtype());
  // The GPU's kernel reads whole words, so it needs an aligned start.
  if (!place.is_cpu() && reinterpret_cast<uintptr_t>(elements.bytes()) % sizeof(int64_t) != 0) {
    elements = clone(elements);
  }
  const Ref<Storage> bytes = Storage::borrow(
      elements.bytes(), elements.numel() * item_size(array.dtype()), [](void*) noexcept {}, nullptr,
      place);
  return *placed_on(backend(place.kind).checksum(*bytes), {}).data<int64_t>();
}

void Exposure::Baseline::poll() const {
  if (checksum && array.storage().version() == version && checksum_of(array) != *checksum) {
    array.storage().note_write(kForeignWrite);
  }
}

Exposure::Exposure(const Array& array)
    : baseline_(std::make_shared<Baseline>(Baseline{array, array.storage().version(), {}})) {
  Storage& storage = array.storage();
  if (storage.was_saved_without_checksum()) baseline_->checksum = checksum_of(array);
  open_exposures()[&storage].insert(baseline_);
  storage.set_exposed(true);
}

Exposure::~Exposure() {
  Storage& storage = baseline_->array.storage();
  try {
    baseline_->poll();
  } catch (const std::exception& error) {
    log::info(error.what());
    storage.note_write(kForeignWrite);  // The check failed, so a write has to be assumed.
  }
  const auto open = open_exposures().find(&storage);
  open->second.erase(baseline_);
  if (!open->second.empty()) return;
  open_exposures().erase(open);
  storage.set_exposed(false);
}

bool was_last_write_foreign(const Storage& storage) {
  return storage.last_write().op == kForeignWrite.op;
}

std::optional<int64_t> watch_foreign_writes(const Array& array) {
  Storage& storage = array.storage();
  if (storage.is_shared()) return checksum_of(array);
  storage.note_saved_without_checksum();
  return std::nullopt;
}

void count_foreign_write(const Array& array, std::optional<int64_t> checksum) {
  if (checksum) {
    if (checksum_of(array) != *checksum) array.storage().note_write(kForeignWrite);
  } else if (array.storage().is_exposed()) {
    poll_exposures(array.storage());
  }
}

void ForeignWriteCheck::compare(const Saved& saved, const CallSite& site) {
  if (saved.has_checksum) {
    if (checksum_of(saved.array) != saved.number.integer()) fail_foreign_write(saved, site);
    return;
  }
  const Storage* const storage = &saved.array.storage();
  const auto position = std::lower_bound(polled_.begin(), polled_.end(), storage);
  if (position == polled_.end() || *position != storage) {
    polled_.insert(position, storage);
    poll_exposures(*storage);
  }
  check_unchanged(saved, site);
}

}  // namespace gs
