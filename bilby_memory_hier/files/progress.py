"""A hidden folder beside a file being reweighted: its lock, and the rows finished so far."""

import fcntl
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from .results.analysis import FORMAT_VERSION


class RowLog:
    """Finished rows, appended as they come, so a run killed at any point loses almost none.

    A record is float64: the row's number plus one, its values, and the number again. One that
    was cut short, or left as zeros by a crash, fails that check and is computed again.
    """

    def __init__(self, folder: Path, label: str | None, key: str, width: int, writer: str):
        self._folder, self._width = folder, width + 2
        self._label = f"{zlib.crc32(str(label).encode()):08x}"
        self._prefix = f"{self._label}-v{FORMAT_VERSION}-{key}"
        self._own = folder / f"{self._prefix}-{writer}.rows"

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that any writer has finished, and their values."""
        tables = [np.empty((0, self._width))]
        for path in sorted(self._folder.glob(f"{self._prefix}-*.rows")):
            flat = np.fromfile(path, "<f8")
            tables.append(flat[: len(flat) - len(flat) % self._width].reshape(-1, self._width))
        table = np.concatenate(tables)
        table = table[(table[:, 0] > 0) & (table[:, 0] == table[:, -1])]
        return table[:, 0].astype(int) - 1, table[:, 1:-1]

    def append(self, rows: np.ndarray, values: np.ndarray) -> None:
        with open(self._own, "ab") as file:
            if torn := file.tell() % (8 * self._width):
                file.truncate(file.tell() - torn)
            file.write(np.column_stack([rows + 1, values, rows + 1]).astype("<f8").tobytes())

    def discard(self) -> None:
        """Forget the label's rows, those from other settings included."""
        for path in self._folder.glob(f"{self._label}-*.rows"):
            path.unlink(missing_ok=True)


@contextmanager
def work_folder(target: Path, shared: bool = False) -> Iterator[Path]:
    """Lock ``target`` against other runs. The jobs that split one run hold it ``shared``.

    The system frees the lock however the process ends. The folder goes once it is empty.
    """
    target = target.resolve()
    folder = target.with_name(f".{target.name}.memory")
    lock = folder / "lock"
    while True:
        folder.mkdir(exist_ok=True)
        try:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            continue
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise InputError(
                f"another run is reweighting {target}. Wait for it to finish, or stop it."
            ) from None
        # The last holder may have removed the file between our opening and locking it.
        if os.fstat(descriptor).st_nlink:
            break
        os.close(descriptor)
    try:
        yield folder
    finally:
        if not shared:
            lock.unlink()
        os.close(descriptor)
        with suppress(OSError):
            folder.rmdir()
