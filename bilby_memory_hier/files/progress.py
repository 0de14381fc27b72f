"""A hidden folder beside a file being reweighted: its lock, and the rows finished so far."""

import zlib
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from .atomic import hidden_name
from .locks import locked_folder
from .results.analysis import FORMAT_VERSION


class RowLog:
    """A log of finished rows, appended as they come, so that a killed run loses almost none.

    Each entry is float64: the row's number plus one, its values, and that number again. An entry
    that was cut short, or left as zeros by a crash, lacks the matching numbers, and is computed
    again.
    """

    def __init__(self, folder: Path, label: str | None, key: str, width: int, writer: str):
        self._folder, self._width = folder, width + 2
        self._label = label
        self._prefix = f"{_label_key(label)}-v{FORMAT_VERSION}-{key}"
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
        discard_rows(self._folder, self._label)


def discard_rows(folder: Path, label: str | None) -> None:
    """Forget a label's finished rows, those from other settings included."""
    for path in folder.glob(f"{_label_key(label)}-*.rows"):
        path.unlink(missing_ok=True)


def _label_key(label: str | None) -> str:
    return f"{zlib.crc32(str(label).encode()):08x}"


def work_folder(target: Path, shared: bool = False) -> AbstractContextManager[Path]:
    """Lock ``target`` against other runs. The jobs that split one run hold it ``shared``."""
    target = target.resolve()
    busy = f"another run is reweighting {target}. Wait for it to finish, or stop it."
    return locked_folder(target.with_name(f"{hidden_name(target)}.memory"), busy, shared)
