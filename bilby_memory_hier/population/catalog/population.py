"""Add the population's variables and ``prior`` to events, and check the options on priors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from ...core.errors import InputError
from ...files.results.analysis import Analysis
from ..sampling_priors.conversion import VARIABLES, Binaries, checked_parameters
from ..sampling_priors.recorded import AssumedPriors, sampling_prior
from .frames import Event


class PopulationReader:
    """Adds the variables and ``prior`` to events. The arguments are those of ``load_catalog``."""

    def __init__(
        self,
        population: bool | None,
        parameters: Iterable[str] | None,
        columns: str | Iterable[str],
        assumed: AssumedPriors,
        defaults: Mapping[str, str],
    ):
        self._parameters = checked_parameters(parameters)
        self._columns = [columns] if isinstance(columns, str) else list(columns)
        self._given = {part: choice for part, choice in asdict(assumed).items() if choice}
        self._assumed = AssumedPriors(**{**defaults, **self._given})
        asked = ["parameters="] * (parameters is not None)
        asked += [f"the column {name}" for name in self._columns if name in VARIABLES]
        unused = asked + [f"--{part}-prior" for part in self._given]
        if population is False and unused:
            raise InputError(
                f"{unused[0]} is for a fit of the population, and the memory-only fit would ignore "
                "it. Drop it, or give --injections or --population (in Python, population=True)."
            )
        self._population = True if asked else population
        self._count = 0
        self._withheld: list[str] = []
        self._used: set[str] = set()
        self._overruled: dict[str, list[str]] = defaultdict(list)

    def add_variables(self, event: Event, analysis: Analysis) -> None:
        self._count += 1
        binaries = None
        if self._population is not False:
            try:
                binaries = self._add_prior(event, analysis)
            except InputError as error:
                if self._population:
                    raise
                # gwpopulation takes a missing prior as 1, so the variables are withheld with it.
                event.metadata["prior_problem"] = str(error)
                if self._given or any("mass" in column for column in analysis.columns):
                    self._withheld.append(str(error))
        for name in self._columns:
            if binaries is not None and name in VARIABLES:
                event.variables[name] = binaries.column(name)
                if name not in self._parameters:
                    event.metadata.setdefault("outside_prior", []).append(name)
            elif name not in event.variables:
                event.variables[name] = analysis.read([name])[name].to_numpy()

    def notes(self) -> list[str]:
        """Notes for the user on the priors. An option that every file overrules is an error."""
        notes = []
        for part, choice in self._given.items():
            if not (names := sorted(self._overruled[part])):
                continue
            if part not in self._used:
                raise InputError(
                    f"--{part}-prior {choice} would be ignored: it is only for files that do not "
                    f"give their own prior, and {names[0]} gives another. Drop the option, or put "
                    "the prior that you want in a table's column prior."
                )
            notes.append(
                f"--{part}-prior {choice} is not used for {len(names)} of {self._count} events, "
                f"such as {names[0]}, which give their own prior."
            )
        if self._withheld:
            notes.append(
                f"{len(self._withheld)} of {self._count} events have only the memory columns, "
                f"which is enough for the memory-only fit. {min(self._withheld)}"
            )
        return notes

    def _add_prior(self, event: Event, analysis: Analysis) -> Binaries:
        found = sampling_prior(analysis, self._assumed, self._parameters)
        event.variables = found.binaries.in_variables(self._parameters)
        event.metadata["sampling_prior"] = found.origin
        event.metadata["largest_spins"] = found.binaries.spin_limits
        self._used |= found.assumed
        for part in found.overruled:
            self._overruled[part].append(analysis.name)
        return found.binaries
