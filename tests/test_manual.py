"""The manual's first examples run, and its links lead somewhere."""

import importlib
import re
import shlex

import numpy as np
import pytest

from tests.manual import ROOT, code_blocks, python_blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_getting_started(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(code_blocks("getting-started.md", "bash")).splitlines():
        name, *arguments = shlex.split(line)
        module = importlib.import_module(name.replace("bilby_memory_", "bilby_memory_hier.cli."))
        assert module.main(arguments) == 0
    assert "Forecast" in (tmp_path / "my_fit" / "report.html").read_text()


def test_api():
    names = {}
    exec("\n".join(python_blocks("api.md")), names)
    plain = names["generator"].frequency_domain_strain(names["source"] | {"memory_amplitude": 0})
    added = names["signal"]["plus"] - plain["plus"]
    np.testing.assert_allclose(added, names["memory"]["plus"], rtol=0, atol=1e-9 * abs(added).max())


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
