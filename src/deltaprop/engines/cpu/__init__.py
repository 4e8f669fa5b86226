"""This is the compiled engine.

`planner` decides how to run a job, and writes that in a `plan`. `program` lists the calls of
`kernels` that one step makes, with a `layer` for each layer's buffers. `driver` runs that list over
many steps, on the `thread_pool`. `compiler` turns a kernel into machine code, and `session` holds
it all together for one job.

These words have one meaning throughout:

- A chunk is as many of a step's rows as fit the buffers.
- A phase is a part of the work on a chunk. Threads wait for each other between phases.
- A share is the part of a phase that one thread does.
- A span is a range of a layer's inputs, which is a range of rows of its weights.
- A bitmap has a bit for each input or delta that isn't zero.
"""

from deltaprop.engines.cpu.direct import predict_if_ready
from deltaprop.engines.cpu.engine import LossEvaluator, Stepper, predict

__all__ = ["LossEvaluator", "Stepper", "predict", "predict_if_ready"]
