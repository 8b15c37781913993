// Generated from the op registry. Do not edit.
#include "python/native/ops/wrapper.h"

namespace gs::ops {
Tensor relu(const Operand& x);
Tensor relu_(const Tensor& x);
}  // namespace gs::ops

namespace gs::generated {

namespace op_relu { extern const OpInfo info, in_place_info; }

namespace {

const python::WrapperRegistration wrappers("gs", std::initializer_list<python::Wrapper>{
    {.name = "relu", .call = python::wrap<ops::relu, op_relu::info>,
     .doc = "relu(x, *, name=None)\n--\n\nReplaces negative values with zero.",
     .method_doc = "relu($self, /, *, name=None)\n--\n\nReplaces negative values with zero."},
    {.name = "relu_", .call = python::wrap<ops::relu_, op_relu::in_place_info>,
     .doc = "relu_(x, *, name=None)\n--\n\nReplaces negative values with zero.\n\nWrites the result into `x`, and returns that.",
     .method_doc = "relu_($self, /, *, name=None)\n--\n\nReplaces negative values with zero.\n\nWrites the result into `x`, and returns that."},
});

}  // namespace
}  // namespace gs::generated
