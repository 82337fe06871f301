"""Print the tables of docs/clean-up.md.

    python scripts/measure_cleanup.py [flags] [takes] [characters]

It needs the `all` extra and the `test` group, and the real test data in LAMP_MOCAP_SHARED.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.dress import dress, posed_vertices
from lamp_mocap.core.body.model import default_body
from lamp_mocap.core.body.skeleton import ANKLES, BALLS
from lamp_mocap.core.formats.motions import read_motion
from lamp_mocap.core.quality.cleanup import clean_take
from lamp_mocap.core.quality.contacts import planted
from lamp_mocap.core.quality.figure import Figure
from lamp_mocap.core.quality.flags import find_flags
from lamp_mocap.core.quality.ground import Plane
from lamp_mocap.core.simulation.demo import demo_capture
from lamp_mocap.core.tracking.pipeline import track
from support import shared
from support.faults import KINDS, hits, knee_snap_degrees, planted_speed, take_of, walker, with_faults

SEEDS = range(600, 620)  # none of them was used to choose a constant
TENNIS = "data/motion/gvhmr_tennis/hmr4d_results.pt"
AWAY_S = 0.5


def table(header, rows):
    for cells in (header, ["---"] + ["--:"] * (len(header) - 1), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print()


def flags():
    rows = []
    for rate in (24, 30, 60):
        for label, contacts in (("given", {}), ("judged", {"contacts": None})):
            true, found, on_clean = [], [], 0
            for seed in SEEDS:
                clean = replace(walker(62, seed, rate), **contacts)
                faulty, faults = with_faults(clean, np.random.default_rng(seed), KINDS)
                right, seen = hits(find_flags(take_of(faulty)), faults)
                true, found, on_clean = (
                    [*true, *right],
                    [*found, *seen],
                    on_clean + len(find_flags(take_of(clean))),
                )
            rows.append(
                [
                    f"{rate} Hz, contacts {label}",
                    len(found),
                    f"{np.mean(true):.1%}",
                    f"{np.mean(found):.1%}",
                    on_clean,
                ]
            )
    table(["motion", "faults", "precision", "recall", "flags on the clean motion"], rows)


HEADER = [
    "motion",
    "flags",
    "skin under the floor, mm",
    "planted feet, cm/s",
    "knee snap, degrees",
    "moved away from flags",
]


def row(label, before, after):
    """`before` and `after` hold the flags, and for each person (id, time, joints, contacts, lowest skin)."""

    def figures(flags, people):
        depth = max(0, *(-lowest for *_, lowest in people))
        speed = max(planted_speed(time, joints, contacts) for _, time, joints, contacts, _ in people)
        snap = max(knee_snap_degrees(joints) for _, _, joints, _, _ in people)
        skin = "no skin" if np.isnan(people[0][-1]) else f"{1000 * depth:.1f}"
        return len(flags), skin, f"{100 * speed:.1f}", f"{snap:.1f}"

    moved = []
    for (person, time, old, *_), (_, _, new, *_) in zip(before[1], after[1], strict=True):
        near = [(time > f.start - AWAY_S) & (time < f.end + AWAY_S) for f in before[0] if f.person == person]
        moved += list(norm(new - old).max(1)[~np.any([time < -np.inf, *near], 0)] > 1e-5)
    pairs = (
        was if was == "no skin" else f"{was} → {now}"
        for was, now in zip(figures(*before), figures(*after), strict=True)
    )
    return [label, *pairs, f"{sum(moved)} of {len(moved)} frames"]


def state_of_take(take):
    people = []
    for person in take.tracks:
        skin = dress(default_body(), person.rest_points)
        feet = skin.weights[:, ANKLES + BALLS].sum(1) > 0.5
        skin = replace(skin, vertices=skin.vertices[feet], weights=skin.weights[feet])
        for part in (person[span] for span in person.spans() if span.stop - span.start > 2):
            lowest = posed_vertices(skin, part.rest_points, part.turns(), part.joints)[..., 2].min()
            contacts = planted(Figure.of_track(part), Plane.level(take.floor_height))
            people.append((part.person, part.time, part.joints, contacts, lowest - take.floor_height))
    return [flag for flag in find_flags(take) if flag.kind in KINDS], people


def takes():
    faulty = with_faults(walker(62, SEEDS[0]), np.random.default_rng(SEEDS[0]))[0]
    sources = {
        "the demo, tracked": track(demo_capture()[0]),
        "GVHMR's tennis": read_motion(shared(TENNIS)),
        "planted faults": take_of(faulty),
    }
    table(
        HEADER, [row(label, state_of_take(t), state_of_take(clean_take(t))) for label, t in sources.items()]
    )


def characters():
    import bpy

    import lamp_mocap
    from lamp_mocap.addon.characters.character import skinned_meshes
    from lamp_mocap.addon.cleanup.flags import check
    from lamp_mocap.addon.takes.armatures import read_contacts
    from support.blender_flags import joints_of, lowest_skin, retargeted

    def state(armature):
        joints, floor = joints_of(armature, frames), armature.lamp_mocap_flags.floor.location.z
        lowest = lowest_skin(armature, frames).min() - floor if skinned_meshes(armature) else np.nan
        return check(armature), [(0, (frames - 1) / 30, joints, read_contacts(armature, frames), lowest)]

    lamp_mocap.register()
    take, rows = read_motion(shared(TENNIS)), []
    frames = np.arange(len(take.tracks[0])) + 1
    labels = {
        "mixamo-fbx": "Mixamo",
        "unreal": "Unreal mannequin",
        "vrm": "VRM",
        "rigify": "Rigify",
    }
    for kind, label in labels.items():
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.render.fps = 30
        before = state(armature := retargeted(take, kind))
        bpy.ops.lamp_mocap.clean_up()
        rows.append(row(f"tennis on {label}", before, state(armature)))
    table(HEADER, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (flags, takes, characters)}
    for name in sys.argv[1:] or parts:
        parts[name]()
