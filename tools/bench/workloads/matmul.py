"""Float32 matrix products, from those that fit the first cache to those that fit none."""

from ..definition import WITH_BLAS, Case, Peers, Random, Target, Workload, workload
from ..libraries import Column, Library
from .expression import expression_case


def _product(name: str, title: str, rows: int, inner: int, columns: int) -> Workload:
    @workload(name, title, columns=(*WITH_BLAS, Column.NUMPY), target=Target(Peers.BEST, 0.9))
    def product(library: Library, random: Random) -> Case:
        a, b = random.randn(rows, inner), random.randn(inner, columns)
        return expression_case(library, "lib.matmul(a, b)", grad=False, a=a, b=b)

    return product


SIDES = (64, 128, 256, 512, 1024, 2048)
PRODUCTS = [
    *(_product(f"matmul-{n}", f"matmul {n}", n, n, n) for n in SIDES),
    _product("matmul-row", "matmul 1 x 768 by 768 x 3072", 1, 768, 3072),
]
