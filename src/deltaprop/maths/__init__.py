"""This package holds each formula once, beside its derivative, in terms of `primitives`."""
