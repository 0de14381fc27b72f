"""The page as headless Chromium lays it out, at a desktop's width and a phone's."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from bilby_memory_hier.report.statements import headline_text
from tests.report.builders import MARKUP

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="chromium is not on PATH")

WIDTHS = (1200, 360)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
# Each frame is one width: Chromium's own window cannot be as narrow as a phone.
PROBE = """<pre id="found"></pre><script>
const views = document.querySelectorAll("iframe");
onload = () => found.textContent = JSON.stringify([...views].map(f => {
  const page = f.contentDocument, all = query => [...page.querySelectorAll(query)];
  const column = n => all("#event-table tbody tr").map(row => row.cells[n].textContent);
  const seen = {
    title: page.title,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: all("img").map(image => image.naturalWidth),
    names: all("#event-table .name").map(cell => cell.textContent),
    amplitude: page.querySelector("#amplitude .value").textContent,
    warnings: all("#warnings li").map(item => item.textContent),
    brokenLinks: all("nav a").filter(link => !page.querySelector(link.hash)).length,
    influence: column(6),
  };
  all("#event-table th")[4].click();
  return {...seen, sorted: column(4)};
}));
</script>"""


@pytest.fixture(scope="module")
def views(report_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    page = html.escape((report_folder / "report.html").read_text())
    frames = "".join(f'<iframe width="{width}" srcdoc="{page}"></iframe>' for width in WIDTHS)
    (folder / "probe.html").write_text(f'<meta charset="utf-8">{frames}{PROBE}')
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile, address = f"--user-data-dir={folder / 'profile'}", (folder / "probe.html").as_uri()
    dom = subprocess.run(
        [BROWSER, *FLAGS.split(), *as_root, profile, address],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    found = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', dom)[1]))
    return dict(zip(WIDTHS, found, strict=True))


@pytest.mark.parametrize("width", WIDTHS)
def test_the_page_fits_and_shows_the_fit(views, width, report_folder):
    view, summary = views[width], json.loads((report_folder / "summary.json").read_text())
    assert view["overflow"] == view["brokenLinks"] == 0
    assert len(view["images"]) == 3 and min(view["images"]) > 300
    assert view["amplitude"].replace("−", "-").strip() == headline_text(summary, "amplitude")
    assert view["warnings"] == summary["warnings"]


def test_names_stay_text(views):
    assert MARKUP in views[1200]["names"]
    assert views[1200]["title"] == "Gravitational-wave memory in 14 events"


def test_the_table_starts_by_influence_and_sorts_on_a_click(views):
    for key in ("influence", "sorted"):
        values = [float(text.replace("−", "-")) for text in views[1200][key]]
        assert values == sorted(values, reverse=True) and len(values) == 14
