"""How coarsely a table's numbers were rounded when it was saved."""

import numpy as np

# With more digits than this, rounding is below anything that a fit can feel.
_MOST_DIGITS = 12
# Enough values to be sure that a last digit is not zero by chance.
_EXAMINED = 200


def rounding_errors(values: np.ndarray) -> np.ndarray:
    """One unit in the last place of each finite value, or zero if they were not rounded.

    All values are taken to share one format: so many decimals, so many significant digits, or
    single precision. One exact column, such as a constant 2.0, is then no sign of rounding.
    """
    size = np.abs(values)
    leading = 10 ** np.floor(np.log10(np.where(size > 0, size, 1.0)))
    errors = np.zeros(values.shape)
    for unit in (np.ones(values.shape), leading):
        errors = np.maximum(errors, unit * _last_place(values / unit))
    with np.errstate(over="ignore"):
        if np.array_equal(values.astype(np.float32), values):
            errors = np.maximum(errors, 4 * np.finfo(np.float32).eps * size)
    return errors


def _last_place(values: np.ndarray) -> float:
    """The largest power of ten, up to 1, of which every value is a multiple; or else 0."""
    values = values.ravel()
    few = values[:: max(1, len(values) // _EXAMINED)]

    def are_whole(numbers: np.ndarray) -> bool:
        return bool((np.abs(numbers - np.rint(numbers)) <= 1e-15 * np.abs(numbers)).all())

    for decimals in range(_MOST_DIGITS):
        if are_whole(few * 10.0**decimals) and are_whole(values * 10.0**decimals):
            return 10.0**-decimals
    return 0.0
