// For the hand-written kernels and shape functions of a registry that `load_ops` builds.
#pragma once

#include "kernels/conv/shapes.h"
#include "kernels/copy/shapes.h"
#include "kernels/creation/shapes.h"
#include "kernels/index/shapes.h"
#include "kernels/matmul/shapes.h"
#include "kernels/pool/shapes.h"
#include "kernels/random/shapes.h"
#include "kernels/reduce/shapes.h"
#include "kernels/scan/shapes.h"
#include "kernels/sort/shapes.h"
#include "runtime/base/error.h"
#include "runtime/base/thread_pool.h"
#include "runtime/tensor/copy.h"
#include "runtime/tensor/element.h"

namespace user {
using namespace ::gs;
}
