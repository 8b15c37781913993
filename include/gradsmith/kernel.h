// For the hand-written kernels and shape functions of a registry that `load_ops` builds.
#pragma once

#include "kernels/shapes/infer.h"
#include "runtime/core/copy.h"
#include "runtime/core/element.h"
#include "runtime/core/error.h"
#include "runtime/core/thread_pool.h"

namespace user {
using namespace ::gs;
}
