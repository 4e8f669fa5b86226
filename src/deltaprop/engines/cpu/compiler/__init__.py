"""This package turns kernels, which are Python functions over vectors, into cached machine code."""
