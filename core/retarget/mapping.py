"""Finding which bones of a humanoid play our joints.

Only hands, feet and the head are looked for by name, since rigs agree on little else: "LeftLeg" is a shin in
one and a thigh in the next. All other bones follow from the tree and from lengths, as these five do when
their names say nothing or mislead.
"""

import re
from graphlib import TopologicalSorter
from itertools import combinations

import numpy as np

from ..arrays import cross, norm, unit
from ..body.skeleton import JOINT_NAMES
from .bones import Bones
from .slots import ARM, LEG, REQUIRED, ROOT, SIDES, Mapping

_HAND, _FOOT, _HEAD = {"hand", "wrist"}, {"foot", "ankle"}, {"head"}
_PELVIS, _TOES = {"pelvis", "hip", "hips"}, {"toe", "toes"}
_TIPS = {"end", "tip", "nub", "leaf", "site"}
# Bones that steer or smooth a limb and are no part of its chain of joints.
_HELPERS = {"ik", "pole", "target", "twist", "roll", "tweak", "heel", "mch", "ctrl", "bendy", "share"} | _TIPS
_SIDE_WORDS = {"left": "left", "l": "left", "lf": "left", "right": "right", "r": "right", "rt": "right"}
_RUN_TOGETHER = re.compile(r"^(left|right|l|r)(hand|wrist|foot|ankle)$")
# A bone continues one that points at it to within this.
AIM_RAD = np.radians(3)


def find_mapping(bones: Bones) -> Mapping:
    """As much of the mapping as can be found."""
    if set(JOINT_NAMES) <= set(bones.names):
        return {name: name for name in (ROOT, *JOINT_NAMES) if name in bones.names}
    as_given = _Finder(bones)
    if _is_whole(found := as_given.mapping(*as_given.limbs_by_name())):
        return found
    joined, ends = _with_detached_ends(bones)
    finder = _Finder(joined)
    others = (finder.mapping(*limbs) for limbs in (finder.limbs_by_name(), finder.limbs_by_shape(ends)))
    return next(filter(_is_whole, others), found)


def _is_whole(mapping: Mapping) -> bool:
    return all(slot in mapping for slot in REQUIRED)


def _with_detached_ends(bones: Bones) -> tuple[Bones, set[str]]:
    """Rigs made for IK hang hands and feet from the trunk or the root. This gives the tree with each of them
    under the forearm or the shin that points at it, and their names."""
    names, parents, ends = bones.names, list(bones.parents), set()
    for leaf in (bone for bone, below in enumerate(bones.children) if not below):
        if len(line := bones.lineage(leaf)) < 3:
            continue
        ways, upper = bones.heads - bones.heads[leaf], norm(bones.heads[leaf] - bones.heads[line[-2]])
        aimed = unit(ways) @ unit(bones.tails[leaf] - bones.heads[leaf]) > np.cos(AIM_RAD)
        near = np.flatnonzero(aimed & (upper / 2 < norm(ways)) & (norm(ways) < 2 * upper)).tolist()
        if loose := [bone for bone in near if bone not in line and parents[bone] in (-1, *line[:-2])]:
            end = min(loose, key=lambda bone: bool(words_of(names[bone]) & _HELPERS))
            parents[end] = leaf
            ends.add(names[end])
    order = list(TopologicalSorter({bone: [up] for bone, up in enumerate(parents)}).static_order())[1:]
    above = tuple(order.index(parents[bone]) if parents[bone] >= 0 else -1 for bone in order)
    return Bones(tuple(names[bone] for bone in order), above, bones.heads[order], bones.tails[order]), ends


def words_of(name: str) -> set[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2])
    return {part for word in words for part in _RUN_TOGETHER.sub(r"\1 \2", word.lower()).split()}


class _Finder:
    def __init__(self, bones: Bones) -> None:
        self.bones, self.words = bones, [words_of(name) for name in bones.names]
        self.sides = [{_SIDE_WORDS[word] for word in words & _SIDE_WORDS.keys()} for words in self.words]
        # The length of the longest way down from each bone's head, and the child that it goes through.
        self.branch_length, self.longest_child = np.zeros(len(bones.names)), [-1] * len(bones.names)
        for bone, parent in reversed(list(enumerate(bones.parents))):
            if (
                parent >= 0
                and (far := self.branch_length[bone] + self.span(parent, bone)) >= self.branch_length[parent]
            ):
                self.branch_length[parent], self.longest_child[parent] = far, bone

    def span(self, a: int, b: int) -> float:
        return float(norm(self.bones.heads[a] - self.bones.heads[b]))

    def joints_between(self, ancestor: int, bone: int) -> list[int]:
        return [link for link in self.bones.between(ancestor, bone) if not self.words[link] & _HELPERS]

    def limbs_by_name(self) -> tuple[list[int], list[int]]:
        """The feet and the hands, left first; -1 for one that is not found."""
        return [self.named(_FOOT, side) for side in SIDES], [self.named(_HAND, side) for side in SIDES]

    def mapping(self, feet: list[int], hands: list[int]) -> Mapping:
        found: dict[str, int] = {}
        pelvis = self.bones.fork(*(end for end in feet + hands if end >= 0)) if max(feet) >= 0 else -1
        chest = self.bones.fork(*hands)
        for side, foot, hand in zip(SIDES, feet, hands, strict=True):
            found |= self.limb(side, LEG, self.bones.fork(*feet) if min(feet) >= 0 else pelvis, foot)
            found |= self.limb(side, ARM, chest if chest >= 0 else pelvis, hand)
            if f"{side}_shoulder" in found and (
                above := self.joints_between(chest, found[f"{side}_shoulder"])
            ):
                found[f"{side}_collar"] = above[0]
            toes = [toe for toe in self.bones.children[foot] if foot >= 0 and not self.words[toe] & _HELPERS]
            if toes:
                found[f"{side}_foot"] = self.ball(foot, toes)
        if pelvis >= 0:
            pelvis = self.pelvis(pelvis, [found[slot] for slot in ("left_hip", "right_hip") if slot in found])
            found |= {"pelvis": pelvis} | self.trunk(pelvis, chest, hands)
            if (top := self.bones.lineage(pelvis)[0]) != pelvis:
                found[ROOT] = top
        return {slot: self.bones.names[bone] for slot, bone in found.items()}

    def pelvis(self, fork: int, thighs: list[int]) -> int:
        """The fork of the legs and the arms, or its parent: 3ds Max hangs the thighs from the spine."""
        if (above := self.bones.parents[fork]) < 0 or self.words[fork] & _PELVIS or not thighs:
            return fork
        own, parents = norm(self.bones.heads[[fork, above]] - self.bones.heads[thighs].mean(0))
        return above if parents < own / 2 or (self.words[above] & _PELVIS and parents < 2 * own) else fork

    def named(self, words: set[str], side: str | None = None) -> int:
        """The bone with one of these words that is not under another such bone. If there are several, the
        deepest, since controls hang from the root and joints from the body."""
        fits = {
            bone
            for bone, own in enumerate(self.words)
            if own & words and not own & _HELPERS and self.sides[bone] == ({side} if side else set())
        }
        tops = [line for line in map(self.bones.lineage, sorted(fits)) if fits.isdisjoint(line[:-1])]
        return max(tops, key=lambda line: ("def" in self.words[line[-1]], len(line)), default=[-1])[-1]

    def limb(self, side: str, parts: tuple[str, ...], fork: int, end: int) -> dict[str, int]:
        """The two long bones that lead to a hand or a foot, and that end."""
        if end < 0:
            return {}
        chain = self.joints_between(fork, end)
        chosen = (*chain[-2:], end)
        if len(chain) > 2:

            def evenness(pair: tuple[int, ...]) -> float:
                upper, lower = self.span(*pair), self.span(pair[1], end)
                return min(upper, lower) - abs(upper - lower) / 2

            best = max(combinations(chain, 2), key=evenness)
            links = [*chain[chain.index(best[0]) :], end]
            are_straight = sum(map(self.span, links, links[1:])) < 1.01 * sum(
                map(self.span, best, (best[1], end))
            )
            if are_straight and evenness(chosen[:2]) < 0.7 * evenness(best):  # each bone is cut into parts
                chosen = (*best, end)
        return {f"{side}_{part}": bone for part, bone in zip(parts[::-1], chosen[::-1], strict=False)}

    def ball(self, foot: int, toes: list[int]) -> int:
        toe = max(toes, key=lambda toe: self.span(foot, toe) + self.branch_length[toe])
        if (below := self.longest_child[toe]) < 0 or self.words[toe] & {*_TOES, "ball"}:
            return toe
        is_at_heel = self.span(foot, toe) < self.span(toe, below) / 2 and not self.words[below] & _HELPERS
        return below if is_at_heel or self.words[below] & _TOES else toe

    def trunk(self, pelvis: int, chest: int, hands: list[int]) -> dict[str, int]:
        if chest < 0:
            return {}
        head = self.named(_HEAD)
        if chest not in self.bones.lineage(head):
            head = self.head_by_shape(chest, hands)
        if "neck" in self.words[chest] and chest != pelvis:  # 3ds Max hangs the clavicles from the neck
            chest = self.bones.parents[chest]
        found = {"head": head} if head >= 0 else {}
        # Some necks start with a link that lies in the chest's own joint.
        if necks := self.joints_between(chest, head):
            apart = [neck for neck in necks if self.span(chest, neck) > 0.2 * self.span(chest, head)]
            found["neck"] = (apart or necks)[0]
        if chest != pelvis:
            spine = self.joints_between(pelvis, chest)
            lower = spine[:1] + spine[1:][(len(spine) - 1) // 2 :][:1]
            found |= dict(zip(("spine1", "spine2"), lower, strict=False)) | {"spine3": chest}
        return found

    def longest_branch(self, bone: int) -> list[int]:
        """The longest way down from a bone."""
        line = [bone]
        while self.longest_child[line[-1]] >= 0:
            line.append(self.longest_child[line[-1]])
        return line

    def head_by_shape(self, chest: int, hands: list[int]) -> int:
        """The second bone of the branch of the chest that goes on furthest between the arms."""
        arms = {bone for hand in hands for bone in self.bones.lineage(hand)}
        heads = self.bones.heads
        up = heads[chest] - heads[self.bones.lineage(chest)[0]]
        branches = [self.longest_branch(bone)[:2] for bone in self.bones.children[chest] if bone not in arms]
        return max((line[-1] for line in branches), key=lambda bone: heads[bone] @ up, default=-1)

    def limbs_by_shape(self, ends: set[str]) -> tuple[list[int], list[int]]:
        """As `limbs_by_name`, from the two longest pairs of like branches. `ends` are known to end limbs."""
        pairs = []
        for fork, children in enumerate(self.bones.children):
            longest = sorted(children, key=lambda bone: -self.branch_length[bone])[:5]
            lines = [line for line in map(self.longest_branch, longest) if len(line) >= 3]
            for a, b in combinations(lines, 2):
                if len(a) == len(b) and self.branch_length[a[0]] < 1.1 * self.branch_length[b[0]]:
                    pairs.append((self.branch_length[b[0]], len(self.bones.lineage(fork)), a, b))
        pairs.sort(reverse=True)
        # Fingers are like branches too, but they hang from a limb.
        pairs[1:] = [
            pair
            for pair in pairs[1:]
            if {*pairs[0][2], *pairs[0][3]}.isdisjoint(self.bones.lineage(pair[2][0]))
        ]
        if len(pairs) < 2 or pairs[1][0] < 0.25 * pairs[0][0]:
            return [-1, -1], [-1, -1]
        legs, arms = (
            [self.limb_end(line, ends) for line in pair[2:]]
            for pair in sorted(pairs[:2], key=lambda pair: pair[1])
        )
        heads = self.bones.heads
        up = heads[self.bones.fork(*arms)] - heads[legs].mean(0)
        toes = [
            heads[self.longest_child[foot]] if self.longest_child[foot] >= 0 else self.bones.tails[foot]
            for foot in legs
        ]
        left = cross(up, np.mean(toes, 0) - heads[legs].mean(0))
        for pair in (legs, arms):
            pair.sort(key=lambda bone: ("right" in self.sides[bone], -heads[bone] @ left))
        return legs, arms

    def limb_end(self, line: list[int], ends: set[str]) -> int:
        """One of `ends`, or else the bone that follows the longest two in a row."""
        if known := [bone for bone in line if self.bones.names[bone] in ends]:
            return known[0]
        lengths = norm(np.diff(self.bones.heads[line], axis=0))
        return line[2 + int(np.minimum(lengths[:-1], lengths[1:]).argmax())]
