"""Each analysis' columns: kept from an earlier run, computed, or pooled from other labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.amplitude import COLUMNS, MAX_FAILED_FRACTION
from ...core.columns import named_templates, template_columns, templates_in
from ...core.errors import InputError
from ...core.logs import quiet_bilby
from ...files.results.add_columns import Addition
from ...files.results.analysis import Analysis
from ...files.results.rift import refuse_rift
from ...files.results.weights import read_log_weights
from ..compute.record import make_record
from .mixed import fill_mixed
from .plan import Plan, has_columns

if TYPE_CHECKING:
    from ..rebuild.likelihood import Rebuild

# How far columns from an earlier release may be from today's, in mu / sigma and in sigma's
# fraction: for the median sample, and for all but 1%.
_TYPICAL_CHANGE, _LARGEST_CHANGE = (0.1, 0.01), (0.5, 0.1)


class Analyses:
    """Gets the columns of one file's analyses. ``folder`` holds the rows finished so far."""

    def __init__(self, plan: Plan, folder: Path):
        self.plan, self.folder = plan, folder
        self.additions: dict[Analysis, Addition] = {}
        self.errors: dict[Analysis, InputError] = {}
        # For each likelihood that was rebuilt, the options that it had no use for.
        self.unused: dict[Analysis, list[str]] = {}

    def rebuild(self, analysis: Analysis, rows: np.ndarray | None) -> "Rebuild":
        """Rebuild an analysis' likelihood, for the templates that are to be computed."""
        # bilby and lal take seconds to import, which a finished or unreadable file is spared.
        from ..rebuild.likelihood import Rebuild

        plan = self.plan
        templates = named_templates(plan.options.template)
        if plan.options.overwrite:
            # One record speaks for all of an analysis' templates, so each is made again.
            held = [*analysis.columns, *plan.written.get(analysis, analysis).columns]
            templates = {name: name for name in templates_in(held)} | templates
        with quiet_bilby():
            rebuild = Rebuild(analysis, rows, replace(plan.options, template=[*templates.values()]))
        self.unused[analysis] = rebuild.unused_options
        return rebuild

    def addition(self, analysis: Analysis, rows: np.ndarray | None) -> Addition:
        """Every template's columns for these rows. Columns that the file has are kept unchanged."""
        refuse_rift(analysis)
        plan = self.plan
        # Weights that the summary cannot use should not wait for the end of the run to say so.
        read_log_weights(analysis)
        stored = plan.stored(analysis, rows)
        if stored is not None and stored.record is not None and plan.is_complete(stored):
            columns, method = stored.columns, stored.record
            return Addition(columns, make_record(method, columns, analysis, rows), rows)
        has_some = set(COLUMNS) & set(analysis.columns) and not has_columns(analysis)
        if has_some and not plan.options.overwrite:
            raise InputError("it has some of the memory columns. Pass --overwrite to replace them.")
        if analysis.is_mixed:
            parents = [each for each in plan.analyses if not each.is_mixed]
            columns, made = fill_mixed(analysis, rows, parents, self._parent_rows)
        else:
            rebuild = self.rebuild(analysis, rows)
            with quiet_bilby():
                columns, made = rebuild.finish(rebuild.evaluate(self.folder))
        if stored is not None:
            columns = _with_earlier(columns, stored.columns, keep_others=stored.record is not None)
        if stored is not None and stored.record is not None:
            # A template that was kept, and not made again, keeps its slides too.
            made["slides"] = stored.record.get("slides", {}) | made["slides"]
        record = make_record(made, columns, analysis, rows)
        if stored is not None and stored.record is not None and "passed_over" in stored.record:
            record["passed_over"] = stored.record["passed_over"]
        return Addition(columns, record, rows)

    def _parent_rows(self, parent: Analysis, rows: np.ndarray) -> Addition:
        """The columns of some rows of a label that Mixed draws on, computed only if unknown."""
        if parent in self.errors:
            raise self.errors[parent]
        known = self.additions.get(parent)
        return (known and known.part(rows)) or self.addition(parent, rows)


def _with_earlier(
    columns: dict[str, np.ndarray], earlier: Mapping[str, np.ndarray], keep_others: bool
) -> dict[str, np.ndarray]:
    """Add the new columns to those of an earlier run, which stay as they are.

    Raises InputError if the two runs disagree on a template that both have.
    """
    for template in templates_in(earlier):
        mean, std, _ = template_columns(template)
        if mean not in columns and not keep_others:
            raise InputError(
                f"nothing records how its template {template} was made. Name it with --template "
                "or, if it is your own, as template= in Python."
            )
        if mean in columns and not _agree(columns, earlier, mean, std):
            raise InputError(
                "the memory columns that it has are not those of this likelihood and these rows. "
                "Pass --overwrite to replace them."
            )
    merged = dict(columns)
    for template in templates_in(columns):
        names = template_columns(template)
        if all(
            np.array_equal(columns[a], columns[b], True)
            for a, b in zip(names, COLUMNS, strict=True)
        ):
            # A template that equals the paper's stays equal to it.
            merged.update(zip(names, (earlier[name] for name in COLUMNS), strict=True))
    return merged | dict(earlier)


def _agree(
    ours: Mapping[str, np.ndarray], theirs: Mapping[str, np.ndarray], mean: str, std: str
) -> bool:
    """Whether two runs' columns ``mean`` and ``std`` are the same, but for small changes."""
    if std not in theirs:
        return False
    with np.errstate(all="ignore"):
        ratios = [each[mean] / each[std] for each in (ours, theirs)]
        snrs = [1 / each[std] for each in (ours, theirs)]
        # A face-on sample has next to no memory, and its errors count for as little.
        scale = np.maximum(snrs[0], np.nanmedian(snrs[0]))
        changes = np.abs([(ratios[0] - ratios[1]) * snrs[0] / scale, (snrs[0] - snrs[1]) / scale]).T
    changes = np.nan_to_num(changes[~np.isnan(snrs[0])], nan=np.inf)
    missed = (changes > _LARGEST_CHANGE).any(axis=1).mean()
    return bool(
        (np.median(changes, axis=0) <= _TYPICAL_CHANGE).all() and missed <= 2 * MAX_FAILED_FRACTION
    )
