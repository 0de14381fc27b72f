"""Find the members of a JSON file without loading it.

A bilby result of 100,000 samples is several hundred MB of JSON, and over 1 GB once parsed.
Knowing where each column lies lets us parse one at a time, and edit without touching the rest.
"""

import functools
import gzip
import json
import mmap
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from ...core.errors import InputError
from ..atomic import file_stamp

Index = dict[tuple[str, ...], tuple[int, int]]

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_MEMBER = re.compile(rb"\s*(" + _STRING + rb")\s*:\s*")
_SCALAR = re.compile(_STRING + rb"|[^\s,{}\[\]]++")
_SEPARATOR = re.compile(rb"\s*([,}])")
_OPENING = re.compile(rb"\s*\{")
_NEXT_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|' + _STRING + rb")*+([{}\[\]])")
_RESIDENT_BYTES = 1 << 25


def is_gzip(path: Path) -> bool:
    with open(path, "rb") as file:
        return file.read(2) == b"\x1f\x8b"


@functools.lru_cache(maxsize=1)
def _unzipped(path: Path, stamp: tuple[int, ...]) -> IO[bytes]:
    """Unzip to a temporary file, which is cached until another file is unzipped.

    ``stamp`` is part of the cache's key, so that a changed file is unzipped again.
    """
    text = tempfile.NamedTemporaryFile()  # noqa: SIM115
    with gzip.open(path) as zipped:
        shutil.copyfileobj(zipped, text)
    text.flush()
    return text


@contextmanager
def open_json(path: Path) -> Iterator[BinaryIO]:
    """Open the JSON text, unzipped if need be. A parsing error becomes an InputError."""
    try:
        text = _unzipped(path, file_stamp(path)).name if is_gzip(path) else path
        with open(text, "rb") as file:
            yield file
    except (json.JSONDecodeError, UnicodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(
            f"{path} cannot be read: it is truncated or damaged ({error}). Fetch it again."
        ) from error


def index_json(file: BinaryIO, depth: int) -> Index:
    """The byte span of each member's value, by its keys, down to ``depth`` keys."""
    index: Index = {}
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
        released = 0

        def match(pattern: re.Pattern[bytes], position: int) -> re.Match[bytes]:
            nonlocal released
            if position > released + _RESIDENT_BYTES:
                text.madvise(mmap.MADV_DONTNEED)
                released = position
            if (found := pattern.match(text, position)) is None:
                raise EOFError(f"the JSON breaks off after byte {position}")
            return found

        def skip(position: int) -> int:
            if text[position : position + 1] not in (b"{", b"["):
                return match(_SCALAR, position).end()
            level = 0
            while True:
                bracket = match(_NEXT_BRACKET, position)
                position = bracket.end()
                level += 1 if bracket[1] in b"{[" else -1
                if level == 0:
                    return position

        def visit(keys: tuple[str, ...], start: int) -> int:
            opening = _OPENING.match(text, start)
            if len(keys) < depth and opening and _MEMBER.match(text, opening.end()):
                end, more = opening.end(), True
                while more:
                    member = match(_MEMBER, end)
                    separator = match(
                        _SEPARATOR, visit((*keys, json.loads(member[1])), member.end())
                    )
                    end, more = separator.end(), separator[1] == b","
            else:
                end = skip(start)
            index[keys] = (start, end)
            return end

        visit((), 0)
    return index


def read_span(file: BinaryIO, span: tuple[int, int]) -> bytes:
    file.seek(span[0])
    return file.read(span[1] - span[0])
