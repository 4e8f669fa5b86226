"""This module counts the processor cores that the program may use."""

import os
from functools import cache


def usable_cores(limit: int | None = None) -> int:
    """`limit` if given. Otherwise the process's cores, or the fewer that joblib allows a worker."""
    if limit:
        return limit
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    allowed = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")]
    return max(1, min([_cores(affinity), *(int(count) for count in allowed if count.isdigit())]))


@cache
def _cores(affinity: int) -> int:
    """joblib knows of containers' quotas too. It reads files to answer, so it is asked once an affinity."""
    from joblib import cpu_count

    return int(cpu_count())
