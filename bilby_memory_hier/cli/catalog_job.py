"""The last job of the DAG that ``bilby_memory_catalog --condor`` writes: the fits."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..files.fit_files import read_stamped
from .catalog import run_and_print
from .command import command, tidy_on_termination


@command
@tidy_on_termination()
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("request", type=Path)
    path = parser.parse_args(argv).request
    if (job := read_stamped(path)) is None:
        raise InputError(f"{path} is missing or damaged. Write the DAG again.")
    return run_and_print(job["request"])


if __name__ == "__main__":
    sys.exit(main())
