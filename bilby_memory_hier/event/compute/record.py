"""The record of how an analysis' columns were made."""

import functools
import json
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from ... import __version__
from ...core.amplitude import COLUMNS
from ...files.results.analysis import FORMAT_VERSION, Analysis
from ...files.results.fingerprint import FILE_BYTES, fingerprint, tied_columns
from ...files.results.record import Method, Record
from .summary import summarize

_PACKAGES = ("bilby", "bilby_pipe", "gwpy", "lalsuite", "numpy", "pyseobnr", "scipy")


@functools.cache
def package_versions() -> dict[str, str]:
    versions = {"bilby_memory_hier": __version__}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def make_record(
    method: Method,
    columns: Mapping[str, np.ndarray],
    analysis: Analysis,
    rows: np.ndarray | None = None,
) -> Record:
    """Build the record, in plain JSON values, of these columns for these rows of the analysis."""
    names = [name for name in tied_columns(analysis.columns) if not name.endswith(COLUMNS)]
    # Before the tied columns are read, so that a large table is not held during the summary.
    summary = summarize(columns, method, analysis, rows)
    table = analysis.posterior(rows).numbers(names) | dict(columns)
    record: Record = {
        "format_version": FORMAT_VERSION,
        "packages": package_versions(),
        # Columns that are kept bring their whole record, with the packages that made them.
        **method,
        "summary": summary,
        "rows": fingerprint(table, FILE_BYTES // max(len(analysis.siblings), 1)),
    }
    return json.loads(json.dumps(record, default=_plain))


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
