"""Large float32 matrix products, where all of the time is in BLAS."""

from ..definition import WITH_NUMPY, Case, Random, Target, workload
from ..libraries import Column, Library
from .expression import expression_case

TARGET = Target(Column.TORCH, 0.95)


def square_product(library: Library, random: Random, size: int) -> Case:
    a, b = random.randn(2, size, size)
    return expression_case(library, "lib.matmul(a, b)", grad=False, a=a, b=b)


@workload("matmul-1024", "matmul 1024", columns=WITH_NUMPY, target=TARGET)
def matmul_1024(library: Library, random: Random) -> Case:
    return square_product(library, random, 1024)


@workload("matmul-2048", "matmul 2048", columns=WITH_NUMPY, target=TARGET)
def matmul_2048(library: Library, random: Random) -> Case:
    return square_product(library, random, 2048)
