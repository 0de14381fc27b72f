"""Other libraries' log messages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_bilby(least: int = logging.ERROR) -> Iterator[None]:
    """Keep bilby's notes on each object that we build out of the output."""
    logger = logging.getLogger("bilby")
    level = logger.level
    logger.setLevel(least)
    try:
        yield
    finally:
        logger.setLevel(level)
