"""Write a file whole or not at all."""

import glob
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from .folders import resolved

# A name may have 255 bytes, and a draft's has about 25 more than its file's.
_LONGEST_KEPT_NAME = 200


def hidden_name(target: Path) -> str:
    """The start of the names of a file's drafts and of its work folder."""
    name = os.fsencode(target.name)
    if len(name) <= _LONGEST_KEPT_NAME:
        return f".{target.name}"
    return f".{name[:100].decode(errors='ignore')}-{zlib.crc32(name):08x}"


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a read-only file, which a rename would replace without complaint."""
    target = resolved(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist.")
    for place in (target, target.parent):
        # The mode is read as well because os.access lets root write anything.
        if place.exists() and not (place.stat().st_mode & 0o222 and os.access(place, os.W_OK)):
            raise InputError(f"{place} is read-only. Make it writable, or write somewhere else.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path, with the same suffix, that replaces ``path`` if the block succeeds.

    A symbolic link is followed, and an existing file's mode and owner are kept.
    """
    check_writable(path)
    target = Path(path).resolve()
    draft = target.with_name(
        f"{hidden_name(target)}.draft-{secrets.token_hex(4)}{target.suffix[:16]}"
    )
    try:
        yield draft
        with open(draft, "rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            _keep_permissions(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def file_stamp(path: Path) -> tuple[int, ...]:
    """Numbers that change whenever the file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def remove_drafts(path: Path) -> None:
    """Delete what a killed writer left. The caller must be the file's only writer."""
    target = path.resolve()
    for draft in target.parent.glob(f"{glob.escape(hidden_name(target))}.draft-*"):
        draft.unlink(missing_ok=True)


def _keep_permissions(original: Path, draft: Path) -> None:
    status = original.stat()
    # Only root can keep the owner, so try the group alone first.
    for owner in (-1, status.st_uid):
        with suppress(PermissionError):
            os.chown(draft, owner, status.st_gid)
    shutil.copymode(original, draft)
