"""One job of the DAG that ``bilby_memory_reweight --condor`` writes."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..event.batch.condor import read_job
from ..event.options import Options
from ..event.reweight import process_file, process_share
from .command import command, non_negative_int
from .reweight_summary import print_summary


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("number", type=non_negative_int)
    args = parser.parse_args(argv)
    job = read_job(args.listing, args.number)
    os.chdir(job["folder"])
    os.environ.update(job["environment"])
    options = Options(**job["options"])
    if "rows" not in job:
        return print_summary(process_file(job["path"], options))
    try:
        process_share(job["path"], options, job["label"], slice(*job["rows"]))
    except InputError as error:
        # The writing job must still run, for the file's other labels. It reports this failure.
        print(f"error: {job['path']}: {error}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
