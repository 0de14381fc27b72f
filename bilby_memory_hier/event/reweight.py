"""Add the memory columns to one result file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..core.amplitude import COLUMNS
from ..core.columns import named_templates, templates_in
from ..core.errors import InputError
from ..core.logs import quiet_bilby
from ..files.atomic import remove_drafts
from ..files.progress import RowLog, work_folder
from ..files.results.add_columns import Addition, write_columns
from ..files.results.read import Analysis
from ..files.results.record import Record
from .batch.mixed import fill_mixed
from .batch.plan import Plan, has_columns, stored_columns
from .options import Options, PathLike


@dataclass(frozen=True)
class Outcome:
    """What became of one analysis. ``reason`` says why it was skipped or failed."""

    name: str
    status: Literal["done", "skipped", "failed"]
    reason: str = ""
    record: Record | None = None


def reweight_file(path: PathLike, npool: int = 1, **options: Any) -> list[Outcome]:
    """Do what ``bilby_memory_reweight`` does for one file. The keywords are those of ``Options``.

    If an analysis fails, the others are still written, and then InputError is raised.
    """
    outcomes = process_file(path, Options(npool=npool, **options))
    if failed := [each for each in outcomes if each.status == "failed"]:
        raise InputError("\n".join(f"{each.name}: {each.reason}" for each in failed))
    return outcomes


def process_file(path: PathLike, options: Options) -> list[Outcome]:
    """An outcome for each chosen analysis. InputError if the file as a whole is unusable."""
    plan = Plan(path, options)
    if not plan.pending:
        return _Run(plan, Path()).outcomes()
    plan.prepare_target()
    with work_folder(plan.target) as folder:
        remove_drafts(plan.target)
        run = _Run(Plan(path, options) if plan.is_stale else plan, folder)
        outcomes = run.outcomes()
        run.write()
    return outcomes


def process_share(path: PathLike, options: Options, label: str | None, share: slice) -> None:
    """Compute some rows of one analysis, for a later ``process_file`` to collect."""
    from .rebuild.likelihood import Rebuild

    plan = Plan(path, options)
    for analysis in plan.pending:
        if analysis.label == label:
            plan.prepare_target()
            with work_folder(plan.target, shared=True) as folder, quiet_bilby():
                rebuild = Rebuild(analysis, plan.rows(analysis), _options_for(analysis, plan))
                rebuild.evaluate(rebuild.log(folder, writer=f"from{share.start}"), share)


def _options_for(analysis: Analysis, plan: Plan) -> Options:
    """One record speaks for all of an analysis' templates, so those that it has are redone."""
    held = templates_in([*analysis.columns, *plan.written.get(analysis, analysis).columns])
    templates = {name: name for name in held} | named_templates(plan.options.template)
    return replace(plan.options, template=list(templates.values()))


class _Run:
    """One pass over a file's analyses. The file is written once, at the end."""

    def __init__(self, plan: Plan, folder: Path):
        self._plan, self._folder = plan, folder
        self._additions: dict[Analysis, Addition] = {}
        self._errors: dict[Analysis, InputError] = {}
        self._logs: list[RowLog] = []

    def outcomes(self) -> list[Outcome]:
        plan = self._plan
        outcomes = {}
        for analysis in sorted(plan.chosen, key=lambda each: each.is_mixed):
            try:
                outcomes[analysis] = self._outcome(analysis)
            except InputError as error:
                self._errors[analysis] = error
                reason = str(error).removeprefix(f"{analysis.name}: ")
                outcomes[analysis] = Outcome(analysis.name, "failed", reason)
        absent = [
            Outcome(f"{plan.path} [{x}]", "skipped", "no such label") for x in plan.unknown_labels
        ]
        return [outcomes[analysis] for analysis in plan.chosen] + absent

    def _outcome(self, analysis: Analysis) -> Outcome:
        plan = self._plan
        if analysis not in plan.pending:
            reason = "has the columns already; --overwrite replaces them"
            return Outcome(analysis.name, "skipped", reason, plan.written[analysis].record)
        if (addition := plan.existing(analysis)) is not None:
            self._additions[analysis] = addition
            return Outcome(analysis.name, "done", "copied with its columns", addition.record)
        has_some = set(COLUMNS) & set(analysis.columns) and not has_columns(analysis)
        if has_some and not plan.options.overwrite:
            raise InputError("it has some of the memory columns. Pass --overwrite to replace them.")
        rows = plan.rows(analysis)
        if analysis.is_mixed:
            parents = [each for each in plan.analyses if not each.is_mixed]
            addition = fill_mixed(analysis, rows, parents, self._columns_of)
        else:
            addition = self._compute(analysis, rows)
        self._additions[analysis] = addition
        return Outcome(analysis.name, "done", record=addition.record)

    def _compute(self, analysis: Analysis, rows: np.ndarray | None) -> Addition:
        # bilby and lal take seconds to import, which a finished or unreadable file is spared.
        from .rebuild.likelihood import Rebuild

        with quiet_bilby():
            rebuild = Rebuild(analysis, rows, _options_for(analysis, self._plan))
            log = rebuild.log(self._folder)
            addition = rebuild.finish(rebuild.evaluate(log))
        self._logs.append(log)
        return addition

    def _columns_of(self, parent: Analysis, rows: np.ndarray) -> Addition:
        """Some rows of a label that a Mixed one draws on, computed only if need be."""
        if parent in self._errors:
            raise self._errors[parent]
        known = self._additions.get(parent) or self._plan.existing(parent)
        if known is not None:
            held = np.arange(parent.size) if known.rows is None else known.rows
            if np.isin(rows, held).all():
                positions = np.searchsorted(held, rows)
                return Addition({k: v[positions] for k, v in known.columns.items()}, known.record)
        options = self._plan.options
        if has_columns(parent, options.templates) and not options.overwrite:
            return stored_columns(parent, rows, rows)
        return self._compute(parent, rows)

    def write(self) -> None:
        plan = self._plan
        if not self._additions:
            return
        if plan.is_stale:
            raise InputError(
                f"{plan.path} changed during the run, so it was left alone. Run again."
            )
        for analysis, copy in plan.written.items():
            if copy is not analysis and analysis not in self._additions:
                self._additions[analysis] = plan.carried_over(analysis)
        write_columns(plan.target, self._additions)
        for log in self._logs:
            log.discard()
