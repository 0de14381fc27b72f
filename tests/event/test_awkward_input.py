"""Options that nothing would use, and files or file systems that are out of the ordinary."""

import errno
import fcntl
import gzip
import shlex
from inspect import signature

import bilby
import h5py
import numpy as np
import pytest

from bilby_memory_hier import InputError, add_memory, load_posteriors
from bilby_memory_hier.cli.reweight import main
from bilby_memory_hier.core.amplitude import MEAN
from bilby_memory_hier.event.options import Options
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses
from tests.event import builders
from tests.event.builders import GPS, NAMES, RATE, START, TRUTH, Run, arguments_for, assert_columns


@pytest.mark.parametrize(
    "option, message",
    [
        ("--seed 3", "--seed chooses the samples that --max-samples keeps"),
        ("--samples-per-job 5", "are for --condor"),
        ("--condor-option a=b", "are for --condor"),
        ("--channel H1=STRAIN", "no use for --channel H1"),
        ("--calibration L1=curves.h5", "no use for --calibration L1"),
        ("--minimum-frequency H2=30", "no use for --minimum-frequency H2"),
        ("--data-dump {dump}", "no use for --data-dump"),
        ("--waveform-argument PhenomXPrecVerson=102", "PhenomXPrecVerson"),
        ("--waveform-argument PhenomXHMReleaseVersion=2019", "is 2019, not one of"),
        ("--waveform-argument mode_array=all", "not a list of (l, m) pairs"),
        ("--template ramp", "no template ramp"),
    ],
)
def test_an_option_is_used_or_refused(run, result, data, capsys, option, message):
    builders.interferometers().to_pickle(str(result.parent), "data")
    option = option.format(dump=result.with_name("data_H1L1.pkl"))
    assert main([str(result), *arguments_for(data), *shlex.split(option)]) == 1
    assert message in capsys.readouterr().err and MEAN not in read_analyses(result)[0].columns


def test_among_several_files_an_option_needs_only_one_user(run, result, data, tmp_path, capsys):
    alone = Run.of(builders.likelihood(builders.interferometers(names=["H1"])))
    alone.save(tmp_path / "H1.hdf5")
    arguments = [str(tmp_path), "--overwrite", *arguments_for(data), "--minimum-frequency"]
    assert main([*arguments, "L1=20"]) == 0
    assert capsys.readouterr().out.count("no use for --minimum-frequency L1") == 1
    assert main([*arguments, "V1=20"]) == 1
    assert "no file had any use for --minimum-frequency V1" in capsys.readouterr().err


def test_keywords_are_checked_too(run, result):
    with pytest.raises(InputError, match="by detector"):
        reweight_file(result, psd="a.txt")
    # The signature is written out, and must keep up with the command's options.
    taken = {name: each.default for name, each in signature(reweight_file).parameters.items()}
    assert taken.keys() - {"path"} == vars(Options()).keys() - {"several_files"}
    assert Options.from_arguments(taken) == Options()
    with pytest.raises(InputError, match="npool or pool"):
        add_memory(run.posterior, run.likelihood, npool=2, pool=object())


def test_weights_count_in_the_summary_and_go_with_a_subset(run, data, tmp_path):
    counts = np.array([3, 0, 1, 2])
    weighted = run.posterior.assign(weights=counts / 7)
    (outcome,) = reweight_file(path := run.save(tmp_path / "a.hdf5", weighted), **data)
    repeated = add_memory(run.posterior.loc[np.repeat(range(4), counts)], run.likelihood)
    for key in ("memory_snr", "log_bayes_factor", "amplitude", "probability_positive"):
        assert outcome.record["summary"][key] == pytest.approx(
            repeated.attrs["record"]["summary"][key]
        )
    reweight_file(path, max_samples=3, output=tmp_path / "b.hdf5")
    (copy,) = read_analyses(tmp_path / "b.hdf5")
    assert copy.read(["weights"]).weights.tolist() == [3 / 7, 1 / 7, 2 / 7]
    assert copy.record["summary"]["amplitude"] == pytest.approx(
        outcome.record["summary"]["amplitude"]
    )


def test_a_failed_row_counts_as_left_out(run):
    samples = builders.draw(2).iloc[np.arange(100) % 2].reset_index(drop=True)
    samples.loc[0, "a_1"] = np.nan
    with_it, without = (
        add_memory(frame, run.likelihood).attrs["record"]["summary"]
        for frame in (samples, samples[1:])
    )
    assert (with_it["failed"], without["failed"]) == (1, 0)
    for key in ("memory_snr", "log_bayes_factor", "effective_samples", "amplitude"):
        assert with_it[key] == pytest.approx(without[key], rel=1e-9)


def test_gwsignal_gets_none_of_lals_guessed_arguments(data, tmp_path):
    waveforms = bilby.gw.waveform_generator.GWSignalWaveformGenerator(
        duration=4, sampling_frequency=RATE, waveform_arguments=builders.ARGUMENTS
    )
    run = Run.of(builders.likelihood(builders.interferometers(1.0), waveforms), builders.draw(2))
    (outcome,) = reweight_file(path := run.save(tmp_path / "a.hdf5"), **data)
    assert outcome.record["settings"]["guessed"]["roll_off"] == 1
    assert_columns(path, run.expected, 1e-4)


@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_file_that_is_open_in_this_process(run, result, data, mode):
    with h5py.File(result, mode):
        reweight_file(result, **data)
    with h5py.File(result, mode):
        assert_columns(load_posteriors(result, population=False)[0], run.expected)


def test_a_file_system_without_flock(run, result, data, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    reweight_file(result, **data)
    assert_columns(result, run.expected)
    assert list(result.parent.iterdir()) == [result]


@pytest.mark.parametrize("stem", ["x" * 250, "\N{GREEK SMALL LETTER MU}" * 125], ids=["x", "mu"])
def test_the_longest_name_in_the_events_own_folder(run, result, data, capsys, stem):
    path = result.rename(result.with_name(f"{stem}.hdf5"))
    for status in ("1 done", "1 skipped"):
        assert main([str(path.parent), "--outdir", str(path.parent), *arguments_for(data)]) == 0
        assert status in capsys.readouterr().out
    assert_columns(path, run.expected)


def test_an_injection_in_the_einstein_telescope(tmp_path):
    detectors = bilby.gw.detector.InterferometerList(["ET"])
    detectors.set_strain_data_from_zero_noise(RATE, 4, START)
    waveforms = builders.generator(minimum_frequency=10.0)
    detectors.inject_signal(dict(TRUTH), waveform_generator=waveforms, raise_error=False)
    run = Run.of(builders.likelihood(detectors, waveforms), builders.draw(2))
    reweight_file(path := run.save(tmp_path / "a.hdf5"))
    assert_columns(path, run.expected)


def test_what_save_data_writes(tmp_path):
    detectors = builders.interferometers(roll_off=0.7, band=(27, 300))
    detectors[0].strain_data.notch_list = [(45.0, 55.0)]
    detectors[0].strain_data._frequency_mask_updated = False
    detectors.save_data(str(tmp_path), "run")
    run = Run.of(builders.likelihood(detectors))
    psd = {name: tmp_path / f"{name}_run_asd.dat" for name in NAMES}
    files = dict(strain=dict.fromkeys(NAMES, tmp_path), psd=psd)
    reweight_file(path := run.save(tmp_path / "a.hdf5"), **files)
    assert_columns(path, run.expected)
    strain = tmp_path / "L1_run_frequency_domain_data.dat"
    strain.write_text("".join(strain.read_text().splitlines(True)[:900]))
    with pytest.raises(InputError, match="has 899 frequencies"):
        reweight_file(path, overwrite=True, **files)


def test_gwoscs_text_strain(run, result, data, tmp_path):
    for name in NAMES:
        header = (
            f"Gravitational wave strain for GW170817_R1 for {name} (see http://losc.ligo.org)\n"
            f"This file has {RATE} samples per second\nstarting GPS {GPS} duration 32"
        )
        path = tmp_path / f"{name[0]}-{name}_GWOSC_4KHZ_R1-{GPS}-32.txt.gz"
        with gzip.open(path, "wt", compresslevel=1) as file:
            np.savetxt(file, builders.raw_strain(name).values, header=header)
    reweight_file(result, strain=dict.fromkeys(NAMES, tmp_path), psd=data["psd"])
    assert_columns(result, run.expected)
    with pytest.raises(InputError, match="holds the strain of L1"):
        reweight_file(result, strain=dict.fromkeys(NAMES, path), psd=data["psd"], overwrite=True)
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="truncated or damaged"):
        reweight_file(
            result, strain=dict.fromkeys(NAMES, tmp_path), psd=data["psd"], overwrite=True
        )


def test_files_without_a_posterior_say_so_and_stop_no_other(run, result, data, tmp_path, capsys):
    unfinished = run.result()
    unfinished.posterior = None
    for name in ("early.hdf5", "early.json"):
        unfinished.save_to_file(str(tmp_path / name))
    chains = {"chain_0": builders.draw().to_records(index=False)}
    builders.write_summary(tmp_path / "chains.h5", {"run": {"mcmc_chains": chains}})
    assert main([str(tmp_path), *arguments_for(data)]) == 1
    errors = capsys.readouterr().err
    assert errors.count("saved before its posterior") == 2 and "holds mcmc_chains" in errors
    assert_columns(result, run.expected)
