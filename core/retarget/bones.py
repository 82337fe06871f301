"""A tree of named bones at rest, from an armature or a BVH file."""

from dataclasses import dataclass
from functools import cached_property

from ..arrays import Floats


@dataclass(frozen=True)
class Bones:
    names: tuple[str, ...]
    parents: tuple[int, ...]  # -1 for none; every parent comes before its children
    heads: Floats  # [B, 3] in the rig's own axes and units
    tails: Floats  # [B, 3]

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.names]
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                children[parent].append(bone)
        return children

    def lineage(self, bone: int) -> list[int]:
        """The bone's ancestors from the top down, and then the bone."""
        line = []
        while bone >= 0:
            line.append(bone)
            bone = self.parents[bone]
        return line[::-1]

    def between(self, ancestor: int, bone: int) -> list[int]:
        """The bones on the way down from one to the other, without either; none if there is no such way."""
        line = self.lineage(bone)
        return line[line.index(ancestor) + 1 : -1] if ancestor in line else []

    def fork(self, *bones: int) -> int:
        """The lowest bone that all of these hang from; -1 if there is none."""
        return max(set.intersection(*(set(self.lineage(bone)) for bone in bones)), default=-1)
