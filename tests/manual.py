"""The manual's code blocks, for tests that run them."""

import importlib
import re
import shlex
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[1]


def _blocks(page, languages):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```({languages})\n(.*?)^```", text, flags=re.MULTILINE | re.DOTALL)


def code_blocks(page, language):
    return [code for _, code in _blocks(page, language)]


def python_blocks(page):
    return code_blocks(page, "python")


def commands_in(code):
    """The words of each of this package's commands in a shell script."""
    lines = re.split(r"\n|&&", code.replace("\\\n", " "))
    commands = [shlex.split(line, comments=True) for line in lines]
    return [words for words in commands if words and words[0].startswith("bilby_memory_")]


def run_command(name, *arguments):
    module = importlib.import_module(name.replace("bilby_memory_", "bilby_memory_hier.cli."))
    return module.main(list(arguments))


def _save_undrawn(figure, pdf):
    if pdf:
        pdf.touch()
    return ""


@mock.patch("bilby_memory_hier.report.page._save", _save_undrawn)
def run_page(page, **sizes):
    """Run a page's Python and bash blocks in order, and return its variables.

    ``sizes`` replace the values that its first block sets. A report's figures are built and not
    rendered, which is slow and has its own tests.
    """
    names = {}
    for language, code in _blocks(page, "python|bash"):
        if language == "bash":
            for words in commands_in(code):
                assert run_command(*words) == 0, words
        else:
            exec(code, names)
            assert sizes.keys() <= names.keys()
            names |= sizes
    return names
