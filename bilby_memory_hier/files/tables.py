"""Text tables with a header line, as programs, spreadsheets and people write them."""

import csv
import io
import re
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from ..core.errors import InputError
from .folders import check_file

MAX_BYTES = 2**31
_MAX_TITLE_LINES = 1000
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "--"}
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


def read_text(path: Path) -> str:
    check_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 30} GB, the limit for a text file.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain UTF-8 text.") from error


class Table:
    """The rows below the first line that has one of the ``expected`` column names.

    Names are compared in lower case, with spaces and punctuation as underscores.
    """

    def __init__(self, path: Path, expected: Collection[str], advice: str):
        self.path = path
        lines = read_text(path).split("\n")
        if not any(map(str.strip, lines)):
            raise InputError(f"{path} is empty.")
        for number, line in enumerate(lines[:_MAX_TITLE_LINES], start=1):
            header = line.lstrip("#% ")
            self._separator = next((mark for mark in "\t;,|" if mark in header), " ")
            self.columns = [_name(cell) for cell in self._cells(header.strip(" "), padded=True)]
            # A title may mention a column too, but no row of data follows it.
            if any(name in expected for name in self.columns) and (
                row := self._first_row(lines[number:])
            ):
                if line[0] == self._separator == " " and len(row) == len(self.columns) + 1:
                    self.columns.insert(0, "")  # pandas' index, whose name is empty
                self._keep_rows(lines[number:], first=number + 1)
                return
        raise InputError(
            f"{path} has no header line with a column {' or '.join(list(expected)[:2])} "
            f"and rows below it. {advice}"
        )

    def read(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns as numbers, indexed by line. An empty cell is NaN."""
        names = list(names)
        try:
            return self._parse(names, float)
        except ValueError:
            cells = self.text(names)
            return pd.DataFrame({name: self.numbers(cells[name]) for name in names})

    def text(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns as text, indexed by line."""
        return self._parse(list(names), str).map(str.strip)

    def numbers(self, cells: pd.Series) -> pd.Series:
        """A column of text as numbers, allowing decimal commas and typeset signs."""
        plain = cells.str.strip("'").str.replace("\N{MINUS SIGN}", "-")
        commas = plain.str.contains(",")
        if commas.any() and not plain.str.contains(".", regex=False).any():
            grouped = plain[commas].str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}")
            if not grouped.all():
                plain = plain.str.replace(",", ".")
        values = np.full(len(cells), np.nan)
        for row, (line, cell) in enumerate(plain.items()):
            try:
                values[row] = np.nan if cell.lower() in _MISSING else float(cell)
            except ValueError:
                raise InputError(
                    f"{self.path}, line {line}: {cells.name} is {cells[line][:40]!r}, which is "
                    "not a plain number. Write it as in 1234.5 or 1.2e-3."
                ) from None
        return pd.Series(values, index=cells.index)

    def _cells(self, line: str, padded: bool = False) -> list[str]:
        if '"' in line:
            try:
                reader = csv.reader([line], delimiter=self._separator, skipinitialspace=True)
                return next(reader)
            except csv.Error as error:
                raise InputError(f"{self.path} is not a table: {error}.") from error
        if self._separator != " ":
            return line.split(self._separator)
        cells = line.split()
        if padded or len(cells) >= len(self.columns):
            return cells
        # pandas writes NaN as nothing, even between spaces.
        with_gaps = line.split(" ")
        return with_gaps if len(with_gaps) == len(self.columns) else cells

    def _first_row(self, below: list[str]) -> list[str]:
        """The cells of the next row, if it holds data."""
        rows = (line for line in below if not _is_remark(line) and line.strip(" \t;,|-:="))
        cells = self._cells(next(rows, ""))
        names = set(self.columns) - {""}
        fits = len(cells) == len(self.columns) or any(re.match(r"\W*\d", cell) for cell in cells)
        return cells if fits and names.isdisjoint(map(_name, cells)) else []

    def _keep_rows(self, lines: list[str], first: int) -> None:
        """Give every row the header's width, so that no value can shift to another column."""
        while not self.columns[-1]:
            self.columns.pop()
        width, mark = len(self.columns), self._separator
        self._rows, self._lines = [], []
        for number, line in enumerate(lines, start=first):
            if _is_remark(line):
                continue
            regular = line.count(mark) == width - 1 and '"' not in line
            if not regular or (mark == " " and "\t" in line):
                cells = self._cells(line.partition(" #")[0] if mark == " " else line)
                if not any(map(str.strip, cells)):
                    continue
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"{self.path}, line {number} has {len(cells)} values, and the header has "
                        f"{width} names. Mend or delete that line: {line[:60]!r}"
                    )
                line = mark.join(_quoted(cell.strip(), mark) for cell in cells[:width])
            self._rows.append(line)
            self._lines.append(number)

    @property
    def lines(self) -> list[int]:
        """The number in the file of each row's line."""
        return self._lines

    def blank_lines(self) -> list[int]:
        """The lines whose cells are all empty."""
        filler = self._separator + " "
        rows = zip(self._lines, self._rows, strict=True)
        return [number for number, row in rows if not row.strip(filler)]

    def _parse(self, names: list[str], dtype: type) -> pd.DataFrame:
        for name in names:
            if self.columns.count(name) > 1:
                raise InputError(f"{self.path} has two columns named {name}. Remove one.")
        positions = [self.columns.index(name) for name in names]
        frame = pd.read_csv(
            io.StringIO("\n".join([*self._rows, ""])),
            sep=self._separator,
            names=range(len(self.columns)),
            usecols=positions,
            dtype=dtype,
            na_filter=dtype is float,
            skip_blank_lines=False,
        )
        return frame[positions].set_axis(names, axis=1).set_axis(self._lines)


def _name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.lower()).strip("_")


def _is_remark(line: str) -> bool:
    if not line.lstrip(" ").startswith(("#", "%")):
        return not line
    return not _SPREADSHEET_ERROR.match(line)


def _quoted(cell: str, mark: str) -> str:
    return '"{}"'.format(cell.replace('"', '""')) if mark in cell or '"' in cell else cell
