"""The file of a bone mapping: JSON with a bone's name for each slot."""

import json
from pathlib import Path

from ..errors import InputError
from ..files import replacing
from ..retarget.slots import SLOTS, Mapping
from .limits import MAX_SETTINGS_BYTES
from .text import Entry, read_text, reading

VERSION = 1


def write_mapping(mapping: Mapping, path: Path) -> None:
    document = {"version": VERSION, "bones": {slot: mapping.get(slot, "") for slot in SLOTS}}
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_mapping(path: Path) -> Mapping:
    with reading(path, "a bone mapping"):
        document = json.loads(read_text(path, MAX_SETTINGS_BYTES))
        Entry(document, path).check_version(VERSION)
        for slot, name in document["bones"].items():
            if slot not in SLOTS or not isinstance(name, str | None):
                remedy = f"Give a bone's name in quotes for any of {', '.join(SLOTS)}"
                raise InputError(path, f"cannot map {slot!r} to {name!r}", remedy)
        return {slot: name for slot, name in document["bones"].items() if name}
