import numpy as np
import pytest

from bilby_memory_hier import (
    InputError,
    binary_black_hole_with_memory,
    memory_polarizations,
    ringdown_polarizations,
)
from bilby_memory_hier.core.radiation.harmonics import modes_up_to
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.ringdown import includes_ringdown
from bilby_memory_hier.waveform.templates import as_template, missing_ringdown, without_ringdown
from tests.waveform.builders import SPIN_TAYLOR, binary, error, generator, random_binary, whitened

WITHOUT_20 = dict(mode_array=[mode for mode in modes_up_to(4) if mode != (2, 0)])
NO_SPIN = dict(a_1=0.0, a_2=0.0)


def ringdown(parameters, waveforms):
    return whitened(ringdown_polarizations(parameters, waveforms), 4)


def bias(parameters, waveforms):
    """What the ringdown adds to A, and how well its polarisation matches the memory's."""
    signal = MemoryWaveform(waveforms).signal(parameters)
    memory, known = whitened(signal.memory, 4), whitened(missing_ringdown(signal), 4)
    main = [np.linalg.eigh((x @ x.conj().T).real)[1][:, -1] for x in (memory, known)]
    return np.vdot(memory, known).real / np.vdot(memory, memory).real, abs(main[0] @ main[1])


def surrogates_own(parameters):
    whole, bare = (generator("NRSur7dq2", **x) for x in ({}, WITHOUT_20))
    own = [whitened(x.frequency_domain_strain(parameters), 4) for x in (whole, bare)]
    return own[0] - own[1], ringdown(parameters, bare)


def test_matches_the_surrogates_mode_for_binaries_not_fitted(surrogate):
    rng, errors = np.random.default_rng(3), []
    for _ in range(6):
        spins = dict(zip(["a_1", "a_2"], rng.uniform(0, 0.7, 2), strict=True))
        tilts = dict(zip(["tilt_1", "tilt_2"], np.pi * rng.integers(2, size=2), strict=True))
        own, ours = surrogates_own(binary(100, rng.uniform(0.5, 1), **spins, **tilts))
        errors.append(error(ours, own))
    assert max(errors) < 0.2 and np.mean(errors) < 0.1


def test_turns_as_the_surrogates_mode_does(surrogate):
    tilted = dict(a_1=0.3, a_2=0.0, tilt_1=1.7, theta_jn=1.3)
    # The spins in the plane add a part that turns with the orbit, and cancels over its phase.
    pairs = [surrogates_own(binary(100, 0.5, **tilted, phase=x)) for x in np.arange(4) * np.pi / 2]
    own, ours = np.mean(pairs, axis=0)
    unturned = np.array([np.linalg.norm(ours) / np.linalg.norm(ours[0]) * ours[0], 0 * ours[1]])
    assert error(ours, own) < 0.2 < 0.4 < error(unturned, own)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("IMRPhenomXPHM", {}),
        ("IMRPhenomXPHM", SPIN_TAYLOR),
        ("IMRPhenomXO4a", {}),
        ("IMRPhenomTPHM", {}),
        ("IMRPhenomPv2", {}),
        ("IMRPhenomXHM", {}),
        ("IMRPhenomHM", {}),
    ],
)
def test_has_the_memorys_sign_and_polarisation_in_every_frame(name, arguments):
    waveforms = generator(name, **arguments)
    # The surrogate's own mode gives 0.56 in this noise. No clock or basis may change that.
    assert bias(binary(90, 1.0, name, **NO_SPIN), waveforms)[0] == pytest.approx(0.56, abs=0.07)
    for turn in (0.5, 2.5):
        added, match = bias(binary(90, 0.7, name, theta_jn=1.2, phi_jl=turn), waveforms)
        assert 0.25 < added < 0.85 and match > 0.99


def test_depends_neither_on_the_other_modes_nor_on_the_holes_order():
    source = binary(80, 0.4, "IMRPhenomXHM")
    expected = ringdown(source, generator("IMRPhenomXHM"))
    only_22 = generator("IMRPhenomXHM", mode_array=[[2, 2], [2, -2]])
    assert error(ringdown(source, only_22), expected) < 1e-3
    swapped = source | {
        f"{key}_{i}": source[f"{key}_{3 - i}"] for key in ("mass", "a", "tilt") for i in (1, 2)
    }
    assert error(ringdown(swapped, generator("IMRPhenomXHM")), expected) < 1e-3


def test_beyond_the_fit_it_tends_to_the_plunge_and_falls_with_spin():
    def size(mass_ratio, **spins):
        source = binary(100, mass_ratio, "IMRPhenomXHM", **NO_SPIN | spins)
        nu = mass_ratio / (1 + mass_ratio) ** 2
        return np.linalg.norm(ringdown(source, generator("IMRPhenomXHM"))) / nu

    by_ratio = [size(ratio) for ratio in (1, 1 / 2, 1 / 4, 1 / 10, 1 / 50, 1 / 100)]
    assert np.all(np.diff(by_ratio) > 0) and by_ratio[-1] < 1.05 * by_ratio[-2]
    spins = [(0.99, np.pi), (0.5, np.pi), (0, 0), (0.5, 0), (0.9, 0), (0.99, 0)]
    by_spin = [size(1 / 10, a_1=a, tilt_1=tilt) for a, tilt in spins]
    assert np.all(np.diff(by_spin) < 0) and by_spin[-1] < by_spin[2] / 10


def test_any_binary_gets_a_finite_mode_within_the_band():
    rng, waveforms = np.random.default_rng(0), generator(maximum_frequency=500.0)
    outside = (waveforms.frequency_array < 20) | (waveforms.frequency_array > 500)
    for total_mass in np.geomspace(8, 600, 12):
        found = np.array(
            [*ringdown_polarizations(random_binary(rng, total_mass), waveforms).values()]
        )
        assert np.isfinite(found).all() and found.any() and not found[:, outside].any()


@pytest.mark.parametrize(
    ("name", "arguments", "has_20", "has_32"),
    [
        ("IMRPhenomXPHM", {}, False, True),
        ("IMRPhenomXPHM", dict(axisymmetric_ringdown=True), True, True),
        ("IMRPhenomXPHM", dict(mode_array=[[2, 2], [3, 3]]), False, False),
        ("IMRPhenomTPHM", {}, False, False),
        ("NRSur7dq2", {}, True, True),
        ("NRSur7dq2", WITHOUT_20, False, True),
    ],
)
def test_a_models_modes_are_its_coprecessing_ones(name, arguments, has_20, has_32, request):
    if name == "NRSur7dq2":
        request.getfixturevalue("surrogate")
    waveforms = generator(name, source=binary_black_hole_with_memory, **arguments)
    model, source = MemoryWaveform(waveforms).model, binary(100)
    assert model.has_ringdown == includes_ringdown(waveforms.waveform_arguments) == has_20
    assert model.record(source, 0.0)["has_32_mode"] == has_32
    assert ringdown(source, waveforms).any() != has_20


@pytest.mark.parametrize("amplitude", [0.0, 2.0])
@pytest.mark.parametrize("name", ["IMRPhenomXPHM", "NRSur7dq2"])
def test_the_source_model_adds_it_once_when_asked(name, amplitude, request):
    if name == "NRSur7dq2":
        request.getfixturevalue("surrogate")
    source, plain = binary(100, memory_amplitude=amplitude), generator(name)
    strain = {}
    for asked in (True, False):
        ours = generator(name, source=binary_black_hole_with_memory, axisymmetric_ringdown=asked)
        strain[asked] = whitened(ours.frequency_domain_strain(source), 4)
    memory = whitened(memory_polarizations(source, plain, "completed"), 4)
    expected = whitened(plain.frequency_domain_strain(source), 4) + amplitude * memory
    assert error(strain[False], expected) < 1e-4
    np.testing.assert_allclose(strain[True] - strain[False], ringdown(source, plain), atol=1e-12)


@pytest.mark.parametrize("value", ["False", 2, None, [True]])
def test_the_argument_is_true_or_false(value):
    waveforms = generator(source=binary_black_hole_with_memory, axisymmetric_ringdown=value)
    with pytest.raises(InputError, match="axisymmetric_ringdown must be True or False"):
        waveforms.frequency_domain_strain(binary(memory_amplitude=1.0))


def test_it_can_be_turned_off():
    signal, completed = MemoryWaveform(generator()).signal(binary()), as_template("completed")
    (plain,) = without_ringdown([completed])
    assert plain.name == "completed" and completed.terms(signal)[1] is not None
    assert plain.terms(signal) == (signal.memory, None)


def test_a_waveform_without_a_quadrupole_is_refused():
    with pytest.raises(InputError, match="no l = 2 modes"):
        ringdown(
            binary(approximant="IMRPhenomXHM"),
            generator("IMRPhenomXHM", mode_array=[[3, 3], [3, -3]]),
        )
