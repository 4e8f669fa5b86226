"""Networks together with the encoding of their inputs and the names of their classes."""

from deltaprop.models.model import Model, load

__all__ = ["Model", "load"]
