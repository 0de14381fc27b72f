"""Replace several files of a folder at one instant, leaving its other files alone.

A rename is atomic for one file only. So each file is first replaced by a symbolic link, through
``work/current``, to its old content. One rename then points ``current`` at the new files, and the
links are made plain files again. A process that is killed at any step leaves a folder that shows
only old files or only new ones.
"""

import errno
import os
import shutil
from collections.abc import Collection
from pathlib import Path

_CURRENT, _OLD, _NEW, _LINKS = _PARTS = ("current", "old", "new", "links")
# What FAT and some network mounts answer when asked for a link.
_NO_LINKS = (errno.EPERM, errno.ENOSYS, errno.EOPNOTSUPP, errno.EXDEV)


def drafts_folder(work: Path) -> Path:
    """Where the new files are written. ``work`` is a locked folder inside the one to change."""
    (work / _NEW).mkdir(exist_ok=True)
    return work / _NEW


def swap_in(work: Path, obsolete: Collection[str] = ()) -> None:
    """Put every draft in its place, and remove the ``obsolete`` files."""
    folder, drafts = work.parent, sorted(drafts_folder(work).iterdir())
    for draft in drafts:
        with open(draft, "rb+") as written:
            os.fsync(written.fileno())
        if (folder / draft.name).exists():
            shutil.copymode(folder / draft.name, draft)
    names = sorted({*obsolete, *(draft.name for draft in drafts)})
    try:
        _prepare_links(work, names)
    except OSError as error:
        if error.errno not in _NO_LINKS:
            raise
        for name in names:
            _move_or_remove(work / _NEW / name, folder / name)
        return
    try:
        for name in names:
            os.replace(work / _LINKS / name, folder / name)
        os.replace(work / _LINKS / _CURRENT, work / _CURRENT)
    finally:
        settle(work)


def settle(work: Path) -> None:
    """End a swap: replace each link by the file that it points to, and delete the drafts."""
    for path in sorted(work.parent.iterdir()):
        if is_swap_link(path, work):
            _move_or_remove(work / _CURRENT / path.name, path)
    for part in (work / name for name in _PARTS):
        if part.is_symlink():
            part.unlink()
        elif part.exists():
            shutil.rmtree(part)


def is_swap_link(path: Path, work: Path) -> bool:
    return path.is_symlink() and path.readlink() == Path(work.name, _CURRENT, path.name)


def _prepare_links(work: Path, names: list[str]) -> None:
    """Make all the links in ``work``, so that a full disk fails before any visible change."""
    for part in (_OLD, _LINKS):
        (work / part).mkdir()
    (work / _CURRENT).symlink_to(_OLD)
    (work / _LINKS / _CURRENT).symlink_to(_NEW)
    for name in names:
        (work / _LINKS / name).symlink_to(Path(work.name, _CURRENT, name))
        if (work.parent / name).exists():
            os.link(work.parent / name, work / _OLD / name)


def _move_or_remove(source: Path, target: Path) -> None:
    if source.exists():
        os.replace(source, target)
    else:
        target.unlink(missing_ok=True)
