"""One detector's data, and the inner products that a sample needs from it."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import bilby
import numpy as np

from ...core.amplitude import Overlaps
from ...core.errors import InputError
from ...core.radiation.time_shift import time_shift
from ...waveform.settings import Polarizations
from .calibration import Calibration, Parameters


def empty_interferometer(name: str) -> Any:
    # bilby evaluates the file that the name points to, so it must not be a path.
    if name.isalnum():
        # A triangle's file, such as ET's, gives its three detectors ET1, ET2 and ET3.
        for site in (name, name[:-1]):
            with suppress(ValueError):
                found = bilby.gw.detector.get_empty_interferometer(site)
                for each in found if isinstance(found, list) else [found]:
                    if each.name == name:
                        return each
    raise InputError(f"bilby knows no detector {name!r}. Pass the run's --data-dump.")


class Projection(NamedTuple):
    """A sample's waveform, and each template's shape and known term, whitened in one detector."""

    waveform: np.ndarray
    terms: list[tuple[np.ndarray, np.ndarray | None]]


class Detector:
    """A bilby interferometer reduced to its band, with ``<a|b> = 4/T sum conj(a) b / S``.

    S is the PSD itself, never multiplied by the window factor.
    """

    def __init__(self, interferometer: Any, calibration: Calibration | None):
        self.name: str = interferometer.name
        self.calibration = calibration
        self.start_time = float(interferometer.strain_data.start_time)
        self.duration = float(interferometer.strain_data.duration)
        bins = np.flatnonzero(interferometer.frequency_mask)
        if not len(bins):
            raise InputError(f"the {self.name} band holds no frequencies. Check its two edges.")
        self._bins = bins - bins[0]
        self.band = slice(bins[0], bins[-1] + 1) if self._bins[-1] < len(bins) else bins
        self.frequencies: np.ndarray = interferometer.frequency_array[bins]

        data = interferometer.frequency_domain_strain[bins]
        psd = interferometer.power_spectral_density.get_power_spectral_density_array(
            interferometer.frequency_array
        )[bins]
        if not np.isfinite(data).all():
            raise InputError(f"the {self.name} strain has a gap (NaN) within the segment.")
        if not (psd > 0).all():
            where = self.frequencies[np.argmin(psd > 0)]
            raise InputError(f"the {self.name} PSD is zero, negative or NaN at {where:g} Hz.")
        if np.isinf(psd).all():
            raise InputError(f"the {self.name} PSD does not reach the analysed band.")
        self.whitening: np.ndarray = np.sqrt(4 / (self.duration * psd))
        self.whitened_data: np.ndarray = data * self.whitening
        self.window_factor = float(interferometer.strain_data.window_factor)
        # A Tukey window has the factor 1 - 5/4 roll_off / duration. Strain that came as a spectrum
        # has a factor of 1 whatever its window was, and then only its stated roll-off tells.
        stated = float(interferometer.strain_data.roll_off)
        self.roll_off = max(stated, 4 / 5 * (1 - self.window_factor) * self.duration)

        self._site = copy.copy(interferometer)
        self._site.strain_data = self._site.power_spectral_density = None
        self._site.calibration_model = self._site.meta_data = None

    def pattern(self, parameters: Parameters) -> tuple[float, float, float]:
        """The response to plus and to cross, and when in the segment the wave's t = 0 arrives."""
        ra, dec, psi, time = (parameters[key] for key in ("ra", "dec", "psi", "geocent_time"))
        antenna_time = time if self._site.reference_time is None else self._site.reference_time
        plus = self._site.antenna_response(ra, dec, antenna_time, psi, "plus")
        cross = self._site.antenna_response(ra, dec, antenna_time, psi, "cross")
        delay = (time - self.start_time) + self._site.time_delay_from_geocenter(ra, dec, time)
        return plus, cross, delay

    def whitened(self, parameters: Parameters, *waves: Polarizations) -> list[np.ndarray]:
        """bilby's ``get_detector_response`` of each wave on the band, times ``whitening``."""
        plus, cross, delay = self.pattern(parameters)
        response = self._time_shift(delay) * self.whitening
        if self.calibration is not None:
            response *= self.calibration.factor(parameters)
        band = self.band
        return [(plus * w["plus"][band] + cross * w["cross"][band]) * response for w in waves]

    def project(
        self,
        parameters: Parameters,
        waveform: Polarizations,
        terms: Sequence[tuple[Polarizations, Polarizations | None]] = (),
    ) -> Projection:
        """Whiten a sample's waveform, and each template's ``terms``, as this detector sees them."""
        # Templates may share a shape, which is then projected once.
        waves = {id(wave): wave for pair in [[waveform], *terms] for wave in pair if wave}
        seen = dict(zip(waves, self.whitened(parameters, *waves.values()), strict=True))
        pairs = [(seen[id(shape)], seen[id(known)] if known else None) for shape, known in terms]
        return Projection(seen[id(waveform)], pairs)

    def products(self, parameters: Parameters, waveform: Polarizations) -> list[float]:
        """<h|h>, and the real and imaginary parts of <h|d>, for the waveform h and the data d."""
        return self.overlaps(self.project(parameters, waveform))

    def overlaps(self, seen: Projection) -> list[float]:
        """The waveform's three ``products``, followed by the ``Overlaps`` of each template."""
        h, data = seen.waveform, self.whitened_data
        overlap = np.vdot(h, data)
        products = [_inner(h, h), overlap.real, overlap.imag]
        for m, o in seen.terms:
            signal, of_known = h, (0.0, 0.0)
            if o is not None:
                signal, of_known = h + o, (_inner(o, data), _inner(o, h + o / 2))
            products += Overlaps(_inner(m, m), _inner(m, data), _inner(m, signal), *of_known)
        return products

    def _time_shift(self, delay: float) -> np.ndarray:
        shift = time_shift(delay, self.frequencies[0], 1 / self.duration, self._bins[-1] + 1)
        return shift if isinstance(self.band, slice) else shift[self._bins]


def _inner(first: np.ndarray, second: np.ndarray) -> float:
    return np.vdot(first, second).real
