"""Each formula once, beside its derivative, in terms of `primitives`."""
