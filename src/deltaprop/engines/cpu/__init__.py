"""The compiled engine.

`program` lays a network out in memory and lists the `kernels` that one step calls. `driver` runs
that list over many steps on a `team` of threads. `compiler` turns a kernel into machine code, and
`session` holds it all together for one job.
"""

from deltaprop.engines.cpu.engine import Stepper, Summer, predict

__all__ = ["Stepper", "Summer", "predict"]
