"""The manual's first examples run, and its links lead somewhere."""

import argparse
import re

import numpy as np
import pytest

import bilby_memory_hier
from tests.manual import ROOT, commands_in, python_blocks, run_command, run_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_getting_started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page("getting-started.md")
    assert "Forecast" in (tmp_path / "my_fit" / "report.html").read_text()


def test_the_source_models_example():
    names = {}
    exec("\n".join(python_blocks("models.md")), names)
    plain = names["generator"].frequency_domain_strain(names["source"] | {"memory_amplitude": 0})
    added = names["signal"]["plus"] - plain["plus"]
    np.testing.assert_allclose(added, names["memory"]["plus"], rtol=0, atol=1e-9 * abs(added).max())


class Parsed(BaseException):
    """Stops a command once it has accepted its arguments."""


def test_every_command_that_a_page_shows_is_accepted(monkeypatch):
    def stopping(parse):
        def parse_and_stop(*arguments):
            parse(*arguments)
            raise Parsed

        return parse_and_stop

    for method in ("parse_args", "parse_intermixed_args"):
        monkeypatch.setattr(
            argparse.ArgumentParser, method, stopping(getattr(argparse.ArgumentParser, method))
        )
    text = "".join(page.read_text() for page in PAGES)
    commands = commands_in("".join(re.findall(r"^```(?:ba)?sh\n(.*?)^```", text, re.M | re.S)))
    assert len({words[0] for words in commands}) == 6
    for words in commands:
        with pytest.raises(Parsed):
            run_command(*words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), flags=re.M) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{name}#{anchor}")
    assert not broken


def documented():
    """The dotted names on the API page, without the package's own."""
    text = (ROOT / "docs" / "api.md").read_text()
    return set(re.findall(r"^\.\. auto\w+:: bilby_memory_hier\.(\S+)", text, flags=re.M))


def test_the_api_page_has_every_public_name():
    assert set(bilby_memory_hier.__all__) - documented() == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_api_page_has_every_name_that_an_example_imports(page):
    imports = re.findall(r"^from bilby_memory_hier\.?(\S*) import (.*)", page.read_text(), re.M)
    names = {
        f"{module}.{name}".lstrip(".") for module, listed in imports for name in listed.split(", ")
    }
    assert names - documented() == set()


def test_the_changelog_and_the_citation_have_the_packages_version():
    version = bilby_memory_hier.__version__
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
