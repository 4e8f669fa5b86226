"""This module counts the processor cores that the program may use."""

import os
from functools import cache


def usable_cores(limit: int | None = None) -> int:
    """Returns `limit` if it is given.

    Otherwise it returns the process's cores, or the fewer that it is allowed.
    """
    if limit:
        return limit
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    settings = [os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")]
    limits = [int(setting) for setting in settings if setting.isdigit()]
    return max(1, min([_count_cores(affinity), *limits]))


@cache
def _count_cores(affinity: int) -> int:
    """Asks joblib, which knows of containers' quotas too.

    That reads files, so it is done once for an affinity.
    """
    from joblib import cpu_count  # It is slow to import, and small jobs never ask.

    return int(cpu_count())
