"""The errors that this package raises on purpose."""


class InputError(ValueError):
    """Input that cannot give a right answer. It is a ``ValueError``.

    Its message says what is wrong, where, and what to do. The commands print it and exit with a
    non-zero status.
    """


class WaveformFailure(RuntimeError):
    """The waveform model cannot be evaluated at one sample."""


class PassingTrouble(InputError):
    """The machine or the network failed, and the same input may work on the next try."""
