"""What a seeded run has worked out so far, so that the same command can pick it up again.

A sampler asks for each costly step by name. After a restart it runs from the top, and the steps
that are on file come back at once. The file holds arrays of numbers, and nothing is unpickled.
"""

import hashlib
import logging
import threading
import time
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np

from ...files.atomic import check_writable, remove_drafts, replacing

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_SECONDS_BETWEEN_SAVES = 10.0


def digest(parts: Iterable[str | np.ndarray]) -> str:
    """Hash the inputs and settings that decide a run, to name its checkpoint."""
    found = hashlib.sha256()
    for part in parts:
        found.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
        found.update(b"\0")
    return found.hexdigest()


class Checkpoint:
    """The steps of one run. It is saved now and then, and on leaving a ``with`` block.

    Parameters
    ----------
    folder
        Where to keep the file, or None to keep none.
    identity
        The ``digest`` of the run's inputs and settings. Each has a file of its own.
    probe
        Values of the run's posterior, which tell models apart where their names do not.
    """

    def __init__(self, folder: Path | None, identity: str, probe: np.ndarray) -> None:
        self.path = None if folder is None else folder / f"checkpoint-{identity[:12]}.npz"
        self._stamp = {
            "format_version": np.array(FORMAT_VERSION),
            "identity": np.array(identity),
            "probe": probe,
        }
        self._steps: dict[str, np.ndarray] = {}
        self._lock, self._saved_at, self._unsaved = threading.Lock(), time.monotonic(), False
        if self.path is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            check_writable(self.path)
            if self.path.exists():
                self._steps = self._read(self.path)

    def _read(self, path: Path) -> dict[str, np.ndarray]:
        try:
            with open(path, "rb") as file:
                steps = dict(np.load(file, allow_pickle=False))
            version, identity, probe = map(steps.pop, self._stamp)
            same = (
                (version.item(), identity.item()) == (FORMAT_VERSION, self._stamp["identity"])
                # Another processor rounds differently.
                and np.allclose(probe, self._stamp["probe"], rtol=1e-10, atol=1e-7)
            )
        except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
            logger.warning(f"{path} is damaged, so the fit starts afresh.")
            return {}
        if not same:
            logger.warning(f"{path} is from other models or priors, so the fit starts afresh.")
            return {}
        logger.info(f"Resuming from {path}.")
        return steps

    def step(self, name: str, work: Callable[[], np.ndarray]) -> np.ndarray:
        """Call ``work``, or return its result from an earlier run. Safe to call from threads."""
        if name not in self._steps:
            result = work()
            with self._lock:
                self._steps[name], self._unsaved = result, True
            if time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
                self._save()
        return self._steps[name]

    def _save(self) -> None:
        with self._lock:
            if self.path is not None and self._unsaved:
                with replacing(self.path) as draft:
                    arrays: dict[str, Any] = self._stamp | self._steps
                    np.savez(draft, **arrays)
            self._saved_at, self._unsaved = time.monotonic(), False

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._save()

    def remove(self) -> None:
        if self.path is not None:
            self.path.unlink(missing_ok=True)
            remove_drafts(self.path)
