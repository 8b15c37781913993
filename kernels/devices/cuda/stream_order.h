// Orders the work of two streams of one GPU with an event, so that the host need not wait.
#pragma once

#include <optional>

#include "kernels/devices/cuda/status.h"

namespace gs::cuda {

// One stream, or with no value all streams of the device. That is for memory which is shared with a
// library that does not say on which streams it works.
using StreamOrAll = std::optional<cudaStream_t>;

// Makes later work on `follower` wait for what `leader` holds now. Their device must be current.
void order_streams(StreamOrAll leader, StreamOrAll follower);

}  // namespace gs::cuda
