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
     .doc = "relu(x, *, name=None)\n"
            "--\n"
            "\n"
            "Replaces negative values with zero.\n"
            "\n"
            "It is available as `gs.relu`, `gs.nn.functional.relu` and `Tensor.relu`. The in-plac"
            "e\n"
            "variant `relu_` writes the result into `x`.\n"
            "\n"
            "As a keyword, you may write `input` for `x`.\n"
            "\n"
            "Args:\n"
            "    x: The input. A tensor of floats.\n"
            "    name: Ignored. It is accepted for compatibility with Paddle.\n"
            "\n"
            "Returns:\n"
            "    A tensor with the shape and dtype of `x`.\n"
            "\n"
            "Examples:\n"
            "    >>> import gradsmith as gs\n"
            "    >>> x = gs.to_tensor([-1.5, 0.5, 2.0])\n"
            "    >>> gs.relu(x).tolist()\n"
            "    [0.0, 0.5, 2.0]",
     .method_doc = "relu($self, /, *, name=None)\n"
                   "--\n"
                   "\n"
                   "Replaces negative values with zero.\n"
                   "\n"
                   "The tensor that the method is called on is `x`: the input.\n"
                   "\n"
                   "It is available as `gs.relu`, `gs.nn.functional.relu` and `Tensor.relu`. The in-plac"
                   "e\n"
                   "variant `relu_` writes the result into `x`.\n"
                   "\n"
                   "Args:\n"
                   "    name: Ignored. It is accepted for compatibility with Paddle.\n"
                   "\n"
                   "Returns:\n"
                   "    A tensor with the shape and dtype of `x`.\n"
                   "\n"
                   "Examples:\n"
                   "    >>> import gradsmith as gs\n"
                   "    >>> x = gs.to_tensor([-1.5, 0.5, 2.0])\n"
                   "    >>> x.relu().tolist()\n"
                   "    [0.0, 0.5, 2.0]",
     .spellings = {.keywords = "input=x"}},
    {.name = "relu_", .call = python::wrap<ops::relu_, op_relu::in_place_info>,
     .doc = "relu_(x, *, name=None)\n"
            "--\n"
            "\n"
            "Replaces negative values with zero.\n"
            "\n"
            "It works in place: it writes the result into `x` and returns it. See `gs.relu` for t"
            "he full\n"
            "description.",
     .method_doc = "relu_($self, /, *, name=None)\n"
                   "--\n"
                   "\n"
                   "Replaces negative values with zero.\n"
                   "\n"
                   "It works in place: it writes the result into `x` and returns it. See `gs.relu` for t"
                   "he full\n"
                   "description.",
     .spellings = {.keywords = "input=x"}},
});

}  // namespace
}  // namespace gs::generated
