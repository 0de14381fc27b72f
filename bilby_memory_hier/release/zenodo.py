"""The files of a Zenodo record."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from ..core.errors import InputError, PassingTrouble
from ..files.download import PatientSession

ZENODO = "https://zenodo.org"

_PLAIN_NAME = re.compile(r"\w[\w.+=@ -]{0,199}", re.ASCII)
_CHECKSUM = re.compile(r"(?:(md5|sha1|sha256|sha512):)?([0-9a-f]{32,128})")


@dataclass(frozen=True)
class Item:
    """A file of a record. One without a ``url`` was found on disk, and is in no record."""

    name: str
    size: int = 0
    checksum: str | None = None
    url: str | None = None


class Zenodo:
    """Zenodo, or a mirror that answers as it does."""

    def __init__(self, mirror: str | None = None):
        self._host = re.sub(r"(/api(/records)?)?/*$", "", mirror or ZENODO)
        if not re.match(r"(?i)https?://[^/]", self._host):
            raise InputError(f"--mirror takes an address such as {ZENODO}, not {mirror!r}.")

    def page(self, record: int) -> str:
        return f"{self._host}/records/{record}"

    def items(self, record: int) -> dict[str, Item]:
        """A record's files by name. Any folders in a name are dropped, and odd names skipped."""
        url = f"{self._host}/api/records/{record}"
        with PatientSession() as session:
            response = session.get(url)
        try:
            files = response.json()["files"]
            # Zenodo's newer form has the same entries one level down.
            files = files.get("entries", {}) if isinstance(files, dict) else files
            entries = files.values() if isinstance(files, dict) else files
            items = [self._item(entry, url) for entry in entries]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise PassingTrouble(f"{url} is not a Zenodo record's list of files") from error
        return {item.name: item for item in items if _PLAIN_NAME.fullmatch(item.name)}

    def _item(self, entry: dict[str, Any], base: str) -> Item:
        # Where there are both, `self` describes the file and `content` is the file.
        link = urljoin(base, entry["links"].get("content") or entry["links"]["self"])
        if link.startswith(f"{ZENODO}/"):
            link = self._host + link.removeprefix(ZENODO)
        found = _CHECKSUM.fullmatch(str(entry.get("checksum")).lower())
        checksum = f"{found[1] or 'md5'}:{found[2]}" if found else None
        return Item(re.split(r"[/\\]", entry["key"])[-1], int(entry["size"]), checksum, link)
