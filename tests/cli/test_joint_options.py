import argparse

import pytest

from bilby_memory_hier import InputError
from bilby_memory_hier.cli.joint_options import add_joint_arguments, joint_settings
from bilby_memory_hier.population.joint.settings import JointSettings


def settings(*arguments):
    parser = argparse.ArgumentParser()
    add_joint_arguments(parser)
    return JointSettings(**joint_settings(parser.parse_args(arguments)))


def test_options_reach_the_settings():
    assert settings() == settings("--sampler", "NUTS") == JointSettings()
    found = settings("--sampler", "dynesty", "--event-threshold", "0", "--max-variance", "4")
    assert found == JointSettings(sampler="dynesty", event_threshold=0, max_variance=4)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("--chains 1", "--chains must be 2 or more"),
        ("--draws 0", "--draws must be 4 or more"),
        ("--max-variance nan", "--max-variance must be positive"),
        ("--target-acceptance 1", "between 0 and 1"),
        ("--backend cupy", "GPU|NUTS needs JAX"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(InputError, match=message):
        settings(*arguments.split())
