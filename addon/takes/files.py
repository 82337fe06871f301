"""Writing a take as a .blend file. These replace the open file, so they are for commands and scripts."""

from pathlib import Path

import bpy
import numpy as np
from bpy.types import Scene

from ...core.errors import InputError
from ...core.files import replacing
from ...core.take import Take
from .. import registration
from ..importing import add_take
from ..paths import saving_for
from .placement import set_frame_rate

# Rates that a clock rounded to the millisecond would otherwise just miss.
USUAL_RATES = (24000 / 1001, 24, 25, 30000 / 1001, 30, 50, 60000 / 1001, 60, 100, 120)


def new_file(fps: float) -> Scene:
    """An empty scene, with the extension registered."""
    registration.register()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    assert bpy.context.scene
    set_frame_rate(bpy.context.scene, fps)
    return bpy.context.scene


def rate_of(take: Take) -> float:
    """The frame rate that puts the take's keys on whole frames."""
    spans = [track.time[span] for track in take.tracks for span in track.spans()]
    longest = max(spans, key=len, default=np.zeros(0))
    if len(longest) < 2:
        return 30.0
    rate = float((len(longest) - 1) / (longest[-1] - longest[0]))
    usual = min((*USUAL_RATES, max(round(rate), 1)), key=lambda usual: abs(usual - rate))
    return usual if abs(usual - rate) < 1e-3 * rate else rate


def write_blend(take: Take, path: Path, fps: float | None = None) -> None:
    """A file with the take and its flags, at `fps` or else at the take's own rate."""
    new_file(fps or rate_of(take))
    add_take(take)
    save_blend(path)


def save_blend(path: Path) -> None:
    """Write the open file whole or not at all. Footage is named relative to it, to move along with it."""
    with replacing(path) as scratch, saving_for(path):
        try:
            bpy.ops.wm.save_as_mainfile(
                filepath=str(scratch.absolute()), copy=True, compress=True, relative_remap=False
            )
        except RuntimeError as error:
            cause = f"cannot be written ({str(error).strip().rpartition(': ')[2]})"
            raise InputError(path, cause, "Choose another path, or free some space") from error
