"""Text tables, as programs, spreadsheets and people write them."""

import csv
import io
import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.errors import InputError
from .folders import check_file

MAX_BYTES = 2**31
_MAX_TITLE_LINES = 1000
_TEXT_ROWS_AT_ONCE = 100_000
_MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "none", "null", "--"}
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_COMMENT = re.compile(r"\s[#%].*")
_NUMBER = re.compile(r"'?[-+\N{MINUS SIGN}]?(\d*[.,]?\d+|\d+\.)(?P<power>[ed].?\d+)?'?|nan", re.I)
_MAY_BE_THOUSANDS = re.compile(r"'?[-+\N{MINUS SIGN}]?[1-9]\d{0,2},\d{3}'?")


def read_text(path: Path) -> str:
    check_file(path, MAX_BYTES)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as plain UTF-8 text.") from error


class Table:
    """The rows below the first line that has one of the ``expected`` column names.

    Names are compared in lower case, with spaces and punctuation as underscores. With
    ``header=False`` the rows begin at the first line of numbers, and ``expected`` are the columns.
    """

    def __init__(self, path: Path, expected: Sequence[str], advice: str, header: bool = True):
        self.path, self.columns = path, list(expected)
        check_file(path, MAX_BYTES)
        # A stray byte in a title or a comment does no harm, and one in a number is an error.
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            top = [line.rstrip("\n") for line in islice(file, _MAX_TITLE_LINES)]
            if not any(map(str.strip, top)):
                raise InputError(f"{path} is empty.")
            start = self._below_header(top, expected) if header else self._first_numbers(top)
            if start is None and "\N{REPLACEMENT CHARACTER}" in "".join(top):
                raise InputError(f"{path} is not UTF-8 text. Save it as plain UTF-8 text.")
            if start is None:
                wanted = f"header line with a column {' or '.join(expected[:2])} and rows below it"
                raise InputError(f"{path} has no {wanted if header else 'table'}. {advice}")
            self._keep_rows(chain(top[start:], file), first=start + 1)

    def read(self, names: Iterable[str]) -> pd.DataFrame:
        """These columns as numbers, indexed by line. An empty cell is NaN."""
        names = list(names)
        try:
            return self._by_line(self._parse(names, dtype=float), names)
        except ValueError:
            # In equal parts, since a cell takes several times more memory as text.
            size = len(self.lines) // (len(self.lines) // _TEXT_ROWS_AT_ONCE + 1) + 1
            parts = self._parse(names, dtype=str, na_filter=False, chunksize=size)
            return pd.concat(self.numbers(self._by_line(part, names)) for part in parts)

    def text(self, names: list[str]) -> pd.DataFrame:
        """These columns as text, indexed by line."""
        return self._by_line(self._parse(names, dtype=str, na_filter=False), names).map(str.strip)

    def numbers(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Text as numbers, allowing decimal commas, typeset signs and Fortran's exponents."""
        texts = {name: [cell.strip() for cell in cells[name].tolist()] for name in cells}
        decimal_commas = any(
            "," in cell and not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in chain(*texts.values())
        )
        values = {name: np.empty(len(cells)) for name in texts}
        for name, column in texts.items():
            comma = "." if decimal_commas and "." not in "".join(column) else ","
            spelling = str.maketrans("\N{MINUS SIGN}d,", f"-e{comma}")
            for row, cell in enumerate(column):
                plain = cell.partition(" #")[0].strip("' ").lower().translate(spelling)
                try:
                    values[name][row] = np.nan if plain in _MISSING else float(plain)
                except ValueError:
                    raise InputError(
                        f"{self.path}, line {cells.index[row]}: {name} is {cell[:40]!r}, which is "
                        "not a plain number. Write it as in 1234.5 or 1.2e-3."
                    ) from None
        return pd.DataFrame(values, index=cells.index)

    def _below_header(self, lines: list[str], expected: Sequence[str]) -> int | None:
        """Find the header, its separator and its columns. Returns the index of the next line."""
        for number, line in enumerate(lines, start=1):
            header = line.lstrip("#% ")
            self._separator = next((mark for mark in "\t;,|" if mark in header), " ")
            self.columns = [_name(cell) for cell in self._cells(header.strip(" "), padded=True)]
            # A title may mention a column too, but no row of data follows it.
            if any(name in expected for name in self.columns) and (
                row := self._first_row(lines[number:])
            ):
                if line[0] == self._separator == " " and len(row) == len(self.columns) + 1:
                    self.columns.insert(0, "")  # pandas' index, whose name is empty
                return number
        return None

    def _first_numbers(self, lines: list[str]) -> int | None:
        """The index of the first line of numbers. A damaged one counts, or it would be lost."""
        for index, line in enumerate(lines):
            text = "" if _is_remark(line) else _COMMENT.sub("", line).replace("\t", " ")
            marks: dict[bool, str] = {}
            for self._separator in ";|, ":
                cells = self._cells(text)
                first, second = (_NUMBER.fullmatch(cell.strip()) for cell in [*cells, "", ""][:2])
                if (first and (second or len(cells) == 2)) or (second and second["power"]):
                    marks.setdefault(bool(first and second), self._separator)
            if marks:
                self._separator = marks[max(marks)]
                return index
        return None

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

    def _keep_rows(self, lines: Iterable[str], first: int) -> None:
        """Give every row the header's width, so that no value can shift to another column.

        ``lines`` gets each row's line number, and ``blank_lines`` those with only empty cells.
        """
        while not self.columns[-1]:
            self.columns.pop()
        width, mark = len(self.columns), self._separator
        self._rows, numbers, filler = io.BytesIO(), array("q"), f"{mark} "
        self.blank_lines = []
        for number, line in enumerate(lines, start=first):
            line = line.rstrip("\n")
            if _is_remark(line):
                continue
            regular = line.count(mark) == width - 1 and '"' not in line
            if not regular or (mark == " " and "\t" in line):
                cells = self._cells(_COMMENT.sub("", line) if mark == " " else line)
                if not any(map(str.strip, cells)):
                    continue
                if len(cells) < width or any(map(str.strip, cells[width:])):
                    raise InputError(
                        f"{self.path}, line {number} has {len(cells)} values, and the table has "
                        f"{width} columns. Mend or delete that line: {line[:60]!r}"
                    )
                line = mark.join(_quoted(cell.strip(), mark) for cell in cells[:width])
            if not line.lstrip(filler):
                self.blank_lines.append(number)
            self._rows.write(f"{line}\n".encode())
            numbers.append(number)
        self.lines = np.asarray(numbers)

    def _parse(self, names: list[str], **options: Any) -> Any:
        for name in names:
            if self.columns.count(name) > 1:
                raise InputError(f"{self.path} has two columns named {name}. Remove one.")
        self._rows.seek(0)
        return pd.read_csv(
            self._rows,
            sep=self._separator,
            names=range(len(self.columns)),
            usecols=[self.columns.index(name) for name in names],
            skip_blank_lines=False,
            **options,
        )

    def _by_line(self, parsed: pd.DataFrame, names: list[str]) -> pd.DataFrame:
        ordered = parsed[[self.columns.index(name) for name in names]]
        return ordered.set_axis(names, axis=1).set_axis(self.lines[parsed.index])


def _name(cell: str) -> str:
    return re.sub(r"\W+", "_", cell.lower()).strip("_")


def _is_remark(line: str) -> bool:
    if not line.lstrip(" ").startswith(("#", "%")):
        return not line
    return not _SPREADSHEET_ERROR.match(line)


def _quoted(cell: str, mark: str) -> str:
    return '"{}"'.format(cell.replace('"', '""')) if mark in cell or '"' in cell else cell
