// Everything that generated forward functions and grad nodes use.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/conv/shapes.h"
#include "kernels/copy/shapes.h"
#include "kernels/creation/shapes.h"
#include "kernels/index/shapes.h"
#include "kernels/math/scalar.h"
#include "kernels/matmul/shapes.h"
#include "kernels/pool/shapes.h"
#include "kernels/random/shapes.h"
#include "kernels/reduce/shapes.h"
#include "kernels/scan/shapes.h"
#include "kernels/shapes/composites.h"
#include "kernels/sort/shapes.h"
#include "kernels/view/views.h"
#include "runtime/autograd/hooks/underived.h"
#include "runtime/autograd/nodes/rowwise_node.h"
#include "runtime/autograd/views/view.h"
#include "runtime/autograd/writes/write.h"
#include "runtime/dispatch/dispatch.h"
#include "runtime/dispatch/formula.h"
#include "runtime/dispatch/launch.h"
