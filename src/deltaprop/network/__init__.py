"""The textbook object."""

from deltaprop.network.network import Gradients, Network

__all__ = ["Gradients", "Network"]
