"""bilby_memory_demo: the whole chain on a small simulated catalog, offline."""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path

from ..files.fit_files import REPORT, check_outdir
from .command import command, non_negative_int, positive_int, tidy_on_termination

_SNR = 250
_MOST_EVENTS = 1000


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bilby_memory_demo",
        description="Simulate a few very loud events, reweight them, fit their memory, and write "
        "a report with a forecast.",
    )
    add = parser.add_argument
    add("--outdir", type=Path, default=Path("memory_demo"), help="(default: %(default)s)")
    add("--events", type=positive_int, default=12, help="(default: %(default)s)")
    add("--samples", type=positive_int, default=200, help="per event (default: %(default)s)")
    add("--amplitude", type=float, default=1.0, help="injected; general relativity has 1 (default)")
    add("--seed", type=non_negative_int, default=0, help="(default: %(default)s)")
    return parser


@command
@tidy_on_termination()
def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args = parser.parse_args(argv)
    if not (math.isfinite(args.amplitude) and abs(args.amplitude) <= 50):
        parser.error("--amplitude must be between -50 and 50, well inside the fit's prior")
    if args.events > _MOST_EVENTS:
        parser.error(f"--events must be at most {_MOST_EVENTS}")
    check_outdir(args.outdir, forecast=True)
    folder = args.outdir / "events"
    folder.mkdir(parents=True, exist_ok=True)

    import numpy as np
    from tqdm import trange

    from ..core.logs import quiet_bilby
    from ..event.reweight import reweight_file
    from ..event.simulate import remove_saved_events, simulate_event
    from ..population.catalog import load_catalog
    from ..report.forecast_statements import forecast_text
    from ..report.outputs import add_forecast, write_fit
    from ..report.statements import fit_text, headline_text
    from .reweight_summary import print_summary

    remove_saved_events(folder)
    print(
        f"Simulating {args.events} events in Gaussian noise, with the (2, 0) ringdown and a memory "
        f"amplitude of {args.amplitude:g}.\n"
        f"Their network SNRs are near {_SNR}, far above any real event's."
    )
    rng, files, outcomes = np.random.default_rng(args.seed), [], []
    for number in trange(args.events, desc="simulate and reweight", unit="event", disable=None):
        with quiet_bilby():
            event = simulate_event(
                rng, number, amplitude=args.amplitude, snr=_SNR, samples=args.samples
            )
            files.append(event.save(folder, number + 1))
        outcomes += reweight_file(files[-1], progress=False)
    print_summary(outcomes)

    catalog = load_catalog(files, population=False)
    catalog.notes.append(f"These events are simulated, with an amplitude of {args.amplitude:g}.")
    summary = write_fit(catalog, args.outdir, seed=args.seed)
    print(f"\n{fit_text(summary)}\n\n{forecast_text(add_forecast(args.outdir))}\n")
    print(
        f"Simulated catalog: injected amplitude {args.amplitude:g}, "
        f"recovered {headline_text(summary, 'mu_memory')}.\nReport: {args.outdir / REPORT}"
    )
    return 0
