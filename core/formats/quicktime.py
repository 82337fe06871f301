"""What an MP4 or QuickTime file says about itself, and OpenCV does not pass on."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ..footage import Recorder

_PARENTS = (b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl", b"udta", b"meta")
_LEAVES = (b"mvhd", b"mdhd", b"vmhd", b"elst", b"ctts", b"keys", b"ilst")
MAX_BOXES, MAX_BOX_BYTES, MAX_DEPTH = 1000, 1 << 20, 5
# No lens is outside this range of 35 mm-equivalent focal lengths. Some phones write 0 for unknown.
FOCAL_RANGE_MM = (5, 2000)


@dataclass(frozen=True)
class Movie:
    is_movie: bool  # of any other kind of file nothing is known
    is_cut_short: bool  # it ends inside its media data
    recorder: Recorder
    # Trimming without encoding again keeps frames that are not shown: for this long before the first that is,
    hidden_s: float = 0.0
    shown_s: float = math.inf  # and after this long.


def read_movie(path: Path) -> Movie:
    size, is_cut_short = path.stat().st_size, False
    tags: dict[str, str] = {}
    parts: list[dict[bytes, bytes]] = [{}]  # the boxes of the movie, and then of each track
    with path.open("rb") as file:
        for kind, start, end in islice(_walk(file, 0, size), MAX_BOXES):
            is_cut_short |= kind == b"mdat" and end > size
            if kind == b"trak":
                parts.append({})
            elif kind in _LEAVES:
                file.seek(start)
                parts[-1][kind] = body = file.read(min(end - start, MAX_BOX_BYTES))
            if kind == b"ilst":  # each item's type is the number of its key, from 1
                keys = enumerate(_entries(parts[-1].pop(b"keys", b"")[8:]), 1)
                names = {number.to_bytes(4): name.decode(errors="replace") for number, (_, name) in keys}
                tags |= {names[number]: _value(item) for number, item in _entries(body) if number in names}
    video = next((part for part in parts if b"vmhd" in part), {})
    return Movie(bool(video), is_cut_short, _recorder(tags), *_trimming(parts[0] | video))


def _trimming(boxes: dict[bytes, bytes]) -> tuple[float, float]:
    with suppress(LookupError, struct.error, ZeroDivisionError):
        movie_hz, media_hz = (
            struct.unpack_from(">I", boxes[kind], 20 if boxes[kind][0] else 12)[0]
            for kind in (b"mvhd", b"mdhd")
        )
        edits = struct.iter_unpack(">QqI" if boxes[b"elst"][0] else ">IiI", boxes[b"elst"][8:])
        played = [(length, start) for length, start, _ in edits if start >= 0]
        delay = int.from_bytes(boxes.get(b"ctts", b"")[12:16], signed=True)  # from decoding to showing
        return (played[0][1] - delay) / media_hz, sum(length for length, _ in played) / movie_hz or math.inf
    return 0.0, math.inf


def _walk(file: BinaryIO, at: int, stop: int, depth: int = 0) -> Iterator[tuple[bytes, int, int]]:
    """The type of each box, and where its body starts and ends."""
    while at + 8 <= stop:
        file.seek(at)
        size, kind, after = struct.unpack(">I4s8s", file.read(16).ljust(16))
        start, size = (at + 16, int.from_bytes(after)) if size == 1 else (at + 8, size or stop - at)
        if at + size < start or not (depth or kind.isalnum()):
            return
        yield kind, start, at + size
        if kind in _PARENTS and depth < MAX_DEPTH:
            has_version = kind == b"meta" and not any(after[:4])  # MP4's has one, and QuickTime's has not
            yield from _walk(file, start + 4 * has_version, min(at + size, stop), depth + 1)
        at += size


def _entries(body: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while (size := int.from_bytes(body[at : at + 4])) >= 8:
        yield body[at + 4 : at + 8], body[at + 8 : at + size]
        at += size


def _value(item: bytes) -> str:
    """A `data` box holds a type and a locale, and then text (1), an integer (21, 22) or a float (23)."""
    data = dict(_entries(item)).get(b"data", b"")
    kind, value = int.from_bytes(data[:4]), data[8:264]
    if kind in (21, 22):
        return str(int.from_bytes(value[:8]))
    return (
        str(*struct.unpack(">f", value)) if kind == 23 and len(value) == 4 else value.decode(errors="replace")
    )


def _recorder(tags: dict[str, str]) -> Recorder:
    own = {key.removeprefix("com.apple.quicktime.").removeprefix("com.android."): tags[key] for key in tags}
    device = " ".join(own[key] for key in ("make", "manufacturer", "model") if key in own)
    with suppress(KeyError, ValueError):
        if (
            FOCAL_RANGE_MM[0]
            <= (focal := float(own["camera.focal_length.35mm_equivalent"]))
            <= FOCAL_RANGE_MM[1]
        ):
            return Recorder(device, focal)
    return Recorder(device)
