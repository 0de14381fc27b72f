"""Add the memory amplitude's likelihood to each sample of bilby or PESummary results."""

import argparse
import dataclasses
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..event.options import DATA_OPTIONS, Options
from ..files.folders import RESULT_SUFFIXES, expand_files
from .command import command, key_values, non_negative_int, positive_int

_LIST_OPTIONS = (
    *("label", "template", "strain", "channel", "psd", "calibration"),
    *("minimum_frequency", "maximum_frequency"),
)
_SAMPLES_PER_JOB = 2000
_FIGURE_SUFFIXES = (".pdf", ".png", ".svg")
_DETECTOR_VALUE = re.compile(r"([A-Za-z]+\d?)[=:](.+)", re.DOTALL)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bilby_memory_reweight", description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help="result files, or folders of them")
    many: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}

    add = parser.add_argument_group("what to write (by default, in place)").add_argument
    add("--output", metavar="FILE", help="write a copy of the one file given")
    add("--outdir", metavar="DIR", help="write a copy of each file into this folder")
    add("--label", **many, help="only these PESummary labels")
    add("--best-label", action="store_true", help="only the first label that can be proven")
    add("--slim", action="store_true", help="keep only the reweighted labels, in a copy")
    add("--template", **many, metavar="NAME", help="templates besides paper and completed")
    add("--max-samples", type=positive_int, metavar="N", help="keep N random samples, in a copy")
    add("--seed", type=non_negative_int, default=0, help="seed for --max-samples (default 0)")
    add("--figure", type=Path, metavar="FILE", help="draw the memory with the whitened data")
    add("--overwrite", action="store_true", help="replace memory columns that are there already")
    add("--allow-unproven", action="store_true", help="go on without a proof of the rebuild")

    add = parser.add_argument_group("the data, where the result cannot find them").add_argument
    add("--strain", **many, metavar="IFO=PATH", help="GWOSC or GWF files, or their folder")
    add("--channel", **many, metavar="IFO=NAME", help="the channel to read from GWF files")
    add("--psd", **many, metavar="IFO=PATH", help="text files of frequency and PSD")
    add("--calibration", **many, metavar="IFO=PATH", help="response curves for recalib_index")
    add("--data-dump", metavar="FILE", help="bilby_pipe's data dump, or pickled interferometers")

    add = parser.add_argument_group("settings that the result does not record").add_argument
    add("--roll-off", type=float, metavar="SECONDS", help="the Tukey window's roll-off")
    add("--minimum-frequency", **many, metavar="[IFO=]HZ", help="the band's lower edge")
    add("--maximum-frequency", **many, metavar="[IFO=]HZ", help="the band's upper edge")
    add("--waveform-argument", action="append", default=[], metavar="KEY=VALUE", help="repeatable")

    add = parser.add_argument_group("running").add_argument
    add("--npool", type=positive_int, default=1, metavar="N", help="processes (default 1)")
    add("--no-progress", action="store_true", help="show no progress bar")
    add("--condor", type=Path, metavar="DIR", help="write an HTCondor DAG there, and stop")
    add("--samples-per-job", type=positive_int, metavar="N", help=f"default {_SAMPLES_PER_JOB}")
    add("--condor-option", action="append", default=[], metavar="KEY=VALUE", help="a submit line")
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args = parser.parse_intermixed_args(argv)
    options = _options(args)
    if not args.files:
        parser.error("give at least one result file or folder")
    if not args.condor and (args.samples_per_job or args.condor_option):
        raise InputError("--samples-per-job and --condor-option are for --condor. Give that too.")

    from ..event.batch.condor import write_dag
    from ..event.batch.plan import Plan
    from ..event.reweight import Outcome, process_file
    from ..files.results.read import NotAResult
    from .reweight_summary import print_summary

    outcomes, paths, plans, other_files = [], [], [], 0
    for given in args.files:
        try:
            paths += expand_files(given, RESULT_SUFFIXES)
        except (InputError, OSError) as error:
            outcomes.append(Outcome(given, "failed", str(error)))
    outputs = _outputs(args, paths)
    if args.figure:
        _check_figure(args, len(outputs))
    for path, output in outputs.items():
        its_options = dataclasses.replace(options, output=output, several_files=len(outputs) > 1)
        try:
            if args.condor and (plan := Plan(path, its_options)).pending:
                plan.prepare_target()
                plans.append(plan)
            else:
                outcomes += process_file(path, its_options)
        except (InputError, OSError) as error:
            if isinstance(error, NotAResult) and path not in map(Path, args.files):
                outcomes.append(Outcome(str(path), "skipped", "not a result file"))
                other_files += 1
            else:
                outcomes.append(Outcome(str(path), "failed", str(error)))
    if plans:
        lines = key_values(args.condor_option, "--condor-option")
        dag, count = write_dag(plans, args.condor, args.samples_per_job or _SAMPLES_PER_JOB, lines)
        files = "1 file" if len(plans) == 1 else f"{len(plans)} files"
        print(f"Wrote {count} jobs for {files}. Submit them: condor_submit_dag {dag}")
    elif other_files == len(outcomes):
        raise InputError(f"there is no bilby result or PESummary file in {', '.join(args.files)}.")
    status = print_summary(outcomes) if outcomes else 0
    unused = [set(each.unused) for each in outcomes if each.unused is not None]
    # A file that was skipped or failed may be the one that an option was meant for.
    if unused and len(unused) >= len(outputs) - other_files and (idle := set.intersection(*unused)):
        raise InputError(f"no file had any use for {', '.join(sorted(idle))}. Check its spelling.")
    # A Mixed label has no settings, and no likelihood to draw.
    drawable = [each for each in outcomes if each.record and "settings" in each.record]
    if args.figure and (drawable or not status):
        label = drawable[0].label if drawable and (args.label or args.best_label) else None
        _write_figure(args.figure, next(iter(outputs)), label, options)
    return status


def _check_figure(args: argparse.Namespace, files: int) -> None:
    from ..files.atomic import check_writable

    if files > 1 or args.condor:
        raise InputError("--figure takes one result file, and no --condor.")
    if args.figure.suffix.lower() not in _FIGURE_SUFFIXES:
        raise InputError(f"--figure {args.figure} must end in {', '.join(_FIGURE_SUFFIXES)}.")
    args.figure.parent.mkdir(parents=True, exist_ok=True)
    check_writable(args.figure)


def _write_figure(target: Path, path: Path, label: str | None, options: Options) -> None:
    from ..files.atomic import replacing
    from ..report.memory_figure import plot_memory
    from ..report.style import style

    given = {name: getattr(options, name) for name in DATA_OPTIONS}
    figure = plot_memory(path, label=label, **given)
    with style(), replacing(target) as draft:
        figure.savefig(draft, format=target.suffix[1:].lower())
    print(f"Figure: {target}")


def _options(args: argparse.Namespace) -> Options:
    # A list option swallows any file names that follow it.
    for name in _LIST_OPTIONS:
        values = getattr(args, name)
        strays = [value for value in values[1:] if _is_result_path(value)]
        args.files += strays
        setattr(args, name, [value for value in values if value not in strays])
    return Options(
        labels=args.label,
        best_label=args.best_label,
        slim=args.slim,
        template=args.template,
        strain=_by_detector(args.strain, "--strain"),
        psd=_one_each(args.psd, "--psd"),
        channel=_one_each(args.channel, "--channel"),
        calibration=_one_each(args.calibration, "--calibration"),
        data_dump=args.data_dump,
        roll_off=args.roll_off,
        minimum_frequency=_frequencies(args.minimum_frequency, "--minimum-frequency"),
        maximum_frequency=_frequencies(args.maximum_frequency, "--maximum-frequency"),
        waveform_arguments=key_values(args.waveform_argument, "--waveform-argument"),
        npool=args.npool,
        max_samples=args.max_samples,
        seed=args.seed,
        overwrite=args.overwrite,
        allow_unproven=args.allow_unproven,
        progress=not args.no_progress,
    )


def _is_result_path(text: str) -> bool:
    is_pair = _DETECTOR_VALUE.fullmatch(text)
    return not is_pair and (text.endswith(RESULT_SUFFIXES) or Path(text).is_dir())


def _by_detector(values: list[str], option: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for value in values:
        if not (match := _DETECTOR_VALUE.fullmatch(value)):
            raise InputError(f"{option} takes a detector and a value, as H1=..., not {value!r}.")
        found.setdefault(match[1].upper(), []).append(match[2])
    return found


def _one_each(values: list[str], option: str) -> dict[str, str]:
    found = _by_detector(values, option)
    if repeated := [name for name in found if len(found[name]) > 1]:
        raise InputError(f"{option} gives {repeated[0]} more than once.")
    return {name: found[name][0] for name in found}


def _frequencies(values: list[str], option: str) -> float | dict[str, float] | None:
    def hertz(text: str) -> float:
        if not re.fullmatch(r"\d+(\.\d*)?([eE]\+?\d+)?", text):
            raise InputError(f"{option} takes a frequency in Hz, not {text!r}.")
        return float(text)

    if len(values) == 1 and not _DETECTOR_VALUE.fullmatch(values[0]):
        return hertz(values[0])
    return {name: hertz(text) for name, text in _one_each(values, option).items()} or None


def _outputs(args: argparse.Namespace, paths: list[Path]) -> dict[Path, Path | None]:
    """Each file once, with the copy to write."""
    found: dict[str, Path] = {}
    for path in paths:
        found.setdefault(os.path.realpath(path), path)
    paths = list(found.values())
    if args.output and (args.outdir or len(paths) > 1):
        raise InputError("--output takes one file and no --outdir. For several files use --outdir.")
    outputs = [Path(args.outdir, path.name) if args.outdir else args.output for path in paths]
    if args.outdir and len(set(outputs)) < len(outputs):
        twice = next(output for output in outputs if outputs.count(output) > 1)
        raise InputError(f"two files would both be written to {twice}. Rename one.")
    return dict(zip(paths, outputs, strict=True))


if __name__ == "__main__":
    sys.exit(main())
