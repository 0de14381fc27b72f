"""One function, mapped over tasks in several processes."""

import contextlib
import functools
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from threadpoolctl import threadpool_limits

from .errors import PassingTrouble

_worker = threading.local()


@contextlib.contextmanager
def process_pool(
    function: Callable[[Any], Any], processes: int
) -> Iterator[Callable[[Iterable[Any]], Iterator[Any]]]:
    """Yield a function that maps ``function`` over tasks, in this many processes.

    ``function`` is sent to each process once, and not with every task, since it may be large.
    """
    # Forking spares each worker the seconds that bilby and lal take to import.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(processes, context, _start_worker, (function,))
    try:
        yield functools.partial(executor.map, _call_in_worker)
    except BrokenProcessPool as error:
        raise PassingTrouble(
            "a worker process died, perhaps for lack of memory. Run again with a smaller --npool."
        ) from error
    finally:
        executor.shutdown(cancel_futures=True)


def _start_worker(function: Callable[[Any], Any]) -> None:
    _worker.function = function
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """End the worker when its parent dies, or it would keep the parent's file locks."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _call_in_worker(task: Any) -> Any:
    return _worker.function(task)
