"""The precessing surrogates of numerical relativity, NRSur7dq4 and NRSur7dq2.

LAL runs both through one routine. They differ in their fits, their length (4300 and 4500 total
masses) and their largest mass ratio (6 and 3), none of which is assumed here. Each call evolves
the whole model and then samples it, so one call serves for any time step and any start.
"""

import math

import lal
import lalsimulation
import numpy as np
from scipy.special import i0

from ...core.errors import InputError, WaveformFailure
from ..binary import Binary
from ..emission import Series, View
from ..settings import WaveformSettings
from ..time_domain import ModeSeries, Sampling
from .lal_time_domain import LalTimeDomain

# Before lalsuite 7.25, NRSur7dq4 read NRSur7dq4.h5, which later versions do not accept.
_DATA_FILES = {"NRSur7dq4": "NRSur7dq4_v1.0.h5", "NRSur7dq2": "NRSur7dq2.h5"}
# Half the length of the filter that samples the strain between the model's steps.
_TAPS = 16
# The latest start, in total masses before the merger, that the dynamics locate well enough.
_LATEST_START = 100


class Surrogate(LalTimeDomain):
    approximants = tuple(_DATA_FILES)

    @classmethod
    def data_file(cls, approximant: str) -> str:
        return _DATA_FILES[approximant]

    def __init__(self, settings: WaveformSettings) -> None:
        # LAL looks for the file once. After a miss, the model fails for the rest of the process.
        name = self.data_file(settings.approximant)
        if lal.FileResolvePath(name) is None:
            raise InputError(
                f"{settings.approximant} needs its data file, {name}. Download it, and add its "
                "folder to the environment variable LAL_DATA_PATH."
            )
        super().__init__(settings)

    @property
    def starts_early(self) -> bool:
        return self.settings.through_gwsignal

    def earlier_start(self, frequency: float) -> float:
        """A start of 0 gives the whole model, and any other below its own is an error."""
        return 0.0

    def strain_and_modes(
        self, binary: Binary, view: View, run: Sampling, wanted: Sampling, length: float
    ) -> tuple[Series, list[ModeSeries]]:
        series = self._modes(binary, min(wanted.step, run.step), wanted.start)
        strain = series.seen(view)
        if wanted.start != run.start:
            strain = _from_time(strain, self._time_at(run.start, binary))
            if _is_rough(strain) or strain.start > -_LATEST_START * binary.mass_seconds:
                strain = self._modes(binary, *run).seen(view)
        values = strain.values[:: round(run.step / strain.step)]
        return Series(values, strain.start, run.step), [series.thinned(wanted.step)]

    def _time_at(self, frequency: float, binary: Binary) -> float:
        """The time at which LAL would start the model from this frequency.

        LAL finds its start time and its reference time by the same rule. So this is the time of
        zero orbital phase in dynamics whose reference is this frequency, which cost a fifth of a
        waveform.
        """
        name = self.settings.approximant
        if frequency > self.settings.spin_frequency:
            raise WaveformFailure(f"{name} cannot start above its reference frequency")
        spins, ratio = np.reshape(binary.spins, (2, 3)), binary.masses[0] / binary.masses[1]
        if ratio < 1:
            spins, ratio = spins[::-1] * [-1, -1, 1], 1 / ratio
        omega = math.pi * frequency * binary.mass_seconds
        try:
            dynamics = lalsimulation.PrecessingNRSurDynamics(
                ratio, *spins.flat, omega, 1, 0, 0, 0, 0, self.settings.lal_dictionary(), self.code
            )
        except RuntimeError as error:
            raise WaveformFailure(
                f"{name} does not reach {frequency:g} Hz for a total mass of "
                f"{binary.total_mass:.4g}: {error}"
            ) from error
        times, phases = dynamics[0].data, dynamics[5].data
        nearest = np.argmin(np.abs(phases))
        return float(times[nearest] - phases[nearest] / omega) * binary.mass_seconds


def _from_time(strain: Series, start: float) -> Series:
    """The same signal, sampled from a later time that lies between two of its samples."""
    first, fraction = divmod(max(start - strain.start, 0) / strain.step, 1)
    lags = np.arange(1 - _TAPS, _TAPS + 1) - fraction
    kaiser = i0(12 * np.sqrt(1 - (lags / _TAPS) ** 2)) / i0(12)
    padded = np.pad(strain.values, (_TAPS - 1, _TAPS), mode="reflect", reflect_type="odd")
    values = np.correlate(padded[int(first) :], np.sinc(lags) * kaiser)
    return Series(values, start, strain.step)


def _is_rough(strain: Series) -> bool:
    """Whether there is too much power near the Nyquist frequency to interpolate.

    That happens outside the surrogate's training range.
    """
    return bool(
        np.linalg.norm(np.diff(strain.values, 12)) / 2**12 > 3e-4 * np.linalg.norm(strain.values)
    )
