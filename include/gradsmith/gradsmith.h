// The C++ interface: tensors, every public op, and autograd.
#pragma once

#include "ops.h"
#include "runtime/autograd/auto_cast.h"
#include "runtime/autograd/custom.h"
#include "runtime/autograd/engine.h"
#include "runtime/autograd/history.h"
#include "runtime/autograd/hooks.h"
#include "runtime/autograd/leaf.h"
#include "runtime/autograd/nan_check.h"
#include "runtime/autograd/recompute.h"
#include "runtime/autograd/setters.h"
#include "runtime/core/error.h"
#include "runtime/core/interceptor.h"
#include "runtime/core/numbers.h"
#include "runtime/core/random.h"
#include "runtime/core/thread_pool.h"
