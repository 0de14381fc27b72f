"""A fit for a paper: the event table as CSV and LaTeX, and the headline numbers as macros."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from ..core import digits
from ..core.quadrature.posterior import AMPLITUDE, MU, SIGMA, Interval, Parameter
from ..files.fit_summary import EventRow, PaperEstimate, Summary
from ..population.checks.background_text import p_value_text, variance_parts
from . import statements

_CSV_COLUMNS = (
    "name",
    "model",
    "template",
    "samples",
    "failed_samples",
    "memory_snr",
    "amplitude_median",
    "amplitude_lower",
    "amplitude_upper",
    "probability_positive",
    "sign_balance",
    "signs_told",
    "log_bayes_factor",
    "log_bayes_factor_error",
    "background_variance",
    "effective_samples",
    "influence",
    "flags",
)
# What a spreadsheet would take for a formula, a number, a date, a truth value or a gap.
_NOT_PLAIN_TEXT = re.compile(r"[\W\d_].*|true|false|inf(inity)?|nan?|n/a|null|none", re.I | re.S)

_LATEX_COLUMNS: dict[str, Callable[[EventRow], str]] = {
    "Event": lambda row: latex_text(row["name"]),
    "Model": lambda row: latex_text(row["model"]),
    "Memory SNR": lambda row: _math(statements.event_cells(row)["memory_snr"]),
    "$A$": lambda row: f"${_interval(row['amplitude'])}$" if row["amplitude"] else "--",
    "$P(A > 0)$": lambda row: _math(statements.event_cells(row)["probability_positive"]),
    "Sign balance": lambda row: _math(statements.event_cells(row)["sign_balance"]),
    r"$\ln B$": lambda row: _math(statements.event_cells(row)["log_bayes_factor"]),
}
# A tabular cannot break across pages, and longtable would need a package.
_ROWS_A_PAGE = 36
_MACRO_NAMES: dict[Parameter, str] = {MU: "Mu", SIGMA: "Sigma", AMPLITUDE: "Amplitude"}

_LATEX_SYMBOLS = {
    **{symbol: f"\\{symbol}" for symbol in "#$%&_{}"},
    **{symbol: f"{{{symbol}}}" for symbol in "[]*-'`"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
_LATEX_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"'}


def event_csv(summary: Summary) -> str:
    """One row for each event, with the summary's full precision."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(_CSV_COLUMNS)
    for event in summary["events"]:
        amplitude: Mapping[str, Any] = event["amplitude"] or {}
        row = {
            **event,
            **{f"amplitude_{key}": value for key, value in amplitude.items()},
            "flags": "; ".join(statements.event_flags(event)),
        }
        writer.writerow(_csv_cell(row.get(column)) for column in _CSV_COLUMNS)
    return text.getvalue()


def _csv_cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would read as a formula or a number."""
    return f"'{value}" if isinstance(value, str) and _NOT_PLAIN_TEXT.fullmatch(value) else value


def event_latex(summary: Summary) -> str:
    """The event table in LaTeX, as plain tabulars that each fit on a page."""
    low, high = summary["bounds"][MU]
    lines = _comments(
        summary,
        f"A has a flat prior from {low:g} to {high:g}: its median and 68% interval.",
        "B is the Bayes factor of A = 1 to A = 0.",
    )
    events = summary["events"]
    for start in range(0, len(events), _ROWS_A_PAGE):
        rows = [
            " & ".join(cell(event) for cell in _LATEX_COLUMNS.values()) + r" \\[2pt]"
            for event in events[start : start + _ROWS_A_PAGE]
        ]
        heading = " & ".join(_LATEX_COLUMNS) + r" \\"
        lines += [r"\par\noindent"] * bool(start)
        lines += [r"\begin{tabular}{llrrrrr}", r"\hline", heading, r"\hline\noalign{\vskip2pt}"]
        lines += [*rows, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def headline_macros(summary: Summary) -> str:
    """The headline numbers as LaTeX macros, which work in text and in mathematics."""
    values = {"Events": str(summary["n_events"]), **_estimate_macros(summary, summary, "")}
    if summary["paper"]:
        values |= _estimate_macros(summary, summary["paper"], "Paper")
    if (background := summary["background"]) and background["rescaled"]:
        error = statements.headline_errors(summary)[SIGMA]
        values["BackgroundEvents"] = str(background["n_events"])
        values["BackgroundVariance"] = r" \pm ".join(variance_parts(background))
        values["PValue"] = re.sub("[<>]", r"{\g<0>}", p_value_text(background))
        values["RescaledSigma"] = _interval(background["rescaled"][SIGMA], error)
    lines = _comments(summary, "Intervals are medians with the distances to 84% and to 16%.")
    for name, value in values.items():
        lines.append(rf"\newcommand{{\Memory{name}}}{{\ensuremath{{{value}}}}}")
    return "\n".join(lines) + "\n"


def _estimate_macros(
    summary: Summary, estimate: Summary | PaperEstimate, prefix: str
) -> dict[str, str]:
    errors = statements.headline_errors(summary)
    values = {word: _interval(estimate[name], errors[name]) for name, word in _MACRO_NAMES.items()}
    values["SharedAmplitude"] = _interval(estimate["shared_amplitude"], errors[MU])
    values["LogBayesFactor"] = digits.log_bayes_factor_text(
        estimate["log_bayes_factor_memory"], summary["log_bayes_factor_error"]
    )
    return {f"{prefix}{name}": value for name, value in values.items()}


def latex_text(text: str) -> str:
    """Text that any LaTeX prints as it is. A character that its fonts lack becomes its code."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", text)))


def _latex_character(character: str) -> str:
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return _LATEX_SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and (accent := _LATEX_ACCENTS.get(marks)):
        return f"\\{accent}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def _interval(interval: Interval, error: float | None = None) -> str:
    return "{}^{{{}}}_{{{}}}".format(*digits.interval_parts(interval, error))


def _math(number: str | None) -> str:
    if number is None:
        return "--"
    return "$" + re.sub("[<>,]", r"{\g<0>}", number).replace("≥", r"{\geq}") + "$"


def _comments(summary: Summary, *remarks: str) -> list[str]:
    """What the numbers are, and what a reader must know before quoting them."""
    problems = summary["joint"]["problems"] if summary["joint"] else []
    lines = [
        f"{statements.fit_title(summary)}. {summary['package']} {summary['package_version']}.",
        *remarks,
        *(f"THIS FIT FAILED: {problem}" for problem in problems),
        *(f"Warning: {warning}" for warning in summary["warnings"]),
    ]
    # A line break in a name would end the comment.
    return [f"% {ascii(' '.join(line.split()))[1:-1]}".replace("\\'", "'") for line in lines]
