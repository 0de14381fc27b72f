"""Add the memory columns to one result file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..core.weights import weight_columns
from ..files.atomic import remove_drafts
from ..files.progress import discard_rows, work_folder
from ..files.results.add_columns import Addition, write_columns
from ..files.results.read import Analysis
from ..files.results.record import Record
from .batch.analyses import Analyses
from .batch.best_label import best_addition, first_that_works
from .batch.plan import Plan
from .compute.summary import summarize
from .options import Options, PathLike

if TYPE_CHECKING:
    from ..waveform.templates import Shape, Template


@dataclass(frozen=True)
class Outcome:
    """What became of one analysis: a bilby result, or one label of a PESummary file.

    Attributes
    ----------
    name : str
        The file, and the label if it has labels.
    status : str
        ``"done"``, ``"skipped"`` or ``"failed"``. `reweight_file` raises an error for a failure.
    reason : str
        Why it was skipped or failed.
    record : dict or None
        The record that is stored with its columns. ``record["summary"]`` has the event's numbers.
    label : str or None
        The PESummary label.
    unused : list of str or None
        The options that it had no use for. None if its likelihood did not have to be rebuilt.
    """

    name: str
    status: Literal["done", "skipped", "failed"]
    reason: str = ""
    record: Record | None = None
    label: str | None = None
    unused: Sequence[str] | None = None


def reweight_file(
    path: PathLike,
    npool: int = 1,
    *,
    output: PathLike | None = None,
    labels: str | Sequence[str] = (),
    best_label: bool = False,
    slim: bool = False,
    template: "str | Template | Shape | Sequence[str | Template | Shape]" = (),
    max_samples: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: bool = True,
    strain: Mapping[str, PathLike | Sequence[PathLike]] | None = None,
    psd: Mapping[str, PathLike] | None = None,
    channel: Mapping[str, str] | None = None,
    calibration: Mapping[str, PathLike] | None = None,
    data_dump: PathLike | None = None,
    roll_off: float | None = None,
    minimum_frequency: float | Mapping[str, float] | None = None,
    maximum_frequency: float | Mapping[str, float] | None = None,
    waveform_arguments: Mapping[str, Any] | None = None,
    allow_unproven: bool = False,
) -> list[Outcome]:
    """Add the memory columns to one result file, as ``bilby_memory_reweight`` does.

    The run's likelihood is rebuilt from the file, and checked against the SNRs that the run stored.
    Each sample then gets the columns of `add_memory`. The file is replaced in one step, so an error
    or an interrupt leaves it as it was, and the next call resumes from the finished samples.

    Parameters
    ----------
    path : str or Path
        A bilby result, in HDF5 or JSON, or a PESummary file.
    npool : int
        The number of processes. The results do not depend on it.
    output : str or Path, optional
        Write a copy here, and leave the original alone.
    labels : str or list of str, optional
        Reweight only these PESummary labels. By default, all of them.
    best_label : bool
        Reweight only the first label, in the paper's order, whose likelihood can be proven.
    slim : bool
        Keep only the reweighted labels, without their sky maps and prior samples. Needs ``output``.
    template : str, Template, callable, or a list of them
        Templates to write beside ``paper`` and ``completed``.
    max_samples : int, optional
        Keep this many samples, drawn at random, with their weights. Needs ``output``.
    seed : int
        The seed of that draw.
    overwrite : bool
        Compute the columns again although the file has them, or replace an unrelated ``output``.
    progress : bool
        Show a progress bar.
    strain, psd, channel, calibration, data_dump : optional
        Where the data are, if the result cannot find them. As for `rebuild_likelihood`.
    roll_off, minimum_frequency, maximum_frequency, waveform_arguments : optional
        Settings that the result does not record. As for `rebuild_likelihood`.
    allow_unproven : bool
        Go on even if the likelihood does not reproduce the SNRs that the run stored.

    Returns
    -------
    list of Outcome
        One for each analysis.

    Raises
    ------
    InputError
        If the file cannot be used, or if one of its labels fails. The others are still written.
    """
    outcomes = process_file(path, Options.from_arguments(locals()))
    if failed := [each for each in outcomes if each.status == "failed"]:
        raise InputError("\n".join(f"{each.name}: {each.reason}" for each in failed))
    return outcomes


def process_file(path: PathLike, options: Options) -> list[Outcome]:
    """Reweight the chosen analyses, and return an outcome for each, failures included.

    Raises InputError only if the file as a whole cannot be used.
    """
    plan = Plan(path, options)
    if not plan.pending:
        return _outcomes(Analyses(plan, Path()))
    plan.prepare_target()
    with work_folder(plan.target) as folder:
        remove_drafts(plan.target)
        work = Analyses(Plan(path, options) if plan.is_stale else plan, folder)
        outcomes = _outcomes(work)
        _write(work)
    return outcomes


def process_share(path: PathLike, options: Options, label: str | None, share: slice) -> None:
    """Compute one cluster job's rows of an analysis, for a later ``process_file`` to collect.

    With ``best_label``, the analysis is the first whose likelihood is proven on a few samples.
    """
    plan = Plan(path, options)
    if not (pending := [a for a in plan.pending if options.best_label or a.label == label]):
        return
    plan.prepare_target()
    with work_folder(plan.target, shared=True) as folder, quiet_bilby():
        work = Analyses(plan, folder)

        def compute(analysis: Analysis) -> None:
            rows = plan.rows(analysis)
            if not plan.is_complete(plan.stored(analysis, rows)):
                work.rebuild(analysis, rows).evaluate(folder, f"from{share.start}", share)

        if options.best_label:
            first_that_works(work, compute, lambda _: True)
        else:
            compute(pending[0])


def _outcomes(work: Analyses) -> list[Outcome]:
    plan = work.plan
    if plan.options.best_label:
        return [_best_outcome(work)]
    outcomes = {}
    for analysis in sorted(plan.chosen, key=lambda each: each.is_mixed):
        try:
            if analysis in plan.pending:
                addition = work.addition(analysis, plan.rows(analysis))
                outcomes[analysis] = _done(work, analysis, addition)
            else:
                outcomes[analysis] = _skipped(plan, analysis)
        except InputError as error:
            work.errors[analysis] = error
            outcomes[analysis] = _failed(analysis.name, error)
    absent = [
        Outcome(f"{plan.path} [{x}]", "skipped", "no such label") for x in plan.unknown_labels
    ]
    return [outcomes[analysis] for analysis in plan.chosen] + absent


def _best_outcome(work: Analyses) -> Outcome:
    plan = work.plan
    try:
        return _skipped(plan, plan.settled) if plan.settled else _done(work, *best_addition(work))
    except InputError as error:
        return _failed(plan.chosen[0].name if len(plan.chosen) == 1 else str(plan.path), error)


def _done(work: Analyses, analysis: Analysis, addition: Addition) -> Outcome:
    plan, record = work.plan, addition.record
    assert record is not None
    if analysis.original_name or not plan.in_place:
        name = analysis.original_name or plan.path.name
        record["copied_from"] = {"name": name, "labels": analysis.file_labels}
    work.additions[analysis] = addition
    unused = work.unused.get(analysis)
    is_copied = unused is None and not analysis.is_mixed
    reason = "its columns were kept; --overwrite computes them again" if is_copied else ""
    return Outcome(analysis.name, "done", reason, record, analysis.label, unused)


def _skipped(plan: Plan, analysis: Analysis) -> Outcome:
    rows = plan.rows(analysis)
    stored = plan.stored(analysis, rows)
    assert stored is not None and stored.record is not None
    record, summary = stored.record, stored.record["summary"]
    size = analysis.size if rows is None else len(rows)
    if summary["samples"] != size or summary["weighted"] or weight_columns(analysis.columns):
        # Rows or weights may have changed since the record was written.
        record = {**record, "summary": summarize(stored.columns, record, analysis, rows)}
    reason = "has the columns already; --overwrite replaces them"
    return Outcome(analysis.name, "skipped", reason, record, analysis.label)


def _failed(name: str, error: InputError) -> Outcome:
    return Outcome(name, "failed", str(error).removeprefix(f"{name}: "))


def _write(work: Analyses) -> None:
    plan, additions = work.plan, dict(work.additions)
    if not additions:
        return
    if plan.is_stale:
        raise InputError(f"{plan.path} changed during the run, so it was left alone. Run again.")
    if not (plan.in_place or (plan.options.slim and plan.options.best_label)):
        for analysis in plan.written:
            if analysis not in additions:
                additions[analysis] = plan.carried_over(analysis)
    write_columns(plan.target, additions, plan.options.slim)
    for analysis in plan.chosen if plan.options.best_label else set(work.unused) - set(work.errors):
        discard_rows(work.folder, analysis.label)
