"""bilby's priors, read from the text of their ``repr``. Nothing in the text is ever run."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

_POSITIONAL = {
    "DeltaFunction": ("peak",),
    **dict.fromkeys(("Uniform", "LogUniform", "SymmetricLogUniform"), ("minimum", "maximum")),
    "PowerLaw": ("alpha", "minimum", "maximum"),
    "Beta": ("alpha", "beta", "minimum", "maximum"),
    "FlatLambdaCDM": ("H0", "Om0"),
    **dict.fromkeys(("Gaussian", "Normal"), ("mu", "sigma")),
    **dict.fromkeys(
        ("TruncatedGaussian", "TruncatedNormal"), ("mu", "sigma", "minimum", "maximum")
    ),
    **dict.fromkeys(
        ("UniformSourceFrame", "UniformComovingVolume"), ("minimum", "maximum", "cosmology")
    ),
}


@dataclass(frozen=True)
class Call:
    """A class name and its arguments: literals, further calls, or the text of anything else."""

    kind: str
    arguments: dict[str, Any]


@lru_cache(maxsize=256)
def parse_call(text: str) -> Call | None:
    """None for a fixed value, or for text that is not a call."""
    # astropy writes a quantity as <Quantity 67.74 km / (Mpc s)>, or as the bare number and unit.
    text = re.sub(r"<Quantity (\[[^\]]*\]|\S+?)(?: [^>]*)?>", r"\1", text.strip())
    text = re.sub(r"m_nu=\[[^\]]*\]( eV)?", "m_nu=None", text)
    text = re.sub(r"(?<=[\d.]) (km / \(Mpc s\)|K\b)", "", text)
    try:
        with warnings.catch_warnings():
            # LaTeX labels are full of backslashes that Python does not know.
            warnings.simplefilter("ignore")
            value = _value(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, Call) else None


def split_prior_dict(text: str) -> dict[str, str]:
    """The entries of a bilby_pipe ``prior-dict`` that are calls."""
    entries, position = {}, 0
    entry = re.compile(r"""([\w-]+)['"]?\s*[=:]\s*['"]?([\w.]+\()""")
    while found := entry.search(text, position):
        depth, position = 1, found.end()
        while depth and position < len(text):
            depth += {"(": 1, ")": -1}.get(text[position], 0)
            position += 1
        entries[found[1].replace("-", "_")] = text[found.start(2) : position]
    return entries


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Call):
        kind = ast.unparse(node.func)
        # NumPy 2 writes a scalar as np.float64(1.0).
        if re.fullmatch(r"(np|numpy)\.(float|int)\d+", kind) and len(node.args) == 1:
            return _value(node.args[0])
        # Another package's class of the same name need not have the same density.
        kind = re.sub(r"^(bilby|astropy)\.([a-z_]+\.)*", "", kind)
        arguments = dict(zip(_POSITIONAL.get(kind, ()), map(_value, node.args), strict=False))
        return Call(kind, arguments | {str(k.arg): _value(k.value) for k in node.keywords})
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)
