"""The events that an option such as ``--ignore`` names."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ...core.errors import InputError
from ...files.event_names import catalog_name, name_key, same_event


class NameList:
    """The event names given to one option. Each must match exactly one event."""

    def __init__(self, option: str, names: str | Iterable[str]):
        names = [names] if isinstance(names, str) else names
        self._option = option
        self._names = [name.strip() for text in names for name in str(text).split(",") if name]
        self._by_day = defaultdict(list)
        for name in self._names:
            self._by_day[name_key(name)].append(name)
        self._matched: dict[str, set[str]] = defaultdict(set)

    def has(self, event: str, path: Path) -> bool:
        """Whether the option names this event or its file. Matches are noted for `check`."""
        own = (path.name, path.stem, str(path))
        matches = {
            name
            for key in (event, *own)
            for name in self._by_day.get(name_key(key), ())
            # A file's name means that file alone, and not its event's other files.
            if name in own or (same_event(name, event) is not False and _is_bare(name))
        }
        for name in matches:
            self._matched[name].add(event)
        return bool(matches)

    def check(self) -> None:
        """After all the files: refuse a name that matched no event, or several."""
        if unknown := [name for name in self._names if name not in self._matched]:
            raise InputError(
                f"{self._option} names {', '.join(unknown)}, which is not among the files given. "
                "Check the spelling."
            )
        for name, events in self._matched.items():
            if len(events) > 1:
                raise InputError(
                    f"{self._option} {name} could mean {' or '.join(sorted(events))}. "
                    "Give the name of the file."
                )


def _is_bare(name: str) -> bool:
    """False for an event's name inside a longer text, such as a file's name."""
    return (catalog_name(name) or name).lower() == name.lower()
