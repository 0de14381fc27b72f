"""CPU time on one core."""

import os
import statistics
import subprocess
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


def run_command(name, *arguments):
    """The CPU seconds and peak megabytes of bilby_memory_NAME, start-up included."""
    script = f"import sys; from bilby_memory_hier.cli.{name} import main; sys.exit(main())"
    child = subprocess.Popen([sys.executable, "-c", script, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"bilby_memory_{name} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
