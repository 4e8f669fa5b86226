"""Compiling ahead the kernels among which a plan chooses, so that a new layer size compiles nothing."""

from functools import cache

import numpy as np

from deltaprop.engines.cpu import allocation
from deltaprop.engines.cpu.compiler.binding import Unpadded, bind
from deltaprop.engines.cpu.compiler.processor import Processor
from deltaprop.engines.cpu.kernels import products, sparsity, transfers


@cache
def precompile_kernels(processor: Processor, dtype: np.dtype) -> None:
    """Only the kinds of the arguments matter here."""
    real, marks = np.zeros((1, 1), dtype), allocation.marks(1, 1)
    for skipped, by_lines in ((None, False), (None, True), (marks, False)):
        for product in (products.weighted_sums, products.weight_gradient):
            bind(product, processor, dtype, real, skipped, real, real, real, by_lines)
    for kernel, *arguments in (
        (products.weighted_sums, real, marks, Unpadded(real), Unpadded(real), real, False),
        (products.dots, real, real, real, real),
        (products.transpose, real, real),
        (sparsity.mark, real, marks),
        (sparsity.mark_columns, marks, marks),
        (transfers.add_up, real, 0, 0, 0, real),
        (transfers.gather, np.zeros((1, 1)), 0.0, real, marks),
    ):
        bind(kernel, processor, dtype, *arguments)
