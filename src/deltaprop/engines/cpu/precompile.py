"""This module compiles all of the kernels that a plan chooses among, so a new layer size compiles nothing."""

from functools import cache

import numpy as np

from deltaprop.engines.cpu.allocation import empty_bitmap
from deltaprop.engines.cpu.compiler.binding import Argument, Kernel, Unpadded, bind
from deltaprop.engines.cpu.compiler.processor import Processor
from deltaprop.engines.cpu.kernels import products, sparsity, transfers


@cache
def precompile_kernels(processor: Processor, dtype: np.dtype) -> None:
    """Binds each kernel to dummy arguments. Only their kinds matter, because the calls never run."""

    def compile_kernel(kernel: Kernel, *arguments: Argument) -> None:
        bind(kernel, processor, dtype, *arguments)

    matrix = np.zeros((1, 1), dtype)
    bitmap = empty_bitmap(1, 1)
    for optional_bitmap, row_by_row in ((None, False), (None, True), (bitmap, False)):
        for product in (products.weighted_sums, products.weight_gradient):
            compile_kernel(product, matrix, optional_bitmap, matrix, matrix, matrix, row_by_row)
    compile_kernel(products.weighted_sums, matrix, bitmap, Unpadded(matrix), Unpadded(matrix), matrix, False)
    compile_kernel(products.dot_products, matrix, matrix, matrix, matrix)
    compile_kernel(products.transpose, matrix, matrix)
    compile_kernel(sparsity.build_bitmap, matrix, bitmap)
    compile_kernel(sparsity.transpose_bitmap, bitmap, bitmap)
    compile_kernel(transfers.sum_parts, matrix, 0, 0, transfers.ALL_ROWS, matrix)
    compile_kernel(transfers.gather, np.zeros((1, 1), np.float64), 0.0, matrix, bitmap)
