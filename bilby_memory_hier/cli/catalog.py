"""bilby_memory_catalog: from a public catalog's name to its report."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, PassingTrouble
from ..files.fit_files import REPORT
from ..population.joint.settings import JointSettings
from ..population.sampling_priors.choices import PRIOR_CHOICES
from ..release.request import MAX_SAMPLES, SAMPLES_PER_JOB
from .command import command, key_values, positive_int, tidy_on_termination
from .fit import FAILED_FIT
from .joint_options import SAMPLER_OPTIONS, add_sampler_arguments

if TYPE_CHECKING:
    from ..release.cost import Estimate


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bilby_memory_catalog",
        description="Download a public catalog, reweight the events that pass the paper's cuts, "
        "fit them, and write report.html with a forecast. The same command resumes a stopped run.",
        epilog=f"The exit status is 1 if an event failed, and {FAILED_FIT} if the joint fit was "
        "written but cannot be trusted. The variable GWOSC_SERVER_URL names a mirror of GWOSC.",
    )
    many: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add = parser.add_argument
    add("release", metavar="RELEASE", help="GWTC-3, GWTC-4.0, GWTC-4.1 or GWTC-5.0; cumulative")
    add("--outdir", default="memory_catalog", metavar="DIR", help="(default: %(default)s)")
    add("--dry-run", action="store_true", help="print the events, gigabytes and core-hours only")

    add = parser.add_argument_group("events").add_argument
    add("--events", **many, metavar="NAME", help="only these; the result is not the catalog's")
    add("--ignore", **many, metavar="NAME", help="go on without these, such as failed ones")
    add("--max-samples", type=positive_int, metavar="N", help=f"of each (default: {MAX_SAMPLES})")

    add = parser.add_argument_group("downloads").add_argument
    add("--local", **many, metavar="DIR", help="use the files in these folders where they lie")
    add("--drop-downloads", action="store_true", help="delete an event's downloads once it is done")
    add("--mirror", metavar="URL", help="a mirror of Zenodo")
    add("--records", metavar="FILE", help="changes to the table of Zenodo's records, in TOML")

    add = parser.add_argument_group("running").add_argument
    add("--npool", type=positive_int, metavar="N", help="processes (default: 1)")
    add("--no-progress", action="store_true", help="show no progress bars")
    add(
        "--condor",
        nargs="?",
        const=True,
        metavar="DIR",
        help="download, write an HTCondor DAG for the rest, and stop (default: dag, in --outdir)",
    )
    add("--samples-per-job", type=positive_int, metavar="N", help=f"(default: {SAMPLES_PER_JOB})")
    add("--condor-option", action="append", default=[], metavar="KEY=VALUE", help="a submit line")

    add = parser.add_argument_group("fits").add_argument
    add("--memory-only", action="store_true", help="skip the injections and the joint fit")
    for part, choices in PRIOR_CHOICES.items():
        add(f"--{part}-prior", choices=list(choices), help="for files that do not record theirs")
    add_sampler_arguments(parser.add_argument_group("the joint fit's sampler"), without=["npool"])
    return parser


@command
@tidy_on_termination()
def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    if not args.condor and (args.samples_per_job or args.condor_option):
        raise InputError("--samples-per-job and --condor-option are for --condor. Give that too.")
    options = {name: value for name, value in vars(args).items() if value is not None}
    options["progress"] = not options.pop("no_progress")
    options["condor_options"] = key_values(options.pop("condor_option"), "--condor-option")
    given = {name: options.pop(name, None) for name in SAMPLER_OPTIONS if name != "npool"}
    options["joint_options"] = {
        name: value for name, value in given.items() if value != getattr(JointSettings, name)
    }
    return run_and_print(options)


def run_and_print(options: dict[str, Any]) -> int:
    """Call ``run_catalog``, and return the exit status."""
    from ..report.catalog_run import run_catalog
    from ..report.forecast_statements import forecast_text
    from ..report.statements import fit_text

    run = run_catalog(**options)
    if run.dag:
        print(f"Everything is downloaded. Submit the jobs: condor_submit_dag {run.dag}")
        return 0
    if run.summary is None or run.forecast is None:
        return _print_estimate(run.estimate)
    print(f"{fit_text(run.summary)}\n\n{forecast_text(run.forecast)}")
    print(f"Report: {Path(options['outdir'], REPORT)}")
    problems = run.summary["joint"]["problems"] if run.summary["joint"] else []
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return FAILED_FIT if problems else 0


def _print_estimate(estimate: "Estimate") -> int:
    from ..core.digits import rounded

    for name, reason in estimate.left_out.items():
        print(f"Left out {name}: {reason}")
    print(f"\n{'event':<17}{'rate / yr':>10}{'MB':>9}{'core-hours':>12}  status")
    for each in estimate.events:
        numbers = f"{each.rate:>10.2g}{each.download_bytes / 1e6:>9.1f}{each.core_hours:>12.2g}"
        print(f"{each.name:<17}{numbers}  {each.status}")
    print(
        f"\n{estimate.release}: {len(estimate.events)} events, {rounded(estimate.gigabytes, 3)} GB "
        f"to download, and about {rounded(estimate.core_hours, 2)} core-hours.\n"
        f"Open strain adds about {rounded(estimate.strain_gigabytes, 1)} GB, of which only the "
        "segments are kept. Each glitch-subtracted\nframe adds over 1 GB. Only an event's file "
        "tells if it needs one, or if it is just under the mass cut."
    )
    for problem in estimate.problems:
        print(f"warning: {problem}", file=sys.stderr)
    return int(any(isinstance(problem, PassingTrouble) for problem in estimate.problems))


if __name__ == "__main__":
    sys.exit(main())
