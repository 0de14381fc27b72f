"""A hidden working folder that one run holds at a time."""

import errno
import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError

# What flock gives on a file system that is mounted without it, as Lustre and NFS can be.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked_folder(folder: Path, busy: str, shared: bool = False) -> Iterator[Path]:
    """Make ``folder`` and lock it. If another run has it, raise an InputError saying ``busy``.

    Jobs that split one run hold it ``shared``. The lock is released however the process ends. The
    folder is removed afterwards, if it is empty.
    """
    with ExitStack() as stack:
        stack.callback(remove_if_empty, folder)
        lock, locked = folder / "lock", True
        while True:
            folder.mkdir(exist_ok=True)
            try:
                file = stack.enter_context(open(lock, "a+b"))
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except FileNotFoundError:
                continue
            except BlockingIOError:
                raise InputError(busy) from None
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                locked = False
            # The last holder may have removed the file between our opening and locking it.
            if os.fstat(file.fileno()).st_nlink:
                break
        if not shared:
            if not locked:
                stack.enter_context(_claim(folder, busy))
            stack.callback(lock.unlink, missing_ok=True)
        yield folder


@contextmanager
def _claim(folder: Path, busy: str) -> Iterator[None]:
    """A lock without flock: leave a file that names this process, and give way to any other's."""
    host = socket.gethostname()
    own = folder / f"held-by-{os.getpid()}-on-{host}"
    own.touch()
    try:
        for other in set(folder.glob("held-by-*-on-*")) - {own}:
            process, _, place = other.name.removeprefix("held-by-").partition("-on-")
            if place != host or _is_running(int(process)):
                raise InputError(f"{busy} If that run has ended, delete {other}.")
            other.unlink(missing_ok=True)
        yield
    finally:
        own.unlink(missing_ok=True)


def _is_running(process: int) -> bool:
    try:
        with suppress(PermissionError):
            os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
