// The C++ API: tensors, every public op, autograd, optimizers, files and saved models.
//
// The API is what the headers in this folder define, or list with a `using` declaration. Whatever
// else they bring in from `internal/` may change in any release.
#pragma once

#include "gradsmith/autograd.h"
#include "gradsmith/containers.h"
#include "gradsmith/files.h"
#include "gradsmith/interceptor.h"
#include "gradsmith/operators.h"
#include "gradsmith/optimizer.h"
#include "gradsmith/printing.h"
#include "gradsmith/saved_model.h"
#include "gradsmith/tensor.h"
#include "ops.h"
