"""Every public name has a NumPy-style docstring, and its options are in its signature."""

import dataclasses
import functools
import inspect
import pkgutil
import re
import typing

from tests.manual import ROOT

PACKAGE = "bilby_memory_hier"
# bilby passes waveform arguments, and gwpopulation hyperparameters, by keyword.
TAKE_KEYWORDS = {"binary_black_hole_with_memory", "ln_prob", "__call__"}


def is_ours(value):
    is_code = inspect.isclass(value) or inspect.isfunction(value)
    return is_code and value.__module__.startswith(PACKAGE)


def members(kind):
    """The public methods and properties that this package defines, by name."""
    found = {}
    for base in filter(is_ours, reversed(kind.__mro__)):
        for name, value in vars(base).items():
            if isinstance(value, property | functools.cached_property):
                value = getattr(value, "fget", None) or value.func
            value = getattr(value, "__func__", value)
            is_public = not name.startswith("_") or name == "__call__"
            # A method without a docstring inherits that of the one which it overrides.
            if is_public and inspect.isfunction(value) and (value.__doc__ or name not in found):
                found[name] = value
    return found


def classes_in(annotation):
    # A TypedDict is a plain dict to its user, and the function that returns it describes it.
    if is_ours(annotation) and not typing.is_typeddict(annotation):
        yield annotation
    for part in typing.get_args(annotation):
        yield from classes_in(part)


def public_objects():
    """The functions and classes on the API page, and the classes that those functions return.

    test_manual.py checks that the page has all of ``__all__``, and all that an example imports.
    """
    page = (ROOT / "docs" / "api.md").read_text()
    names = re.findall(r"^\.\. auto(?:function|class|exception):: (\S+)", page, re.M)
    found = list(map(pkgutil.resolve_name, names))
    for function in list(filter(inspect.isfunction, found)):
        found += classes_in(inspect.signature(function).return_annotation)
    return list(dict.fromkeys(found))


def section(docstring, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^[A-Z][\w ]+\n---|\Z)", docstring, re.M | re.S)
    return found[1] if found else ""


def described(docstring, title):
    """The names that have an entry, with a description, in this section."""
    entries = re.findall(r"^([\w*][\w*, ]*?)(?: ?:.*)?\n +\S", section(docstring, title), re.M)
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


def call_faults(function, docstring):
    names = {
        name: parameter.kind
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", "cls")
    }
    documented = described(docstring, "Parameters")
    yield from (f"does not describe {name}" for name in names if name not in documented)
    if inspect.Parameter.VAR_KEYWORD not in names.values():
        yield from (f"describes {name}, which it does not take" for name in documented - {*names})
    elif function.__name__ not in TAKE_KEYWORDS:
        yield "hides its options behind **"


def function_faults(function):
    docstring, signature = inspect.getdoc(function), inspect.signature(function)
    if not docstring:
        yield "has no docstring"
        return
    yield from call_faults(function, docstring)
    # One line is enough for the result of a property, or of a method without arguments.
    needs_returns = list(signature.parameters) != ["self"] and signature.return_annotation
    if needs_returns and not section(docstring, "Returns"):
        yield "has no section Returns"


def class_faults(kind):
    docstring = inspect.cleandoc(kind.__doc__ or "")
    if not docstring or docstring.startswith(f"{kind.__name__}("):
        yield "has no docstring"
    elif dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
        documented = described(docstring, "Parameters") | described(docstring, "Attributes")
        for name in inspect.signature(kind).parameters:
            if name not in documented and not name.startswith("_"):
                yield f"does not describe {name}"
    # A class that users only receive lists its attributes, and not how it is made.
    elif is_ours(vars(kind).get("__init__")) and (
        section(docstring, "Parameters") or not section(docstring, "Attributes")
    ):
        yield from call_faults(kind.__init__, docstring)
    for name, member in members(kind).items():
        yield from (f"{name} {fault}" for fault in function_faults(member))


def faults(value):
    return list(class_faults(value) if inspect.isclass(value) else function_faults(value))


def test_public_names_are_documented():
    found = {value.__qualname__: faults(value) for value in public_objects()}
    assert {"load_posteriors", "Catalog", "JointFit", "step"} <= set(found)
    assert not [f"{name}: {fault}" for name in found for fault in found[name]]


def test_the_check_finds_each_kind_of_fault():
    def example(given, forgotten, **options) -> int:
        """A summary.

        Parameters
        ----------
        given : int
            Described.
        forgotten : int
        """

    assert faults(example) == [
        "does not describe forgotten",
        "does not describe options",
        "hides its options behind **",
        "has no section Returns",
    ]
