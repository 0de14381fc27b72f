"""bilby's prior files, as text or JSON. bilby's reader evaluates them, and this one does not."""

import ast
import inspect
import json
import math
import operator
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from bilby.core import prior as bilby_priors

from ..core.errors import InputError
from .tables import read_text

_KINDS = {
    name.lower(): kind
    for name, kind in inspect.getmembers(bilby_priors, inspect.isclass)
    if issubclass(kind, bilby_priors.Prior | bilby_priors.MultivariateGaussianDist)
    # These would open a file that this one names, or have no density.
    and not name.endswith("FromFile")
    and kind not in (bilby_priors.Prior, bilby_priors.ConditionalBasePrior, bilby_priors.JointPrior)
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_FUNCTIONS: dict[str, Any] = {"array": np.array, "sqrt": math.sqrt, "exp": math.exp}
_FUNCTIONS |= {"log": math.log, "log10": math.log10}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_LIBRARY = re.compile(r"^(bilby(\.core)?\.prior(\.[a-z]+)?|np|numpy|math)\.")
_UNREADABLE = (ArithmeticError, IndexError, RecursionError, SyntaxError, TypeError, ValueError)


def read_priors(path: Path, function_named: Callable[[str], Any]) -> dict[str, Any]:
    """The priors of a file, with a ``DeltaFunction`` for each number.

    Parameters
    ----------
    path
        Lines such as ``alpha = Uniform(minimum=-4, maximum=12)``, or what ``to_json`` writes.
    function_named
        Gives the function for the dotted name of a ``condition_func``, or refuses it.
    """
    text, reader = read_text(path), _Reader(function_named)
    is_json = text.lstrip().startswith("{")
    entries = reader.from_json(text, path) if is_json else reader.from_lines(text, path)
    priors = {}
    for name, entry in entries.items():
        if isinstance(entry, int | float) and math.isfinite(entry):
            priors[name] = bilby_priors.DeltaFunction(float(entry), name)
        elif isinstance(entry, bilby_priors.Prior):
            priors[name] = entry
        elif not isinstance(entry, bilby_priors.MultivariateGaussianDist):
            raise InputError(f"{path}: {name} is {entry!r}. Give a bilby prior or a number.")
    if not priors:
        raise InputError(f"{path} has no priors.")
    return priors


class _Reader:
    def __init__(self, function_named: Callable[[str], Any]) -> None:
        self._function_named = function_named
        self._entries: dict[str, Any] = {}

    def from_lines(self, text: str, path: Path) -> dict[str, Any]:
        for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
            if not line or line.startswith("#"):
                continue
            where = f"{path}, line {number}"
            if not (entry := re.fullmatch(r"(\w+)\s*=\s*(\S.*)", line)):
                raise InputError(
                    f"{where}: {line[:60]!r} is not of the form NAME = PRIOR, on one line. "
                    "A comment begins with #."
                )
            if entry[1] in self._entries:
                raise InputError(f"{where}: {entry[1]} has a prior already. Keep one of the two.")
            try:
                with warnings.catch_warnings():
                    # LaTeX labels are full of backslashes that Python does not know.
                    warnings.simplefilter("ignore")
                    self._entries[entry[1]] = self._value(ast.parse(entry[2], mode="eval").body)
            except _UNREADABLE as error:
                raise InputError(
                    f"{where}: cannot read the prior of {entry[1]}: {error}"
                ) from error
        return self._entries

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.List(items) | ast.Tuple(items):
                return list(map(self._value, items))
            case ast.Dict(keys, values):
                return {
                    self._value(k): self._value(v) for k, v in zip(keys, values, strict=True) if k
                }
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](float(self._value(operand)))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](float(self._value(left)), float(self._value(right)))
            case ast.Call(function, arguments, keywords):
                named = {str(each.arg): self._value(each.value) for each in keywords}
                return self._call(ast.unparse(function), list(map(self._value, arguments)), named)
        name = _LIBRARY.sub("", ast.unparse(node))
        if isinstance(self._entries.get(name), bilby_priors.MultivariateGaussianDist):
            return self._entries[name]
        if name not in _CONSTANTS:
            raise InputError(f"{name[:60]} is not a number, or a joint distribution from above.")
        return _CONSTANTS[name]

    def _call(self, name: str, arguments: list[Any], named: dict[str, Any]) -> Any:
        name = _LIBRARY.sub("", name)
        if name in _FUNCTIONS and len(arguments) == 1 and not named:
            return _FUNCTIONS[name](*arguments)
        if name.lower() not in _KINDS:
            raise InputError(
                f"{name[:60]} is not a class of bilby.core.prior that a file may name. Give any "
                "other prior to fit_joint, in Python."
            )
        if "condition_func" in named:
            named["condition_func"] = self._function_named(str(named["condition_func"]))
        if isinstance(named.get("bounds"), dict):
            named["bounds"] = [tuple(pair) for pair in named["bounds"].values()]
        return _KINDS[name.lower()](*arguments, **named)

    def from_json(self, text: str, path: Path) -> dict[str, Any]:
        def decoded(entry: dict[str, Any]) -> Any:
            name = f"{entry.get('__module__')}.{entry.get('__name__')}"
            if entry.get("__prior__"):
                return self._call(name, [], dict(entry.get("kwargs", {})))
            if entry.get("__array__"):
                return np.array(entry.get("content"), dtype=float)
            return name if entry.get("__function__") else entry

        try:
            entries = dict(json.loads(text, object_hook=decoded))
        except _UNREADABLE as error:
            raise InputError(f"{path}: cannot read the priors: {error}") from error
        return {name: entry for name, entry in entries.items() if not name.startswith("__")}
