"""Write a file whole or not at all."""

import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError
from .folders import resolved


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
    draft = target.with_name(f".{target.name}.draft-{secrets.token_hex(4)}{target.suffix}")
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
    for draft in target.parent.glob(f".{glob.escape(target.name)}.draft-*"):
        draft.unlink()


def _keep_permissions(original: Path, draft: Path) -> None:
    status = original.stat()
    # Only root may give a file away, but any member may keep its group.
    for owner in (-1, status.st_uid):
        with suppress(PermissionError):
            os.chown(draft, owner, status.st_gid)
    shutil.copymode(original, draft)
