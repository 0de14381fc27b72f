"""A family from outside the package, by a call and by an entry point."""

import bilby
import lal
import lalsimulation
import numpy as np
import pytest

from bilby_memory_hier import InputError, memory_polarizations, register_family
from bilby_memory_hier.waveform import families
from bilby_memory_hier.waveform.time_domain import ModeSeries, TimeDomainFamily
from tests.waveform.builders import binary, error, generator, whitened


def quiet_source(frequency_array, mass_1, mass_2, luminosity_distance, a_1, tilt_1, phi_12, a_2,
                 tilt_2, phi_jl, theta_jn, phase, **arguments):  # fmt: skip
    """A model that LAL does not know: IMRPhenomTHM at half its strength."""
    return bilby.gw.source.lal_binary_black_hole(
        frequency_array, mass_1, mass_2, 2 * luminosity_distance, a_1, tilt_1, phi_12, a_2, tilt_2,
        phi_jl, theta_jn, phase, **arguments | {"waveform_approximant": "IMRPhenomTHM"},
    )  # fmt: skip


class Quiet(TimeDomainFamily):
    approximants = ("QuietTHM",)

    def modes(self, binary, step, frequency):
        head = mode = lalsimulation.SimInspiralChooseTDModes(
            0, step, *binary.masses, *binary.spins, frequency, 20, 2 * binary.distance,
            lal.CreateDict(), 5, lalsimulation.IMRPhenomTHM,
        )  # fmt: skip
        found = {}
        while mode:
            found[mode.l, mode.m], mode = mode.mode.data.data, mode.next
        return ModeSeries(tuple(found), np.array([*found.values()]), float(head.mode.epoch), step)


def by_call(folder, monkeypatch):
    register_family(Quiet)


def by_entry_point(folder, monkeypatch):
    package = folder / "quiet-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: quiet\nVersion: 1.0\n")
    entry = f"[bilby_memory_hier.families]\nQuietTHM = {__name__}:Quiet\n"
    (package / "entry_points.txt").write_text(entry)
    monkeypatch.syspath_prepend(folder)


@pytest.mark.parametrize("plug_in", [by_call, by_entry_point])
def test_half_the_strain_has_a_quarter_of_the_memory(plug_in, tmp_path, monkeypatch):
    monkeypatch.setattr(families, "_FAMILY_OF", dict(families._FAMILY_OF))
    source, waveforms = (
        binary(approximant="IMRPhenomTHM"),
        generator("QuietTHM", source=quiet_source),
    )
    with pytest.raises(InputError, match="no family is registered"):
        memory_polarizations(source, waveforms)
    plug_in(tmp_path, monkeypatch)
    expected = whitened(memory_polarizations(source, generator("IMRPhenomTHM")), 4) / 4
    assert error(whitened(memory_polarizations(source, waveforms), 4), expected) < 1e-9
