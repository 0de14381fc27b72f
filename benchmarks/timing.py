"""CPU time on one core."""

import os
import statistics
import sys
import time
from pathlib import Path

# The benchmarks share the tests' simulated inputs and their transcription of the likelihood.
sys.path.insert(0, str(Path(__file__).parents[1]))


def one_core():
    """Pin this process to a core. Call it before importing NumPy or JAX."""
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = "1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def cpu_seconds(function, repeats):
    """The median CPU time of a call. A first call, which may compile, is not counted."""
    function()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return statistics.median(times)
