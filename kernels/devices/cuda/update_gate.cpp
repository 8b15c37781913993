// The host's bookkeeping for the update gate: which updates were issued, applied and skipped.
#include "kernels/devices/cuda/update_gate.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace gs::cuda {
namespace {

// The flag that says whether a fault is pending on any GPU.
const Mapped<unsigned>& any_fault() {
  static const Mapped<unsigned> flag;
  return flag;
}

}  // namespace

UpdateGate::UpdateGate(cudaStream_t stream, FaultRecord& record) : stream_(stream) {
  void* flag = nullptr;
  check(cudaMalloc(&flag, sizeof(unsigned)), "cudaMalloc");
  is_closed_ = static_cast<unsigned*>(flag);
  record.gate = is_closed_;
  record.any_fault = any_fault().on_device();
  refresh();
}

UpdateTicket UpdateGate::issue(const void* block) {
  const std::lock_guard lock(mutex_);
  Target& target = targets_[block];
  drop_applied(target);
  target.unconfirmed.push_back(++issued_);
  return {is_closed_, last_applied_.on_device(), issued_};
}

int64_t UpdateGate::take_skipped(const void* block) {
  const std::lock_guard lock(mutex_);
  const auto found = targets_.find(block);
  return found == targets_.end() ? 0 : std::exchange(found->second.skipped, 0);
}

void UpdateGate::forget(const void* block) noexcept {
  const std::lock_guard lock(mutex_);
  targets_.erase(block);
}

void UpdateGate::refresh() {
  // The source is pinned, so the copy reads the flag when the stream reaches it, and not at this
  // call.
  check(cudaMemcpyAsync(is_closed_, any_fault().on_host(), sizeof(unsigned), cudaMemcpyHostToDevice,
                        stream_),
        "cudaMemcpyAsync");
}

void UpdateGate::settle(bool another_is_pending) {
  std::atomic_ref(*any_fault().on_host()).store(another_is_pending ? 1 : 0);
  const std::lock_guard lock(mutex_);
  for (auto& [block, target] : targets_) {
    drop_applied(target);
    target.skipped += std::ssize(target.unconfirmed);
    target.unconfirmed.clear();
  }
}

void UpdateGate::drop_applied(Target& target) const {
  const uint64_t last = std::atomic_ref(*last_applied_.on_host()).load();
  std::vector<uint64_t>& numbers = target.unconfirmed;
  numbers.erase(numbers.begin(), std::ranges::upper_bound(numbers, last));
}

}  // namespace gs::cuda
