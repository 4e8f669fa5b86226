"""From kernels, which are Python functions over vectors, to cached machine code."""
