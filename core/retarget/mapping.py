"""Finding which bones of a humanoid play our joints.

Only hands, feet and the head are looked for by name, since rigs agree on little else: "LeftLeg" is a shin in
one and a thigh in the next. All other bones follow from the tree and from lengths, as these five do when
their names say nothing.
"""

import re
from itertools import combinations

import numpy as np

from ..arrays import cross, norm
from ..body.skeleton import JOINT_NAMES
from .bones import Bones
from .slots import ARM, LEG, ROOT, SIDES, Mapping

_HAND, _FOOT, _HEAD = {"hand", "wrist"}, {"foot", "ankle"}, {"head"}
_TIPS = {"end", "tip", "nub", "leaf", "site"}
# Bones that steer or smooth a limb and are no part of its chain of joints.
_HELPERS = {"ik", "pole", "target", "twist", "roll", "tweak", "heel", "mch", "ctrl", "bendy", "share"} | _TIPS
_SIDE_WORDS = {"left": "left", "l": "left", "lf": "left", "right": "right", "r": "right", "rt": "right"}
_RUN_TOGETHER = re.compile(r"^(left|right|l|r)(hand|wrist|foot|ankle)$")


def find_mapping(bones: Bones) -> Mapping:
    """As much of the mapping as can be found."""
    if set(JOINT_NAMES) <= set(bones.names):
        return {name: name for name in (ROOT, *JOINT_NAMES) if name in bones.names}
    finder = _Finder(bones)
    return {slot: bones.names[bone] for slot, bone in finder.slots().items()}


def _words(name: str) -> set[str]:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.rpartition(":")[2])
    return {part for word in words for part in _RUN_TOGETHER.sub(r"\1 \2", word.lower()).split()}


class _Finder:
    def __init__(self, bones: Bones) -> None:
        self.bones, self.words = bones, [_words(name) for name in bones.names]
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

    def slots(self) -> dict[str, int]:
        feet, hands = ([self.named(words, side) for side in SIDES] for words in (_FOOT, _HAND))
        if -1 in feet + hands:
            feet, hands = self.limbs_by_shape(feet, hands)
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
            found |= {"pelvis": pelvis} | self.trunk(pelvis, chest, hands)
            if (top := self.bones.lineage(pelvis)[0]) != pelvis:
                found[ROOT] = top
        return found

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
            if evenness(chosen[:2]) < 0.7 * evenness(best):  # the last two are halves of one bone
                chosen = (*best, end)
        return {f"{side}_{part}": bone for part, bone in zip(parts[::-1], chosen[::-1], strict=False)}

    def ball(self, foot: int, toes: list[int]) -> int:
        toe = max(toes, key=lambda toe: self.span(foot, toe) + self.branch_length[toe])
        below = self.longest_child[toe]
        is_midfoot = not self.words[toe] & {"toe", "toes", "ball"} and below >= 0
        return below if is_midfoot and self.words[below] & {"toe", "toes"} else toe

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

    def limbs_by_shape(self, feet: list[int], hands: list[int]) -> tuple[list[int], list[int]]:
        """Feet and hands as the ends of the two longest pairs of like branches; else those given."""
        pairs = []
        for fork, children in enumerate(self.bones.children):
            longest = sorted(children, key=lambda bone: -self.branch_length[bone])[:5]
            lines = [line for line in map(self.longest_branch, longest) if len(line) >= 3]
            for a, b in combinations(lines, 2):
                if len(a) == len(b) and self.branch_length[a[0]] < 1.1 * self.branch_length[b[0]]:
                    pairs.append((self.branch_length[b[0]], len(self.bones.lineage(fork)), a, b))
        pairs = sorted(pairs, reverse=True)[:2]
        if len(pairs) < 2 or pairs[1][0] < 0.4 * pairs[0][0]:
            return feet, hands
        legs, arms = (list(map(self.limb_end, pair[2:])) for pair in sorted(pairs, key=lambda pair: pair[1]))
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

    def limb_end(self, line: list[int]) -> int:
        """The bone that follows the longest two in a row."""
        lengths = norm(np.diff(self.bones.heads[line], axis=0))
        return line[2 + int(np.minimum(lengths[:-1], lengths[1:]).argmax())]
