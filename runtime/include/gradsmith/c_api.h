// The C interface to a registry's fused ops: their results, and their derivatives of every order.
//
// A compiled registry exports one function of the type `GsFind`. The caller owns all memory: it
// allocates each result, and keeps the tensors that a derivative reads. No call holds on to
// anything, and any thread may make one.
//
// This header needs only DLPack's. A built library has a copy of it, so it has an include guard.
#ifndef GRADSMITH_C_API_H_
#define GRADSMITH_C_API_H_

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"

// NOLINTBEGIN(modernize-*): this is C.
#ifdef __cplusplus
extern "C" {
#endif

enum { GS_MAX_RANK = 16, GS_MAX_RESULTS = 32, GS_MAX_ERROR = 1024 };

typedef enum {
  GS_NONE,
  GS_BOOL,    // `integer`
  GS_INT,     // `integer`
  GS_FLOAT,   // `real`
  GS_TEXT,    // `count` bytes of UTF-8 at `items`
  GS_INTS,    // `count` int64_t at `items`
  GS_FLOATS,  // `count` doubles at `items`
  GS_DTYPE,   // `tensor.dtype`
  GS_TENSOR,  // `tensor`, with any strides
  GS_SHAPE,   // The shape and dtype in `tensor`, for a tensor whose elements are not read
} GsKind;

typedef struct {
  GsKind kind;
  int64_t integer;
  double real;
  const void* items;
  size_t count;
  DLTensor tensor;
} GsValue;

// What the caller supplies for a call. With all members zero, the library's defaults apply.
typedef struct {
  DLDataType default_dtype;  // Of a float result of integers. The default is float32.
  int32_t threads;           // The default is OMP_NUM_THREADS, or else one for each CPU.
  // If set, this runs the threads: it calls `body` on parts of [begin, end), and returns 0.
  int32_t (*parallel_for)(int64_t begin, int64_t end, int64_t grain,
                          void (*body)(int64_t begin, int64_t end, void* state), void* state);
  // For tensors on a GPU. The call's work follows what this cudaStream_t holds, and precedes
  // whatever is queued on it later.
  void* stream;
} GsContext;

typedef enum { GS_REVERSE, GS_FORWARD } GsMode;

// A call of an op, or of a derivative of it.
//
// `values` starts with the op's arguments and then a seed. The seed is GS_NONE unless the op draws
// random numbers, and is then a GS_INT or a tensor of two int32. With no `steps`, the outputs of
// the call are the op's results.
//
// For a derivative, the op's results come next in `values`, and count as variables of their own.
// Each step then differentiates the call so far. It is a run of integers:
//
//   the GsMode,  m, the positions of m outputs,  n, the positions of n values
//
// GS_REVERSE takes m more values, the gradients of those outputs, and its outputs are the n
// gradients of those values. GS_FORWARD takes n more values, the tangents of those values, and its
// outputs are the m tangents of those outputs. For `out = f(x, w)`, the gradient of `w` has the
// values {x, w, none, out, grad} and the steps {GS_REVERSE, 1, 0, 1, 1}.
typedef struct {
  const GsValue* values;
  size_t value_count;
  const int64_t* steps;
  size_t step_length;
  // Every tensor and output has this many more leading axes, of equal sizes. The call is repeated
  // for each position along them.
  size_t batch_rank;
  GsContext context;
} GsCall;

typedef struct {
  DLDataType dtype;
  int32_t ndim;
  int64_t shape[GS_MAX_RANK];
} GsResultType;

// In each mask, bit k stands for position k of a derivative's `values`.
typedef struct {
  uint64_t wanted;  // Set by the caller: the arguments whose derivatives it will ask for.
  // Set by the caller if the sizes only stand in for unknown ones. `assert` is then skipped.
  int32_t has_stand_ins;
  uint64_t differentiable;  // Those of `wanted` that have a gradient, and the results that do.
  // What the first step reads. Any other tensor may be a GS_SHAPE, and any other result GS_NONE.
  uint64_t saved;
  size_t result_count;
  GsResultType results[GS_MAX_RESULTS];
} GsInference;

typedef enum {
  GS_OK,
  GS_TYPE_ERROR,
  GS_VALUE_ERROR,
  GS_INDEX_ERROR,
  GS_RUNTIME_ERROR,
  GS_MEMORY_ERROR,
  GS_ZERO_DIVISION_ERROR,
} GsStatus;

typedef struct {
  char text[GS_MAX_ERROR];
} GsError;

typedef struct GsOp {
  // Checks the arguments of a call with no steps, and describes its results without their batch
  // axes. It reads no element.
  GsStatus (*infer)(const struct GsOp* op, const GsCall* call, GsInference* inference,
                    GsError* error);
  // Writes the call's outputs, converted to the dtypes that they have here. None may overlap
  // another tensor. An in-place variant has no outputs and no steps, and writes to its arguments.
  GsStatus (*run)(const struct GsOp* op, const GsCall* call, const DLTensor* outputs,
                  size_t output_count, GsError* error);
} GsOp;

// Returns the op or in-place variant of this name, or null.
typedef const GsOp* (*GsFind)(const char* name);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif  // GRADSMITH_C_API_H_
