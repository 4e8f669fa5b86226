"""The loops that do the arithmetic. Each takes a `Code`, a `WorkItem` and what it was bound to.

Buffers hold a row for each row of the piece, padded with zeros to whole vectors.
"""
