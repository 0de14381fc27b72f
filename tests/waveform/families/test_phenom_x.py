import lalsimulation
import numpy as np
import pytest

from bilby_memory_hier import memory_polarizations
from bilby_memory_hier.waveform import frequency_domain
from bilby_memory_hier.waveform.bands import Grid
from bilby_memory_hier.waveform.binary import Binary
from bilby_memory_hier.waveform.families.phenom_x import PhenomX
from bilby_memory_hier.waveform.family import linked_modes
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.settings import WaveformSettings
from tests.waveform import builders
from tests.waveform.builders import SPIN_TAYLOR, binary, error, generator, whitened

VARIANTS = [
    ("IMRPhenomXPHM", {}),
    ("IMRPhenomXPHM", SPIN_TAYLOR),
    ("IMRPhenomXO4a", {}),
    pytest.param("IMRPhenomXPNR", {}, marks=builders.needs_xpnr),
]
every_variant = pytest.mark.parametrize(("name", "arguments"), VARIANTS)


@every_variant
def test_modes_are_lals(name, arguments):
    family = PhenomX(WaveformSettings.from_generator(generator(name, **arguments)))
    source = Binary.from_parameters(binary(100, 0.4), 20)
    grid = Grid.covering(source, family.settings, separable=True)
    spectra = family.spectra(source, grid)
    ours = np.zeros((len(spectra.modes), 2, len(grid.bins)), dtype=complex)
    for harmonic in spectra.harmonics:
        ours[harmonic.rows, :, : harmonic.values.shape[-1]] += harmonic.values
    head = lalsimulation.SimInspiralChooseFDModes(
        *source.masses, *source.spins, grid.spacing, 20, grid.stop, 20, source.phase,
        source.distance, source.inclination, family.settings.lal_dictionary(), family.code,
    )  # fmt: skip
    series = np.array([mode.data.data for mode in linked_modes(head).values()])
    zero = series.shape[1] // 2
    theirs = grid.pick(np.stack([series[:, zero:], series[:, zero::-1]], axis=1))
    chosen = np.arange(len(grid.bins))[grid.positions[grid.bands[0]]]
    # A tuned model's weaker harmonics are switched on later.
    lowest = 25 if name == "IMRPhenomXPHM" else 36
    chosen = chosen[(grid.frequencies[chosen] > lowest) & (grid.frequencies[chosen] < 400)]
    for rows in (slice(0, 5), slice(5, 12), slice(12, 21)):
        assert error(ours[rows][..., chosen], theirs[rows][..., chosen]) < 0.005


@pytest.mark.parametrize(
    "changes",
    [
        dict(mass_1=40, mass_2=40, a_1=0.9, tilt_1=0.5),
        dict(mass_1=25, mass_2=45),
        dict(a_1=0, a_2=0, theta_jn=0),
        dict(theta_jn=np.pi),
        dict(mass_1=66, mass_2=5, a_1=0.95, tilt_1=np.pi, tilt_2=0),
        dict(mass_1=141, mass_2=21, a_1=0.655, tilt_1=0.866, a_2=0.626, tilt_2=0.918),
        dict(a_1=1e-9, a_2=1e-9),
    ],
    ids=["tie", "swapped", "face-on", "face-off", "J against L", "no ringdown tilt", "tiny spins"],
)
@every_variant
def test_corners_pass_the_frame_check(name, arguments, changes):
    memory = memory_polarizations(binary(**changes), generator(name, **arguments))
    assert np.isfinite(memory["plus"]).all() and np.isfinite(memory["cross"]).all()


@pytest.mark.parametrize(
    "changes",
    [
        dict(mass_1=40, mass_2=40, a_1=0.9, tilt_1=0.5),
        dict(mass_1=40, mass_2=40, a_2=0.9, tilt_1=0, tilt_2=0),
        dict(mass_1=25, mass_2=45),
        dict(mass_1=300, mass_2=100, a_1=0.9, theta_jn=0.2),
        dict(mass_1=14, mass_2=10),
    ],
    ids=["tie", "aligned tie", "swapped", "heavy", "reference before the start"],
)
@every_variant
def test_without_multibanding_the_shortcuts_give_the_waveform(
    name, arguments, changes, monkeypatch
):
    """Far inside the frame check's tolerance, and with no second try."""
    monkeypatch.setattr(frequency_domain, "_TOLERANCE", 0.004)
    monkeypatch.setattr(PhenomX, "exact_twin", lambda *_: None)
    exact = dict(arguments, PhenomXHMThresholdMband=0, PhenomXPHMThresholdMband=0)
    # LAL's antisymmetric phase depends on the frequency grid, by up to 0.7% of the waveform.
    exact["PhenomXAntisymmetricWaveform"] = 0
    family = PhenomX(WaveformSettings.from_generator(generator(name, **exact)))
    assert (
        len(family.checked_radiation(Binary.from_parameters(binary(**changes), 20)).emission.modes)
        == 21
    )


@every_variant
def test_random_binaries_pass_the_frame_check(name, arguments):
    rng, memory = np.random.default_rng(3), MemoryWaveform(generator(name, rate=1024, **arguments))
    for _ in range(25):
        signal = memory.signal(builders.random_binary(rng, rng.uniform(50, 400)))
        assert 0 < np.linalg.norm(whitened(signal.memory, 4)) < np.inf


@pytest.mark.parametrize(
    "arguments",
    [
        dict(PhenomXPrecVersion=104),
        dict(PhenomXHMReleaseVersion=122019),
        dict(mode_array=[[2, 2], [3, 3]]),
        dict(reference_frequency=50.0),
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_waveform_arguments_are_honoured(arguments):
    parameters = binary(100, 0.3)
    found = whitened(memory_polarizations(parameters, generator(**arguments)), 4)
    long = generator(duration=16, minimum_frequency=7.0, **arguments)
    expected = -whitened(builders.brute_force_memory(parameters, long), 16)
    default = whitened(memory_polarizations(parameters, generator()), 4)
    assert error(found, expected) < min(0.01, error(default, expected) / 2)


def test_a_template_spoilt_by_multibanding_is_not_a_frame_error():
    parameters, coarse = binary(), dict(PhenomXHMThresholdMband=0.5, PhenomXPHMThresholdMband=0.5)
    rough, fine = (MemoryWaveform(generator(**x)).signal(parameters) for x in (coarse, {}))
    assert error(whitened(rough.oscillatory, 4), whitened(fine.oscillatory, 4)) > 0.02
    assert error(whitened(rough.memory, 4), whitened(fine.memory, 4)) < 0.002
