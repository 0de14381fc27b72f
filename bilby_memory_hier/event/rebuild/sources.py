"""Where a run's strain, PSDs and calibration curves come from."""

import glob
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import bilby
import numpy as np

from ...core.errors import InputError
from ...files.detector.open_data import open_strain_file
from ...files.detector.psd import checked_psd, read_psd
from ...files.detector.saved_data import SPECTRUM_HEADER, has_header, read_spectrum
from ...files.detector.strain import Strain, is_glitch_subtracted, read_strain
from ...files.results.analysis import Analysis
from ..options import Options
from .config import as_number
from .dumped import dumped_interferometers
from .settings import RunSettings

_NOISE_CURVES = Path(bilby.gw.detector.__file__).with_name("noise_curves")
ZERO_NOISE = "its injection in zero noise"
_OPEN_RATES = (4096, 16384)
_STRAIN_SUFFIXES = (".hdf5", ".h5", ".gwf", ".txt.gz", "_frequency_domain_data.dat")


class Sources:
    """Find each detector's strain and PSD: the user's files first, then the run's own.

    ``used`` says, by detector, what was read.
    """

    def __init__(self, analysis: Analysis, settings: RunSettings, options: Options):
        self._analysis, self._settings, self._options = analysis, settings, options
        self.used: dict[str, dict[str, str]] = {name: {} for name in settings.detectors}
        self._from_frames: set[str] = set()
        for option, given in (("strain", options.strain), ("psd", options.psd)):
            if given and (missing := [name for name in settings.detectors if name not in given]):
                raise InputError(
                    f"the run used {', '.join(settings.detectors)}, and --{option} gives no "
                    f"{option if option == 'strain' else 'PSD'} for {', '.join(missing)}. "
                    f"Add {missing[0]}=PATH."
                )

    @cached_property
    def dump_path(self) -> Path | None:
        if self._options.data_dump is not None:
            path = Path(self._options.data_dump).expanduser()
            if not path.is_file():
                raise InputError(f"the data dump {path} does not exist.")
            return path
        return next(iter(locate(self._analysis.meta("data_dump"), self._analysis.path)), None)

    @cached_property
    def dumped(self) -> dict[str, Any]:
        """The dump's interferometers; empty if there is no dump."""
        if self.dump_path is None:
            return {}
        return dumped_interferometers(self.dump_path, self._settings.detectors)

    @cached_property
    def injection(self) -> dict[str, Any]:
        """The parameters of the signal that was added to the data, if one was."""
        return self._analysis.injection_parameters

    def psd(self, name: str) -> np.ndarray | None:
        """A detector's (frequency, PSD) table. None if the run estimated it or used bilby's own."""
        used = self.used[name]
        if self._options.psd:
            path = Path(self._options.psd[name]).expanduser()
            used["psd"] = str(path)
            return read_psd(path)
        if (stored := self._analysis.psd(name)) is not None:
            used["psd"] = "the file"
            return checked_psd(stored[:, :2], f"its {name} PSD")
        if self.dumped:
            used["psd"] = str(self.dump_path)
            psd = self.dumped[name].power_spectral_density
            return np.column_stack([psd.frequency_array, psd.psd_array])
        recorded = self._settings.config.mapping("psd_dict").get(name)
        if recorded in (None, "None"):
            return None
        built_in = _NOISE_CURVES / Path(str(recorded)).name
        found = locate(recorded, self._analysis.path) or [built_in] * built_in.is_file()
        if not found:
            raise InputError(
                f"the {name} PSD file {recorded} is not in the result's folder or any above it. "
                f"Pass --psd {name}=PATH."
            )
        used["psd"] = str(found[0])
        return read_psd(found[0])

    def spectrum(self, name: str) -> np.ndarray | None:
        """The frequency-domain strain, if ``--strain`` names the file of bilby's ``save_data``."""
        paths = given_strain_files(self._options.strain[name], name) if self._options.strain else []
        saved = [path for path in paths if has_header(path, SPECTRUM_HEADER)]
        if not saved:
            return None
        if len(paths) > 1:
            listed = ", ".join(path.name for path in paths[:3])
            raise InputError(f"{saved[0]} is a whole segment: pass it alone, not among {listed}.")
        self.used[name]["strain"] = str(saved[0])
        return read_spectrum(saved[0], self._settings.duration, self._settings.sampling_frequency)

    def strain(self, name: str, start: float, duration: float) -> Strain:
        """Raw strain around the span, with any time slide taken out of its times."""
        config, channel = self._settings.config, self._settings.channels.get(name)
        slide = self._settings.time_slide(name)
        span = (start + slide, start + slide + duration)
        if self._options.strain:
            paths = given_strain_files(self._options.strain[name], name)
        else:
            recorded = config.mapping("data_dict").get(name)
            paths = locate(recorded, self._analysis.path) or [self._open_file(name, span, recorded)]
        self.used[name]["strain"] = ", ".join(map(str, paths[:3])) + ", ..." * (len(paths) > 3)
        if any(path.suffix.lower() == ".gwf" for path in paths):
            self._from_frames.add(name)
        strain = read_strain(paths, name, span, channel, name in self._options.channel)
        return Strain(strain.values, strain.start - slide, strain.rate)

    def _open_file(self, name: str, span: tuple[float, float], recorded: Any) -> Path:
        settings = self._settings
        if is_glitch_subtracted(settings.channels.get(name)):
            raise InputError(
                f"the open {name} strain is not what was analysed. {self.advice(name)}"
            )
        try:
            return open_strain_file(name, span, open_rate(settings))
        except InputError as error:
            if recorded is None:
                raise
            raise type(error)(
                f"the {name} strain file {recorded} is not in the result's folder or any above "
                f"it, and there is {error}"
            ) from error

    def advice(self, name: str) -> str:
        """A sentence that tells the user how to supply the strain that the run used."""
        channel = self._settings.channels.get(name)
        if is_glitch_subtracted(channel):
            return (
                f"This run used the glitch-subtracted channel {channel}, which is released apart "
                f"from the open strain. Pass its frame with --strain {name}=FILE.gwf."
            )
        if self.injection and not self._settings.config["detectors"]:
            return "Simulated noise is not in a result: pass the interferometers with --data-dump."
        used = f"This run used channel {channel}; pass it" if channel else "Pass the run's own"
        return f"{used} with --strain {name}=FILE."

    def curves_file(self, name: str) -> Path:
        given: Mapping[str, Any] = self._options.calibration
        if given:
            found = [Path(given[name]).expanduser()] if name in given else []
        else:
            recorded = self._settings.config.mapping("calibration_lookup_table")
            found = locate(recorded.get(name, f"{name}_calibration_file.h5"), self._analysis.path)
        if not found:
            raise InputError(
                f"its calibration is only recalib_index, which needs the file of {name} response "
                f"curves that the run used. Pass --calibration {name}=PATH."
            )
        self.used[name]["calibration"] = str(found[0])
        return found[0]

    def unused_options(self) -> dict[str, str]:
        """The options that nothing read so far has needed, each with the reason."""
        options, detectors = self._options, self._settings.detectors
        unused = {}
        for name in options.channel.keys() - self._from_frames:
            unused[f"--channel {name}"] = f"no {name} strain is read from a GWF frame"
        for name in options.calibration:
            if "calibration" not in self.used.get(name, {}):
                unused[f"--calibration {name}"] = (
                    f"the samples choose no {name} curve by recalib_index"
                )
        for edge in ("minimum", "maximum"):
            given = getattr(options, f"{edge}_frequency")
            for name in given.keys() - detectors if isinstance(given, Mapping) else ():
                unused[f"--{edge}-frequency {name}"] = f"the run used {', '.join(detectors)}"
        origins = {origin for used in self.used.values() for origin in used.values()}
        if options.data_dump is not None and str(self.dump_path) not in origins:
            unused["--data-dump"] = "the strain and the PSDs come from elsewhere"
        if options.roll_off is not None and ZERO_NOISE in origins:
            unused["--roll-off"] = "an injection in zero noise has no window"
        return unused


def open_rate(settings: RunSettings) -> int:
    """The lowest sampling rate of open data that the run can be rebuilt from."""
    rate = _OPEN_RATES[settings.sampling_frequency > _OPEN_RATES[0]]
    rate = settings.config.mapping("fetch_open_data_kwargs").get("sample_rate", rate)
    return int(as_number(rate, "sample_rate"))


def locate(recorded: Any, result: Path) -> list[Path]:
    """Find the files that a recorded path, pattern or list names, even if the run was moved.

    The path is tried from the result's folder and each folder above it, and then again with its
    leading folders dropped one by one. The working directory plays no part.
    """
    if isinstance(recorded, list):
        return [path for entry in recorded for path in locate(entry, result)]
    if not isinstance(recorded, str):
        return []
    return next(filter(None, map(_existing, _candidates(Path(recorded), result))), [])


def _candidates(recorded: Path, result: Path) -> Iterator[Path]:
    folders = dict.fromkeys([*Path(os.path.abspath(result)).parents, *result.resolve().parents])
    for first in range(len(recorded.parts)):
        for folder in folders:
            yield folder.joinpath(*recorded.parts[first:])


def _existing(path: Path) -> list[Path]:
    if os.path.isfile(path):
        return [path]
    if "*" not in str(path):
        return []
    pattern = glob.escape(str(path)).replace("[*]", "*")
    return sorted(Path(name) for name in glob.glob(pattern) if os.path.isfile(name))


def given_strain_files(given: Any, detector: str) -> list[Path]:
    """The files that ``--strain`` names: paths, comma-separated paths, patterns or folders."""
    if not isinstance(given, str | os.PathLike):
        return [path for entry in given for path in given_strain_files(entry, detector)]
    path = Path(given).expanduser()
    if path.is_dir():
        named = path.glob(f"*{detector}[-_]*")
        return sorted(file for file in named if file.name.endswith(_STRAIN_SUFFIXES)) or [path]
    if "," in str(path) and not path.exists():
        return given_strain_files(filter(None, str(path).split(",")), detector)
    return _existing(path) or [path]
