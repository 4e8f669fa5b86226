"""This package runs the reference engine on another library's arrays, such as on a GPU.

The network's own weights stay in NumPy arrays.
"""

from deltaprop.engines.gpu.engine import GpuEngine

__all__ = ["GpuEngine"]
