// Sorts elementwise calls into groups by what they read and write, and launches each group.
#include "kernels/devices/cuda/deferred_launches.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "kernels/devices/cuda/device.h"

namespace gs::cuda {
namespace {

using Arguments = MultiTensorArguments;

// A larger call gains nothing from sharing a launch, and the blocks of all calls must fit in one.
constexpr int64_t kMostElements = int64_t{1} << 32;
constexpr size_t kMostDroppedBytes = size_t{128} << 20;

// Another library's memory is left out, since only a thread that holds the embedder's lock can give
// it back, and any thread may launch the calls.
bool fits(const Array& array, const ElementwiseTask& task, Place place, bool is_input) {
  const bool is_whole = array.is_contiguous() && array.numel() == task.numel;
  return array.place() == place && !array.storage().is_borrowed() &&
         (is_whole || (is_input && array.numel() == 1));
}

CallOperand operand_of(const Array& array, int64_t count) {
  CallOperand operand{.data = array.bytes(), .dtype = array.dtype()};
  operand.kind =
      array.numel() == count ? CallOperand::Kind::Contiguous : CallOperand::Kind::Repeated;
  return operand;
}

// The kernel converts a double to its compute type, which must not round an integer twice.
CallOperand operand_of(const Scalar& number, DType compute) {
  const bool rounds = number.kind() != Kind::Float && compute == DType::Float32;
  return {.number = rounds ? static_cast<float>(number.integer()) : number.real(),
          .kind = CallOperand::Kind::Number};
}

// Whether a large task reads several dtypes, as a residual connection under mixed precision does.
// The multi-tensor kernel moves those in vectors, which the kernels for a single task cannot.
bool is_large_and_mixed(const ElementwiseTask& task) {
  constexpr int64_t kLarge = int64_t{1} << 18;
  const auto differ = [](const Source& a, const Source& b) {
    return a.array != nullptr && b.array != nullptr && a.array->dtype() != b.array->dtype();
  };
  return task.numel >= kLarge &&
         std::ranges::adjacent_find(task.inputs, differ) != task.inputs.end();
}

}  // namespace

bool try_to_defer(const ElementwiseTask& task, MultiTensorKernel kernel) {
  const bool waits = gpu::is_in_multi_tensor_scope();
  if (!(waits || is_large_and_mixed(task)) || task.sums || task.numel == 0 ||
      task.numel > kMostElements || task.outputs[0] == nullptr) {
    return false;
  }
  const Place place = task.outputs[0]->place();
  const auto can_read = [&](const Source& input) {
    return input.array == nullptr || fits(*input.array, task, place, true);
  };
  const auto can_write = [&](const Array* output) {
    return output != nullptr && fits(*output, task, place, false);
  };
  Device* const device = place.is_cpu() || is_forked() ? nullptr : Device::find(place.index);
  const bool is_taken = device != nullptr && std::ranges::all_of(task.inputs, can_read) &&
                        std::ranges::all_of(task.outputs, can_write) &&
                        device->deferred().add(task, kernel);
  if (is_taken && !waits) device->launch_deferred();
  return is_taken;
}

DeferredLaunches::Use* DeferredLaunches::use_of(const Array& array) {
  const std::byte* const begin = array.bytes();
  const std::byte* const end = begin + array.numel() * item_size(array.dtype());
  const auto next = uses_.lower_bound(begin);
  if (next != uses_.end() && next->first < end) {
    return next->first == begin && next->second.end == end ? &next->second : nullptr;
  }
  if (next != uses_.begin() && std::prev(next)->second.end > begin) return nullptr;
  return &uses_.emplace_hint(next, begin, Use{end})->second;
}

// A loop that makes a temporary for each tensor would otherwise have them all alive at once.
bool DeferredLaunches::holds_too_much() {
  if (unchecked_bytes_ < kMostDroppedBytes) return false;
  unchecked_bytes_ = 0;
  size_t dropped = 0;
  for (const auto& [storage, held] : held_) dropped += held->use_count() == 1 ? held->bytes() : 0;
  return dropped >= kMostDroppedBytes;
}

bool DeferredLaunches::add(const ElementwiseTask& task, MultiTensorKernel kernel) {
  const std::lock_guard lock(mutex_);
  if (holds_too_much()) return false;
  // From here on, `launch` has at least `uses_` to clear.
  has_any_.store(true, std::memory_order_release);
  SmallVector<Use*, kMaxSources> reads;
  SmallVector<Use*, kMaxResults> writes;
  for (const Source& input : task.inputs) {
    if (input.array != nullptr && reads.emplace_back(use_of(*input.array)) == nullptr) return false;
  }
  for (const Array* output : task.outputs) {
    if (writes.emplace_back(use_of(*output)) == nullptr) return false;
  }

  size_t chosen = 0;
  for (const Use* use : reads) chosen = std::max(chosen, use->readable_from);
  for (const Use* use : writes) chosen = std::max(chosen, use->writable_from);
  const auto suits = [&](const Group& group) {
    return group.kernel.function == kernel.function && group.is_update == task.is_update;
  };
  while (chosen < groups_.size() && !suits(groups_[chosen])) ++chosen;
  if (chosen == groups_.size()) groups_.push_back({kernel, task.is_update, {}, {}});
  for (Use* use : reads) use->writable_from = std::max(use->writable_from, chosen + 1);
  for (Use* use : writes) use->readable_from = use->writable_from = chosen + 1;

  Group& group = groups_[chosen];
  const auto hold = [&](const Array& array) {
    Storage* const storage = &array.storage();
    if (held_.try_emplace(storage, Ref<Storage>::share(storage)).second) {
      unchecked_bytes_ += storage->bytes();
    }
    return operand_of(array, task.numel);
  };
  for (const Source& input : task.inputs) {
    group.operands.push_back(input.array != nullptr ? hold(*input.array)
                                                    : operand_of(input.number, task.compute));
  }
  for (const Array* output : task.outputs) group.operands.push_back(hold(*output));
  group.calls.push_back({task.numel, task.outputs.back()->storage().data()});
  return true;
}

void DeferredLaunches::launch(Device& device) {
  decltype(held_) held;  // The tensors are freed after the lock is released.
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_launching_, true)) return;
  held.swap(held_);
  uses_.clear();
  unchecked_bytes_ = 0;
  // Until this is called, other threads wait at the lock, or their work could come first.
  const auto finish = [&] {
    is_launching_ = false;
    has_any_.store(false, std::memory_order_release);
  };
  try {
    for (const Group& group : std::exchange(groups_, {})) launch_group(device, group);
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void DeferredLaunches::launch_group(Device& device, const Group& group) {
  const size_t arity = group.operands.size() / group.calls.size();
  const size_t most = std::min<size_t>(Arguments::kMostCalls, Arguments::kMostOperands / arity);
  const auto args = std::make_unique<Arguments>();
  for (size_t first = 0; first < group.calls.size(); first += most) {
    const size_t calls = std::min(most, group.calls.size() - first);
    int64_t blocks = 0;
    for (size_t i = 0; i < calls; ++i) {
      const Call& call = group.calls[first + i];
      args->first_blocks[i] = static_cast<uint32_t>(blocks);
      args->counts[i] = call.count;
      blocks += (call.count + Arguments::kElementsPerBlock - 1) / Arguments::kElementsPerBlock;
      // The launch applies all of its updates or none, so it records the last number for them all.
      if (group.is_update) args->ticket = device.gate().issue(call.updated);
    }
    args->calls = static_cast<int>(calls);
    std::copy_n(&group.operands[first * arity], calls * arity, args->operands.begin());
    // A thread takes four elements at a time, so small tensors need fewer than a full block.
    const int64_t largest = *std::max_element(args->counts.begin(), args->counts.begin() + calls);
    const auto threads = static_cast<int>(std::min<int64_t>((largest + 127) / 128 * 32, 256));
    group.kernel.launch(device, blocks, threads, group.kernel.function, *args);
  }
}

}  // namespace gs::cuda
