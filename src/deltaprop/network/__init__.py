"""This package holds `Network`, the fully connected network of the textbooks."""

from deltaprop.network.base_network import Gradients
from deltaprop.network.network import Network

__all__ = ["Gradients", "Network"]
