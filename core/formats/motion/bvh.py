"""Parsing BVH: a tree of joints, and a row of channel values a frame."""

import io
import re
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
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

    def translation(self, index: int) -> Floats:
        """[T, 3], or [1, 3] if it has no position channels: a joint's place in its parent."""
        joint = self.joints[index]
        columns = dict(zip(joint.channels, self.values.T[joint.first_column :], strict=False))
        parts = [columns.get(f"{axis}position", [at]) for axis, at in zip("xyz", joint.offset, strict=True)]
        return np.stack(np.broadcast_arrays(*parts), 1)

    def posed(self, indices: list[int]) -> tuple[Floats, Floats]:
        """Rotations [T, J, 3, 3] and positions [T, J, 3] of some joints in the file's world."""
        needed, count = set(indices), len(self.values)
        for index in range(max(indices), 0, -1):
            needed.add(self.joints[index].parent if index in needed else -1)
        # Each joint's three axes and its origin, all [3, T]: turning about an axis only mixes the other two.
        frames = {-1: list(np.broadcast_to(np.eye(4, 3)[..., None], (4, 3, count)))}
        for index in sorted(needed - {-1}):
            joint = self.joints[index]
            *axes, origin = frames[joint.parent]
            origin = origin + sum(
                axis * along for axis, along in zip(axes, self.translation(index).T, strict=True)
            )
            for column, channel in enumerate(joint.channels, joint.first_column):
                if channel.endswith("rotation"):
                    angle, about = np.radians(self.values[:, column]), "xyz".index(channel[0])
                    cos, sin, a, b = np.cos(angle), np.sin(angle), axes[about - 2], axes[about - 1]
                    axes[about - 2], axes[about - 1] = a * cos + b * sin, b * cos - a * sin
            frames[index] = [*axes, origin]
        table = np.array([frames[index] for index in indices]).transpose(3, 0, 2, 1)
        return table[..., :3], table[..., 3]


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
