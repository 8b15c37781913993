"""Single ops on square float32 matrices, not recorded: one that fits the cache and a larger one."""

from dataclasses import dataclass

from ..definition import Case, Mean, Peers, Random, Target, Workload, workload
from ..libraries import Library
from .expression import expression_case

SIDES = {"64K": 256, "4M": 2048}


@dataclass(frozen=True)
class Kernel:
    name: str
    title: str
    expression: str
    """Over the matrices `x` and `y`, and the vectors `scale` and `shift` of length `side`."""
    in_torch: str | None = None


KERNELS = (
    Kernel("add", "add", "x + y"),
    Kernel("exp", "exp", "lib.exp(x)"),
    Kernel("tanh", "tanh", "lib.tanh(x)"),
    Kernel("sigmoid", "sigmoid", "lib.sigmoid(x)"),
    Kernel("gelu", "GELU", "lib.nn.functional.gelu(x)"),
    Kernel("sum0", "sum over axis 0", "x.sum(0)"),
    Kernel("sum1", "sum over axis 1", "x.sum(1)"),
    Kernel("softmax", "softmax", "lib.nn.functional.softmax(x, -1)"),
    Kernel("layer-norm", "layer norm", "lib.nn.functional.layer_norm(x, [{side}], scale, shift)"),
    Kernel("transpose", "transposed copy", "x.t().contiguous()"),
    Kernel("cast", "cast to float16", "x.astype(lib.float16)", in_torch="x.to(lib.float16)"),
)


def _row(kernel: Kernel, size: str, side: int) -> Workload:
    name, title = f"{kernel.name}-{size.lower()}", f"{kernel.title}, {size}"

    @workload(name, title, target=Target(Peers.BEST, 0.9))
    def row(library: Library, random: Random) -> Case:
        spelling = (library.column.is_torch and kernel.in_torch) or kernel.expression
        expression = spelling.format(side=side)
        used = compile(expression, name, "eval").co_names
        shapes = {"x": (side, side), "y": (side, side), "scale": (side,), "shift": (side,)}
        arrays = {each: random.standard_normal(s) for each, s in shapes.items() if each in used}
        return expression_case(library, expression, grad=False, **arrays)

    return row


ROWS = [_row(kernel, size, side) for size, side in SIDES.items() for kernel in KERNELS]
MEANS = [Mean("the 64K and 4M rows", tuple(row.name for row in ROWS), Target(Peers.BEST, 1.5))]
