"""Pickled interferometers, such as bilby_pipe's data dump, read without running their code."""

from pathlib import Path

from ...core.errors import InputError
from ..pickles import StandIn, read_inert


def read_dump(path: Path) -> dict[str, StandIn]:
    """The interferometers, by name, of a run's dump, an InterferometerList or a list."""
    content = read_inert(path, "Make the data dump again, or pass --strain and --psd.")
    if isinstance(content, StandIn):
        content = content.fields.get("interferometers", content)
    elif isinstance(content, dict):  # parallel_bilby's
        content = content.get("ifo_list")
    members = content.items if isinstance(content, StandIn) else content
    found = {
        str(member.fields.get("name")): member
        for member in (members if isinstance(members, list) else [])
        if isinstance(member, StandIn) and "strain_data" in member.fields
    }
    if not found:
        raise InputError(f"the data dump {path} holds no interferometers. Pass --strain and --psd.")
    return found
