"""gwpopulation_pipe's INI and prior files: read as the pipe reads them, and edited in place."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path

from bilby_pipe.bilbyargparser import BilbyConfigFileParser
from bilby_pipe.utils import BilbyPipeError, convert_string_to_dict, strip_quotes
from configargparse import ConfigFileParserException

from ..core.errors import InputError
from .tables import read_text

# The pipe's parser drops spaces, and writes paths into a shell script unquoted.
_SAFE_PATH = re.compile(r"[A-Za-z0-9_./+-]+")


class PipeConfig:
    """The settings of one INI, and its text."""

    def __init__(self, path: Path, text: str | None = None):
        self.path = path
        self.text = read_text(path) if text is None else text
        lines = io.StringIO(self.text.rstrip(" ") + "\n")
        try:
            self._settings = BilbyConfigFileParser().parse(lines)[0]
        except (ConfigFileParserException, BilbyPipeError, ValueError) as error:
            # The parser's line numbers leave out empty lines.
            cause = re.sub(r" \d+ in stream", "", str(error))
            raise InputError(f"{path} is not a gwpopulation_pipe INI: {cause}") from error
        except IndexError as error:
            raise InputError(f"{path} opens a {{ that it never closes.") from error
        for key in self._settings:
            if key != key.lower():
                raise InputError(f"{path}: the pipe would ignore {key}. Write it in lower case.")

    def value(self, key: str) -> str | None:
        text = strip_quotes(str(self._settings.get(key))).strip()
        return None if text in ("None", "") else text

    def is_true(self, key: str) -> bool:
        return str(self.value(key)).lower() == "true"

    def items(self, key: str) -> list[str]:
        text = self.value(key) or ""
        entries = text[1:-1].split(",") if text.startswith("[") else [text]
        return [entry for entry in map(str.strip, entries) if entry not in ("None", "")]

    def mapping(self, key: str) -> dict[str, str]:
        """A setting such as ``{O3: events/*.h5, O4: more/*.h5}``."""
        text = self.value(key)
        if text is None:
            return {}
        entries = [entry.partition(":") for entry in text[1:-1].split(",") if entry.strip()]
        if text[0] + text[-1] != "{}" or not all(mark for _, mark, _ in entries):
            raise InputError(f"{self.path}: {key} is {text!r}. Write it as {{name: value, ...}}.")
        return {name.strip(): value.replace(" ", "") for name, _, value in entries}

    @property
    def models(self) -> dict[str, list[str]]:
        try:
            models = convert_string_to_dict(self.required("all-models"))
        except (BilbyPipeError, TypeError, IndexError):
            models = None
        if not isinstance(models, dict) or not all(isinstance(m, list) for m in models.values()):
            raise InputError(
                f"{self.path}: cannot read all-models. Write it as {{mass: [a], redshift: [b]}}."
            )
        return models

    def required(self, key: str) -> str:
        if (value := self.value(key)) is None:
            raise InputError(f"{self.path} has no {key}, which gwpopulation_pipe needs.")
        return value

    def with_value(self, key: str, value: str) -> "PipeConfig":
        """A copy with one setting replaced, and every other line and comment kept."""
        name = key.replace("-", "[-_]")
        braces, to_comment = r"""['"]?\{[^}]*\}['"]?""", r"[^#\n]*?(?=\s+;|\s*#|\s*$)"
        old = re.compile(rf"^([ \t]*{name}[^\S\n]*[=:\s][^\S\n]*)({braces}|{to_comment})", re.M)
        changed = PipeConfig(self.path, old.sub(lambda found: found[1] + value, self.text, count=1))
        if changed._settings != self._settings | {key: value}:
            raise InputError(f"{self.path}: cannot change {key}. Put it on one line of its own.")
        return changed


def path_for_pipe(path: Path) -> str:
    """The path, as it can stand in an INI."""
    absolute = path.absolute()
    options = [str(absolute)]
    if absolute.is_relative_to(Path.cwd()):
        options.append(f"./{absolute.relative_to(Path.cwd())}")
    if safe := next(filter(_SAFE_PATH.fullmatch, options), None):
        return safe
    raise InputError(
        f"gwpopulation_pipe cannot take the path {path}. Use only letters, digits and _ . / + -"
    )


def prior_names(path: Path) -> set[str]:
    if path.suffix == ".json":
        return set(_json_priors(path))
    return set(filter(None, map(_prior_name, _prior_lines(path))))


def with_uniform_priors(path: Path, ranges: Mapping[str, tuple[float, float]]) -> str:
    """The text of a prior file, with these uniform priors added or replaced."""
    arguments = {
        name: {"minimum": low, "maximum": high, "name": name}
        for name, (low, high) in ranges.items()
    }
    if path.suffix == ".json":
        kind = {"__prior__": True, "__module__": "bilby.core.prior", "__name__": "Uniform"}
        added = {name: kind | {"kwargs": kwargs} for name, kwargs in arguments.items()}
        return json.dumps(_json_priors(path) | added, indent=2) + "\n"
    lines = [line for line in _prior_lines(path) if _prior_name(line) not in ranges]
    for name, kwargs in arguments.items():
        lines.append(f"{name} = Uniform({', '.join(f'{k}={v!r}' for k, v in kwargs.items())})")
    return "\n".join([*lines, ""])


def _prior_lines(path: Path) -> list[str]:
    """The lines, without the odd spaces and trailing comments on which bilby fails."""
    text = read_text(path).rstrip()
    if not text:
        raise InputError(f"{path} is empty.")
    lines = [re.sub(r"\s", " ", line).strip() for line in text.split("\n")]
    lines = [re.sub(r"""(?<=[)\d]) *#[^'"]*$""", "", line) for line in lines]
    for number, line in enumerate(lines, start=1):
        if line and not line.startswith("#") and _prior_name(line) is None:
            raise InputError(
                f"{path}, line {number} is not of the form name = prior, on one line: {line[:60]!r}"
            )
    return lines


def _prior_name(line: str) -> str | None:
    found = re.match(r"""(\w+) *= *[^ '"]""", line)
    return found[1] if found else None


def _json_priors(path: Path) -> dict[str, object]:
    try:
        return dict(json.loads(read_text(path)))
    except (json.JSONDecodeError, TypeError) as error:
        raise InputError(f"{path} is not a bilby prior file in JSON: {error}") from error
