"""Write a result file again with columns added, and nothing else changed."""

import errno
import gzip
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from ...core.errors import InputError
from ..atomic import replacing
from ..stored import open_for_reading, open_hdf5
from .analysis import RECORD_KEY, Analysis
from .bilby_result import POSTERIOR, JsonResult
from .json_index import is_gzip, open_json, read_span
from .pesummary import TABLE, SummaryLabel
from .record import Record

_COPY_BYTES = 1 << 22
# The bulky parts of a label that neither a fit nor another reweighting reads.
_BULKY, _BULKY_PRIORS = {"skymap", "priors"}, {"samples", "calibration"}


@dataclass(frozen=True)
class Addition:
    """New columns for one analysis. With ``rows``, only those samples are kept."""

    columns: dict[str, np.ndarray]
    record: Record | None
    rows: np.ndarray | None = None

    def part(self, rows: np.ndarray | None) -> "Addition | None":
        """Select these sorted rows of the analysis. None if some of them have no columns here."""
        if rows is None:
            return self if self.rows is None else None
        if self.rows is not None and not np.isin(rows, self.rows).all():
            return None
        positions = rows if self.rows is None else np.searchsorted(self.rows, rows)
        return Addition({k: v[positions] for k, v in self.columns.items()}, self.record, rows)


def write_columns(target: Path, additions: Mapping[Analysis, Addition], slim: bool = False) -> None:
    """Write the analyses' file, with the additions, to ``target``, replacing it in one step.

    A ``slim`` PESummary file has only the labels with additions.
    """
    first, addition = next(iter(additions.items()))
    try:
        with replacing(target) as draft:
            if isinstance(first, JsonResult):
                _write_json(first, draft, addition)
                return
            # A fresh file, since HDF5 would keep the dead space of all that is replaced.
            with open_for_reading(first.path) as old, h5py.File(draft, "w", locking=False) as new:
                if isinstance(first, SummaryLabel):
                    _write_summary(old, new, additions, slim)
                else:
                    _write_result(old, new, addition)
    except (OSError, RuntimeError) as error:
        # HDF5 reports a failed flush as a RuntimeError.
        is_full = getattr(error, "errno", None) in (None, errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Make room for a second copy and run again" if is_full else "Run again once it can"
        raise InputError(
            f"{target} could not be written, and is as it was ({error}). {advice}: the finished "
            "samples are kept."
        ) from error


def _write_result(old: h5py.Group, new: h5py.Group, addition: Addition) -> None:
    _copy_group(old, new, {"posterior", "meta_data"})
    thinned = set() if addition.rows is None else set(old["posterior"]) - set(addition.columns)
    posterior = _copy_member(old, new, "posterior", {*thinned, *addition.columns})
    for name in thinned:
        column = old["posterior"][name]
        posterior.create_dataset(name, data=column[()][addition.rows], dtype=column.dtype)
    posterior.update(addition.columns)
    meta_data = _copy_member(old, new, "meta_data", {RECORD_KEY})
    if addition.record is not None:
        meta_data[RECORD_KEY] = json.dumps(addition.record)


def _write_summary(
    old: h5py.Group, new: h5py.Group, additions: Mapping[Analysis, Addition], slim: bool
) -> None:
    labels = next(iter(additions)).siblings if slim else additions
    _copy_group(old, new, {analysis.label for analysis in labels})
    for analysis, addition in additions.items():
        assert isinstance(analysis, SummaryLabel)
        theirs = old[analysis.label]
        rewritten = {TABLE, "meta_data", *(_BULKY if slim else ())}
        ours = _copy_member(old, new, analysis.label, rewritten)
        if slim:
            _copy_member(theirs, ours, "priors", _BULKY_PRIORS)
        _write_table(analysis, ours, addition)
        meta_data = _copy_member(theirs, ours, "meta_data", {"other"})
        other = _copy_member(theirs.get("meta_data"), meta_data, "other", {RECORD_KEY})
        if addition.record is not None:
            other[RECORD_KEY] = np.array([json.dumps(addition.record)], dtype="S")


def _write_table(analysis: SummaryLabel, group: h5py.Group, addition: Addition) -> None:
    with open_hdf5(analysis.path) as file:
        old = file[analysis.label][TABLE]
        kept = [name for name in old.dtype.names if name not in addition.columns]
        fields = [(name, old.dtype[name]) for name in kept]
        dtype = np.dtype(fields + [(name, float) for name in addition.columns])
        storage = {key: getattr(old, key) for key in ("compression", "compression_opts", "shuffle")}
        attributes = dict(old.attrs)
    size = analysis.size if addition.rows is None else len(addition.rows)
    table = group.create_dataset(TABLE, (size,), dtype, **storage)
    table.attrs.update(attributes)
    start = 0
    for block in analysis.blocks(addition.rows):
        span = slice(start, start + len(block))
        wider = np.empty(len(block), dtype)
        wider[kept] = block[kept]
        for name, values in addition.columns.items():
            wider[name] = values[span]
        table[span], start = wider, span.stop


def _copy_group(old: h5py.Group, new: h5py.Group, leave_out: set[Any]) -> None:
    new.attrs.update(old.attrs)
    for name in old:
        if name in leave_out:
            continue
        link = old.get(name, getlink=True)
        if isinstance(link, h5py.HardLink):
            old.copy(name, new)
        else:
            new[name] = link


def _copy_member(old: Any, new: h5py.Group, name: str, leave_out: set[Any]) -> h5py.Group:
    """Copy the group ``name``, less the members in ``leave_out``, and return the copy.

    The copy is a real group even where the original is a link, is absent, or stands for None.
    """
    group = new.create_group(name)
    if isinstance(old, h5py.Group) and isinstance(old.get(name), h5py.Group):
        _copy_group(old[name], group, leave_out)
    return group


def _write_json(result: JsonResult, draft: Path, addition: Addition) -> None:
    """Copy the text, splicing in the new values."""
    with (
        open_json(result.path) as old,
        gzip.open(draft, "wb", 6) if is_gzip(result.path) else open(draft, "wb") as new,
    ):
        position = 0
        for (start, end), text in sorted(_json_edits(result, old, addition), key=lambda e: e[0]):
            _copy_bytes(old, new, position, start)
            new.write(text().encode())
            position = end
        old.seek(position)
        shutil.copyfileobj(old, new)


def _json_edits(
    result: JsonResult, file: BinaryIO, addition: Addition
) -> Iterator[tuple[tuple[int, int], Callable[[], str]]]:
    """Yield each byte span to replace, with a function that gives its new text.

    The texts are made only when called for, so that one column is in memory at a time.
    """
    index = result.index

    def put(parent: tuple[str, ...], name: str, value: Any) -> tuple[tuple[int, int], Any]:
        if (*parent, name) in index:
            return index[*parent, name], partial(json.dumps, value)
        closing = index[parent][1] - 1
        return (closing, closing), lambda: f", {json.dumps(name)}: {json.dumps(value)}"

    def thinned(span: tuple[int, int], rows: np.ndarray) -> str:
        column = json.loads(read_span(file, span))
        return json.dumps([column[row] for row in rows])

    for name in result.columns:
        if addition.rows is not None and name not in addition.columns:
            yield index[*POSTERIOR, name], partial(thinned, index[*POSTERIOR, name], addition.rows)
    for name, values in addition.columns.items():
        yield put(POSTERIOR, name, values.tolist())
    if addition.record is None:
        return
    if any(keys[:-1] == ("meta_data",) for keys in index):
        yield put(("meta_data",), RECORD_KEY, json.dumps(addition.record))
    else:
        yield put((), "meta_data", {RECORD_KEY: json.dumps(addition.record)})


def _copy_bytes(old: BinaryIO, new: BufferedIOBase, start: int, end: int) -> None:
    for position in range(start, end, _COPY_BYTES):
        new.write(read_span(old, (position, min(end, position + _COPY_BYTES))))
