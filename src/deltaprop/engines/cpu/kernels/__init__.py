"""Kernels are the loops that do the arithmetic.

Each takes a `Code`, a `WorkItem` and the arguments that it was bound to. A buffer holds a row for
each row of the chunk, padded with zeros to whole vectors.

The indices are named as in z[i, j] = the sum over k of x[i, k] W[k, j]. So `i` is a row, `j` is
a column (the first one of a vector), and `k` is an input.
"""
