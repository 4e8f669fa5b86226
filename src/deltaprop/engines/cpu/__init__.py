"""The compiled engine.

`plan` decides how to run a job. `program` lists the calls of `kernels` that one step makes, with a
`layer` for each layer's buffers. `driver` runs that list over many steps on a `team` of threads.
`compiler` turns a kernel into machine code, and `session` holds it all together for one job.
"""

from deltaprop.engines.cpu.direct import predict_if_ready
from deltaprop.engines.cpu.engine import LossEvaluator, Stepper, predict

__all__ = ["LossEvaluator", "Stepper", "predict", "predict_if_ready"]
