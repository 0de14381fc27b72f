import logging

from bilby_memory_hier.cli.command import command

LOG = logging.getLogger("bilby_memory_hier.population.catalog")


@command
def main(argv):
    LOG.debug("a detail")
    LOG.info("using %s", "a label")
    LOG.warning("skipping a row")
    return 0


def test_a_command_shows_the_log_once_and_leaves_the_library_quiet(capsys, caplog):
    for _ in range(2):
        assert main() == 0
        assert capsys.readouterr() == ("", "using a label\nskipping a row\n")
    LOG.info("from Python")
    assert (capsys.readouterr().err, caplog.messages) == ("", [])
    LOG.warning("from Python")
    assert caplog.messages == ["from Python"]
