"""Parsing BVH: a tree of joints, and a row of channel values a frame."""

import io
import re
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from ...geometry.rotations import matrix_from_rotvec, rotate
from ..limits import check_limit
from ..text import read_text
from .source import MAX_FRAMES, MAX_VALUE, Source

MAX_JOINTS = 1000
MAX_HEADER_CHARACTERS = 1 << 20
_MOTION = re.compile(r"\bMOTION\s+Frames\s*:?\s*(\d+)\s+Frame\s*Time\s*:?\s*(\S+)", re.IGNORECASE)
_STATEMENT = re.compile(
    r"\b(?:(?:ROOT|JOINT)\s(?P<name>[^{}\n]*)|(?P<end>End\s+Site)[^{}\n]*)\s*\{|(?P<close>\})"
    r"|\bOFFSET(?P<offset>(?:\s+[^\s{}]+){3})|\bCHANNELS\s+(?P<count>\d+)(?P<channels>(?:\s+[XYZ][a-z]+)*)",
    re.IGNORECASE,
)


@dataclass
class Joint:
    name: str
    parent: int
    offset: Floats
    first_column: int = 0
    channels: tuple[str, ...] = ()  # "xposition", "zrotation", ...


@dataclass(frozen=True)
class Bvh:
    joints: list[Joint]  # end sites too, named after their parent with " end"
    values: Floats  # [T, C]
    step_s: float

    def local(self, index: int) -> tuple[Floats, Floats]:
        """A joint's rotations [T, 3, 3] and its translations [T, 3] in its parent."""
        joint, count = self.joints[index], len(self.values)
        rotation, translation = np.broadcast_to(np.eye(3), (count, 3, 3)), np.tile(joint.offset, (count, 1))
        for column, channel in enumerate(joint.channels, joint.first_column):
            axis, values = "xyz".index(channel[0]), self.values[:, column]
            if channel.endswith("position"):
                translation[:, axis] = values
            elif channel.endswith("rotation") and values.any():
                rotation = rotation @ matrix_from_rotvec(np.radians(values)[:, None] * np.eye(3)[axis])
        return rotation, translation

    def posed(self, indices: list[int]) -> tuple[Floats, Floats]:
        """Rotations [T, J, 3, 3] and positions [T, J, 3] of some joints in the file's world."""
        needed = set(indices)
        for index in range(max(indices), 0, -1):
            needed.add(self.joints[index].parent if index in needed else -1)
        world = {-1: (np.eye(3), np.zeros(3))}
        for index in sorted(needed - {-1}):
            (above, origin), (rotation, translation) = world[self.joints[index].parent], self.local(index)
            world[index] = above @ rotation, origin + rotate(above, translation)
        return np.stack([world[i][0] for i in indices], 1), np.stack([world[i][1] for i in indices], 1)


def parse_bvh(source: Source) -> Bvh:
    text = read_text(source.path)
    if not (motion := _MOTION.search(text, 0, MAX_HEADER_CHARACTERS)):
        raise source.error("is cut short, or is not BVH: it has no MOTION with Frames and Frame Time")
    joints, stated = _parse_tree(source, text[: motion.start()]), int(motion[1])
    check_limit(source.path, max(stated, text.count("\n", motion.end()) // 2), MAX_FRAMES, "frames")
    # Some exporters write the decimal commas of their locale, and BVH has no other use for one.
    rows = text[motion.end() :].replace(",", ".").strip()
    values = np.loadtxt(io.StringIO(rows), ndmin=2) if rows else np.zeros((0, 0))
    if not len(values) or len(values) < stated - 1:  # exporters often count one too many
        raise source.error(f"is cut short: it has {len(values)} of its {stated} frames")
    if values.shape[1] != (columns := sum(len(joint.channels) for joint in joints)):
        raise source.error(f"has {values.shape[1]} values a frame for {columns} channels")
    if not (abs(values) < MAX_VALUE).all():
        raise source.error(f"holds NaN or infinity in frame {(abs(values) < MAX_VALUE).all(1).argmin() + 1}")
    return Bvh(joints, values, float(motion[2].replace(",", ".")))


def _parse_tree(source: Source, text: str) -> list[Joint]:
    joints: list[Joint] = []
    current, columns = -1, 0
    for found in _STATEMENT.finditer(text):
        if found["name"] is not None or (found["end"] and current >= 0):
            name = f"{joints[current].name} end" if found["end"] else found["name"].strip()
            is_taken = any(joint.name == name for joint in joints)
            joints.append(Joint(f"{name} {len(joints)}" if is_taken else name, current, np.full(3, np.nan)))
            current = len(joints) - 1
            check_limit(source.path, len(joints), MAX_JOINTS, "joints")
        elif current < 0:
            raise source.error(f"has {found[0].split()[0]!r} outside any joint")
        elif found["close"]:
            current = joints[current].parent
        elif found["offset"]:
            joints[current].offset = np.array(found["offset"].replace(",", ".").split(), float)
        else:
            channels = tuple(found["channels"].lower().split())
            if len(channels) != int(found["count"]) or {c[1:] for c in channels} - {
                "position",
                "rotation",
                "scale",
            }:
                raise source.error(f"has CHANNELS of {joints[current].name!r} that cannot be read")
            joints[current].first_column, joints[current].channels = columns, channels
            columns += len(channels)
    if current >= 0 or not joints:
        raise source.error("has no ROOT, or its braces do not match")
    if bad := [joint.name for joint in joints if not (abs(joint.offset) < MAX_VALUE).all()]:
        raise source.error(f"has no OFFSET of three numbers for {bad[0]!r}")
    return joints
