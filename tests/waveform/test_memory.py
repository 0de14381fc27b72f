import pickle

import bilby
import numpy as np
import pandas as pd
import pytest
from bilby.gw import source

from bilby_memory_hier import InputError, memory_polarizations
from bilby_memory_hier.core.errors import WaveformFailure
from bilby_memory_hier.waveform.memory import MemoryWaveform
from tests.waveform.builders import binary, error, generator, whitened


def test_zero_outside_the_waveforms_band():
    waveforms = generator(minimum_frequency=24.0, maximum_frequency=300.0)
    inside = (waveforms.frequency_array >= 24) & (waveforms.frequency_array <= 300)
    np.testing.assert_array_equal(memory_polarizations(binary(), waveforms)["plus"] != 0, inside)


def test_falls_with_distance_and_takes_any_of_bilbys_parameters():
    near = binary()
    far = dict(near, luminosity_distance=1200.0, total_mass=65.0, mass_ratio=0.6)
    far["cos_theta_jn"] = np.cos(far.pop("theta_jn"))
    del far["mass_1"], far["mass_2"]
    found, expected = (whitened(memory_polarizations(x, generator()), 4) for x in (far, near))
    assert error(3 * found, expected) < 1e-6


def test_a_quarter_turn_of_phase_flips_the_quadrupole_but_not_the_memory():
    memory = MemoryWaveform(generator("IMRPhenomXAS"))
    first, second = (
        memory.signal(binary(approximant="IMRPhenomXAS", phase=x)) for x in (0.2, 0.2 + np.pi / 2)
    )
    assert error(-whitened(first.oscillatory, 4), whitened(second.oscillatory, 4)) < 1e-9
    assert error(whitened(first.memory, 4), whitened(second.memory, 4)) < 1e-9


def test_takes_a_row_of_a_posterior_with_complex_snrs():
    row = pd.DataFrame([binary(H1_matched_filter_snr=9 + 1j)]).iloc[0]
    found, expected = (memory_polarizations(x, generator())["plus"] for x in (row, binary()))
    np.testing.assert_array_equal(found, expected)


def test_pickles_after_use():
    memory = MemoryWaveform(generator())
    expected = memory.signal(binary()).memory["plus"]
    copy = pickle.loads(pickle.dumps(memory))
    np.testing.assert_array_equal(copy.signal(binary()).memory["plus"], expected)


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (source.lal_binary_black_hole_relative_binning, dict(fiducial=0, frequency_bin_edges=[20])),
        (source.binary_black_hole_frequency_sequence, dict(frequencies=np.array([20, 1024]))),
        (source.binary_black_hole_roq, dict(frequency_nodes=[20, 1024], linear_indices=[0])),
    ],
)
def test_sparse_sources_give_the_full_grids_memory(model, arguments):
    found = memory_polarizations(binary(), generator(source=model, **arguments))
    np.testing.assert_array_equal(
        found["plus"], memory_polarizations(binary(), generator())["plus"]
    )


@pytest.mark.parametrize("name", ["IMRPhenomXPHM", "IMRPhenomTPHM"])
@pytest.mark.parametrize("delay", [0.0, 2e-4])
def test_a_source_of_ones_own_must_pass_the_frame_check(name, delay):
    def own(
        f, mass_1, mass_2, luminosity_distance, a_1, tilt_1, phi_12, a_2, tilt_2, phi_jl, theta_jn,
        phase, **kwargs,
    ):  # fmt: skip
        given = (mass_1, mass_2, luminosity_distance, a_1, tilt_1, phi_12, a_2, tilt_2, phi_jl)
        strain = source.lal_binary_black_hole(f, *given, theta_jn, phase, **kwargs)
        return {key: h * np.exp(2j * np.pi * f * delay) for key, h in strain.items()}

    if delay:
        with pytest.raises(InputError, match="frame check failed"):
            memory_polarizations(binary(), generator(name, source=own))
    else:
        found, expected = (
            memory_polarizations(binary(), generator(name, source=x)) for x in (own, None)
        )
        np.testing.assert_array_equal(found["plus"], expected["plus"])


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("TaylorF2", "no merger"),
        ("IMRPhenomPv2_NRTidalv2", "binary black holes"),
        ("IMRPhenomXYZ", "no such model"),
        ("IMRPhenomPv3HM", "frame check failed"),
    ],
)
def test_unsupported_models_are_refused_by_name(name, reason):
    with pytest.raises(InputError, match=reason) as raised:
        memory_polarizations(binary(200), generator(name))
    assert name in str(raised.value)


def test_a_binary_past_the_size_limit_is_refused():
    with pytest.raises(InputError, match="masses are too small"):
        memory_polarizations(binary(0.5), generator())
    assert memory_polarizations(binary(2, 1), generator())["plus"].any()


def test_other_sources_are_refused():
    with pytest.raises(InputError, match="lambda_1"):
        MemoryWaveform(generator(source=source.lal_binary_neutron_star))
    with pytest.raises(InputError, match="frequency-domain source"):
        MemoryWaveform(bilby.gw.WaveformGenerator(4, 1024, time_domain_source_model=lambda t, a: t))


@pytest.mark.parametrize("name", ["IMRPhenomXPHM", "IMRPhenomTPHM"])
@pytest.mark.parametrize("changes", [dict(a_1=1.5), dict(mass_1=np.nan), dict(mass_2=1e-3)])
def test_a_bad_sample_is_a_waveform_failure(name, changes):
    with pytest.raises(WaveformFailure):
        memory_polarizations(binary(**changes), generator(name))
