"""Strain from the Gravitational Wave Open Science Center, fetched once and kept."""

import math
import os
from pathlib import Path

from ...core.errors import InputError, PassingTrouble
from ..atomic import replacing
from .strain import Strain, write_gwosc_hdf5


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bilby_memory_hier"


def open_strain_file(detector: str, span: tuple[float, float], rate: int) -> Path:
    """A cached file of the whole seconds around ``span``. Once it exists no network is needed."""
    start, end = math.floor(span[0]), math.ceil(span[1])
    path = cache_folder() / f"{detector[0]}-{detector}_{rate}HZ-{start}-{end - start}.hdf5"
    if not path.exists():
        strain = _download(detector, start, end, rate)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            write_gwosc_hdf5(draft, detector, strain)
    return path


def _download(detector: str, start: int, end: int, rate: int) -> Strain:
    from gwosc.api import DEFAULT_URL
    from gwpy.timeseries.io.losc import fetch_gwosc_data
    from tenacity import RetryError

    host = os.environ.get("GWOSC_SERVER_URL", DEFAULT_URL)
    try:
        series = fetch_gwosc_data(detector, start, end, sample_rate=rate, host=host, cache=False)
    except (OSError, ValueError, LookupError, RetryError) as error:
        has_none = type(error) is ValueError
        cause = f"has none ({error})" if has_none else "cannot be reached"
        raise (InputError if has_none else PassingTrouble)(
            f"no open {detector} strain for GPS {start} to {end}: {host} {cause}. "
            f"Download it where there is a network, and pass --strain {detector}=FILE."
        ) from error
    return Strain(series.value, float(series.t0.value), float(series.sample_rate.value))
