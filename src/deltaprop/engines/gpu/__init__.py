"""The reference engine in another library's arrays, such as on a GPU. The network's own stay NumPy's."""

from deltaprop.engines.gpu.engine import GpuEngine

__all__ = ["GpuEngine"]
