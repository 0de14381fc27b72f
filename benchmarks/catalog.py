"""Where bilby_memory_catalog's CPU time goes, on a simulated release from loopback.

Each event's file has three labels of 100,000 samples and 160 columns, 380 MB in all, of which
4,000 samples are reweighted with IMRPhenomXPHM, the releases' cheapest model. They repeat 12
distinct ones, so the waveforms' time is extrapolated. All else runs at full size, but for the joint
fit's sampling. An argument gives the number of events, 152 by default.
"""

import os
import resource
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from unittest import mock

from timing import one_core

one_core()

import h5py  # noqa: E402
import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

from bilby_memory_hier.event.compute.evaluate import Evaluator  # noqa: E402
from bilby_memory_hier.files.event_names import name_at  # noqa: E402
from bilby_memory_hier.population.injections.observing_runs import RUNS  # noqa: E402
from bilby_memory_hier.release import events, store, supplies  # noqa: E402
from bilby_memory_hier.report import catalog_run  # noqa: E402
from tests.event.builders import write_summary  # noqa: E402
from tests.population.event_builders import EUCLIDEAN_PRIORS  # noqa: E402
from tests.population.injections.test_load import draw, write  # noqa: E402
from tests.release import simulated  # noqa: E402
from tests.release.services import Services  # noqa: E402

IMPORT_SECONDS = time.process_time()
ROWS, COLUMNS, INJECTIONS = 100_000, 160, 600_000
LABEL = "C01:IMRPhenomXPHM"

durations, calls = defaultdict(list), Counter()


def timed(name, function):
    def call(*arguments, **keywords):
        start = time.process_time()
        try:
            return function(*arguments, **keywords)
        finally:
            durations[name].append(time.process_time() - start)

    return call


def write_event(path, seed, gps, server):
    """In place of its download, so that only one such file is on disk at a time."""
    signal = simulated.Signal(name_at(gps), seed % 7, time=gps)
    server.event_strain += signal.write_open(path.parent, "")
    samples = signal.samples(0.4)
    label = signal.label(samples, 0.4, [simulated.O3_CHANNEL] * 2, EUCLIDEAN_PRIORS)
    table = pd.DataFrame(label["posterior_samples"])
    derived = {f"derived_{n}": table.mass_1 * n for n in range(COLUMNS - table.shape[1])}
    table = pd.concat([table, pd.DataFrame(derived)], axis=1).to_records(index=False)
    with h5py.File(write_summary(path, {LABEL: label}), "r+") as file:
        del file[LABEL]["posterior_samples"]
        file[LABEL]["posterior_samples"] = table[np.arange(ROWS) % len(table)]
        for other in ("C01:Mixed", "C01:SEOBNRv4PHM"):
            dtype = [(n, float) for n in table.dtype.names if "snr" not in n]
            file.create_dataset(f"{other}/posterior_samples", (ROWS,), dtype)[-1:] = 0
    return path


def each_once(one):
    known = {}

    def remembered(evaluator, sample):
        calls["samples"] += 1
        if (key := sample.tobytes()) not in known:
            known[key] = one(evaluator, sample)
        return known[key]

    return remembered


def main(folder, count):
    times = [RUNS["O3a"][0] + 86400.4 * (seed + 1) for seed in range(count)]
    listed = [simulated.listed(name_at(t), 1, "GWTC-2.1-confident", 0.1, t) for t in times]
    seeds = {f"{each['name']}_cosmo.h5": seed for seed, each in enumerate(listed)}
    injections = write(folder / "o1+o2+o3_bbhpop.hdf5", "GWTC-3", draw(INJECTIONS))
    records = {
        6513631: dict.fromkeys(seeds, Path(__file__)),
        7890398: {injections.name: injections},
    }

    def obtain(_, item):
        if item.name not in seeds:
            return injections
        return write_event(folder / "event.h5", seeds[item.name], times[seeds[item.name]], server)

    def memory_fit(catalog, outdir, write_fit=catalog_run.write_fit, **_):
        return write_fit(catalog, outdir)

    patches = [
        (store.Store, "obtain", timed("downloads", obtain)),
        (supplies, "fetch_segment", timed("downloads", supplies.fetch_segment)),
        (Evaluator, "_one", each_once(timed("waveforms", Evaluator._one))),
        (events, "_too_light", timed("mass cut", events._too_light)),
        (events, "process_file", timed("reweighter", events.process_file)),
        (catalog_run, "load_inputs", timed("loading", catalog_run.load_inputs)),
        (catalog_run, "write_fit", timed("fit and forecast", memory_fit)),
        (catalog_run, "add_forecast", timed("fit and forecast", catalog_run.add_forecast)),
    ]
    for owner, name, replacement in patches:
        mock.patch.object(owner, name, replacement).start()
    with Services(listed, records) as server:
        os.environ.update(GWOSC_SERVER_URL=server.url, no_proxy="127.0.0.1")
        run = timed("all", catalog_run.run_catalog)
        run("GWTC-3", folder / "run", mirror=server.url, progress=False)

    seconds = {name: sum(each) for name, each in durations.items()}
    # An event's first sample fills caches, and would make the rest seem slower.
    waveforms = np.median(durations["waveforms"]) * calls["samples"]
    rest = {
        "Imports, with the simulation's": IMPORT_SECONDS,
        "The mass cut": seconds["mass cut"],
        "Rebuilding, proving and the slim copies": seconds["reweighter"] - seconds["waveforms"],
        "Loading the events and the injections": seconds["loading"],
        "The memory-only fit, the forecast and the report": seconds["fit and forecast"],
    }
    others = seconds["all"] + IMPORT_SECONDS - seconds["downloads"] - seconds["waveforms"]
    rest["All else"] = others - sum(rest.values())
    print(f"| Waveforms, {1e3 * waveforms / calls['samples']:.1f} ms each | {waveforms:.0f} s |")
    for name, value in rest.items():
        print(f"| {name} | {value:.1f} s |")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"All but the waveforms: {others / (others + waveforms):.1%}. Peak memory: {peak:.0f} MB."
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 152)
