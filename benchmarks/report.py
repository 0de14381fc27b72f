"""CPU time and peak memory of bilby_memory_fit and bilby_memory_forecast, start-up included.

The events are simulated, with a typical sigma_s of 44, and saved as bilby HDF5 results with
both default templates. Arguments, if any, are the catalogs' sizes.
"""

import sys
import tempfile
from pathlib import Path

from timing import one_core, run_command

one_core()

from memory_fit import SHAPE  # noqa: E402

from tests.population.event_builders import write_bilby  # noqa: E402
from tests.population.memory_catalogs import simulated_catalog, with_template  # noqa: E402

PUBLISHED = ["--mu-half-width", "4.13", "--variance-half-width", "25.5", "--n-events", "152"]


def measure(name, *arguments):
    return "{:.1f} s, {:.0f} MB".format(*run_command(name, *arguments))


if __name__ == "__main__":
    print("| Events of 4,000 samples | Fit, checks and report | Both forecasts and report |")
    print("| --- | --- | --- |")
    for count in map(int, sys.argv[1:] or (10, 152, 2500)):
        with tempfile.TemporaryDirectory() as folder:
            events, outdir = Path(folder, "events"), Path(folder, "fit")
            for index in range(count):
                (event,) = simulated_catalog([count, index], 1, 44, **SHAPE)
                event = with_template(event, "completed", shift=-0.5)
                write_bilby(events / f"SIM{index:04d}.hdf5", event)
            fit = measure("fit", events, "--outdir", outdir)
            print(f"| {count:,} | {fit} | {measure('forecast', outdir)} |", flush=True)
    print(f"\nThe recipe from half-widths alone: {measure('forecast', *PUBLISHED)}")
