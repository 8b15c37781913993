// The C++ interface: tensors, every public op, and autograd.
#pragma once

#include "ops.h"
#include "runtime/autograd/engine.h"
#include "runtime/autograd/history.h"
#include "runtime/autograd/leaf.h"
#include "runtime/autograd/write.h"
#include "runtime/core/error.h"
#include "runtime/core/interceptor.h"
#include "runtime/core/numbers.h"
#include "runtime/core/random.h"
#include "runtime/core/thread_pool.h"
