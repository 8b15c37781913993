// Everything that generated forward functions and grad nodes use.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/composites/composites.h"
#include "kernels/math/scalar.h"
#include "kernels/shapes/infer.h"
#include "kernels/shapes/views.h"
#include "runtime/autograd/rowwise_node.h"
#include "runtime/autograd/underived.h"
#include "runtime/autograd/view.h"
#include "runtime/autograd/write.h"
#include "runtime/core/dispatch.h"
#include "runtime/core/formula.h"
#include "runtime/core/launch.h"
