"""How the files beside this one were made. They must never be made again: later builds open them.

It ran in this folder as `python -c "exec(compile(open('make.py').read(), 'make.py', 'exec'))"`.
"""

import numpy as np

import gradsmith as gs
from gradsmith import nn, static
from gradsmith.static import InputSpec


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 2, nn.initializer.Assign(np.float32([[1, 2], [3, 4]])))
        self.norm, self.drop, self.tied = nn.BatchNorm1D(2), nn.Dropout(), self.linear.weight
        self.register_buffer("calls", gs.zeros([], "int64"))

    @gs.jit.to_static(input_spec=[InputSpec([None, 2])])
    def forward(self, x):
        assert x.shape[0] < 8
        self.calls = self.calls + 1
        h = self.drop(self.norm(self.linear(x))) * 1
        h[:, [0]] = gs.maximum(h[:, [0]], gs.to_tensor([0.5]))
        h = gs.concat([h, h[:0]])[x.shape[0] // 2 :].clip(-gs.inf, 20)
        return h / x.shape[0], {"rows": x.shape[0], "kind": "first"}

    @gs.jit.to_static(input_spec=[InputSpec([None, 2])])
    def low(self, x):
        with gs.amp.auto_cast(dtype="bfloat16", custom_black_list=["relu"]):
            return self.linear(x)


gs.jit.save(Model().eval(), "layer")

main, startup = static.Program(), static.Program()
with static.program_guard(main, startup):
    w = static.create_parameter([2], "float32", "w", default_initializer=nn.initializer.Constant(1))
    loss = (static.data("x", [None, 2]) * w).sum()
    loss.name = "loss"
    gs.optimizer.Adam(0.1).minimize(loss)
executor = static.Executor()
executor.run(startup)
executor.run(main, {"x": [[1, -2], [3, 4], [-5, 6]]})
static.save(main, "static")
gs.save({"main": main, "startup": startup}, "programs.safetensors")

with open("signatures.txt", "w") as file:
    for info in gs._C._op_table("gs"):
        print(info["name"], *(f"{key}:{kind}" for key, kind in info["args"].items()), file=file)
