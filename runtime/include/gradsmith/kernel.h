// For the hand-written kernels and shape functions of a registry that `load_ops` builds.
#pragma once

#include "kernels/shapes/infer.h"
#include "runtime/base/error.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace user {
using namespace ::gs;
}
