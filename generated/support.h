// The runtime that generated forward functions and grad nodes use. Every shard includes this, so it
// has no list of ops or of their shape functions: a shard declares those that it calls.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/math/scalar.h"
#include "runtime/autograd/hooks/missing_gradients.h"
#include "runtime/autograd/nodes/composite_node.h"
#include "runtime/autograd/nodes/nest_node.h"
#include "runtime/autograd/views/view.h"
#include "runtime/autograd/writes/write.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/dispatch/formula.h"
#include "runtime/dispatch/launch.h"
#include "runtime/export/export_call.h"
