import copy
import io
import re
import shutil
import subprocess

import pandas as pd
import pytest

from bilby_memory_hier.files.fit_folder import read_folder
from bilby_memory_hier.report import statements, tables

NAMES = [
    "GW150914_095045",
    "=cmd",
    "1e5",
    "a_b%$",
    "[x]*{#&}~^\\<|>",
    "-- 'é\" α\n\\end{document}",
    "@SUM(1,2)",
    "NA",
]


@pytest.fixture(scope="module")
def summary(report_folder):
    summary = read_folder(report_folder).summary
    summary["events"] = [copy.copy(row) for row in summary["events"] * 6]
    for row, name in zip(summary["events"], NAMES, strict=False):
        row["name"] = name
    summary["warnings"].append(f"About {NAMES[5]}")
    return summary


def test_the_csv_has_the_summarys_numbers_and_keeps_names_as_text(summary):
    table = pd.read_csv(io.StringIO(tables.event_csv(summary)))
    assert list(table["name"][:8]) == [f"'{n}" if n[0] not in "Ga" else n for n in NAMES]
    for row, event in zip(table.itertuples(), summary["events"], strict=True):
        assert row.amplitude_upper == pytest.approx(event["amplitude"]["upper"], rel=1e-14)
        assert row.sign_balance == pytest.approx(event["sign_balance"], rel=1e-14)


def test_latex_gets_no_command_from_a_name(summary):
    text = tables.event_latex(summary)
    assert text.isascii() and r"a\_b\%\$ &" in text
    body = [line for line in text.splitlines() if not line.startswith("%")]
    assert not any(r"\end{document}" in line for line in body)
    rows = [line for line in body if line.endswith("[2pt]")]
    assert [len(re.split(r"(?<!\\)&", row)) for row in rows] == [7] * 84
    assert text.count(r"\begin{tabular}") == 3


def test_the_macros_are_the_terminals_numbers(summary):
    macros = dict(
        re.findall(r"Memory(\w+)\}\{\\ensuremath\{(.*)\}\}", tables.headline_macros(summary))
    )
    for prefix, estimate in (("", summary), ("Paper", summary["paper"])):
        names = ["Mu", "Sigma", "Amplitude", "SharedAmplitude", "LogBayesFactor"]
        found = [" ".join(re.findall(r"[-+\d.]+", macros[prefix + name])) for name in names]
        assert found == list(statements.estimate_rows(summary, estimate).values())
    assert macros["Events"] == "14"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_both_compile_with_no_package(summary, tmp_path):
    macros = tables.headline_macros(summary)
    used = " ".join(f"{name}{{}} ${name}$" for name in re.findall(r"\\Memory\w+", macros))
    body = f"{used}\n\n{tables.event_latex(summary)}"
    (tmp_path / "paper.tex").write_text(
        f"\\documentclass{{article}}\n{macros}\\begin{{document}}\n{body}\\end{{document}}\n"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0 and r"Overfull \vbox" not in run.stdout, run.stdout
