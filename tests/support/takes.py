"""Small takes for tests of Blender's side."""

from dataclasses import replace

import numpy as np

from lamp_mocap.core.capture import View
from lamp_mocap.core.simulation.procedural import perform, random_rests
from lamp_mocap.core.simulation.rigs import load_rig
from lamp_mocap.core.take import Take


def walking_take(people=1, seconds=2.0, rate=30.0, rig=None, name="Walk"):
    """People on a floor at zero, with exact contacts, and the cameras of a preset rig if one is named."""
    rng = np.random.default_rng(7)
    tracks = perform(random_rests(people, rng), np.arange(round(seconds * rate)) / rate, rng)
    views = tuple(View(camera) for camera in load_rig(rig)) if rig else ()
    return Take(name, tuple(tracks), 0.0, views=views)


def moved(take, shift_m=(0, 0, 0), shift_s=0.0):
    """The people and floor of `take` elsewhere, and on another clock."""
    tracks = tuple(replace(t, time=t.time + shift_s, pelvis=t.pelvis + shift_m) for t in take.tracks)
    return replace(take, tracks=tracks, floor_height=take.floor_height + shift_m[2])
