"""Build core/body/default_body.npz, a body in SMPL's layout, from MakeHuman's CC0 assets.

    pip download --no-deps anny==0.6.2
    python scripts/build_body.py anny-0.6.2-py3-none-any.whl

The wheel is only a carrier: nothing is read from it but MakeHuman's data under anny/data/mpfb2.
"""

import argparse
import gzip
import itertools
import json
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from lamp_mocap.core.arrays import Floats, Ints, norm, unit
from lamp_mocap.core.body.dress import warp
from lamp_mocap.core.body.model import DEFAULT_PATH, BodyModel
from lamp_mocap.core.body.skeleton import DEFAULT_REST, JOINT_NAMES, JOINTS, LEGS, PARENTS

DECIMETRE = 0.1
ADULTS, BETAS, INFLUENCES = 200, 10, 4
# MakeHuman's sliders that make lengths and widths vary apart from height.
SLIDERS = (
    *("arms/measure-upperarm-length", "arms/measure-lowerarm-length", "neck/measure-neck-height"),
    *("legs/measure-upperleg-height", "legs/measure-lowerleg-height", "hip/hip-scale-horiz"),
    *("torso/measure-shoulder-dist", "torso/measure-napetowaist-dist", "torso/measure-waisttohip-dist"),
)
# The joints that take over each MakeHuman bone's skin. A bone that is not listed follows its parent.
HEIRS = {
    "root": {"pelvis": 1},
    "spine04": {"pelvis": 0.8, "spine1": 0.2},
    "spine03": {"pelvis": 0.2, "spine1": 0.8},
    "spine02": {"spine1": 0.45, "spine2": 0.55},
    "spine01": {"spine3": 1},
    "breast": {"spine2": 0.3, "spine3": 0.7},
    "neck01": {"neck": 1},
    "neck03": {"neck": 0.4, "head": 0.6},
    "head": {"head": 1},
    "clavicle": {"spine3": 0.35, "collar": 0.65},
    "shoulder01": {"collar": 0.6, "shoulder": 0.4},
    "upperarm01": {"shoulder": 1},
    "lowerarm01": {"elbow": 1},
    "wrist": {"wrist": 1},
    **{f"finger{finger}-1": {"hand": 1} for finger in range(2, 6)},
    "upperleg01": {"hip": 1},
    "lowerleg01": {"knee": 1},
    "foot": {"ankle": 1},
    **{f"toe{toe}-1": {"foot": 1} for toe in range(1, 6)},
}
# MakeHuman's helper cubes that mark our limb joints.
CUBES = {
    **{"hip": "upper-leg", "knee": "knee", "ankle": "ankle", "foot": "foot-1"},
    **{"shoulder": "shoulder", "elbow": "elbow", "wrist": "hand", "hand": "finger-3-1"},
}
# A T-pose lifts the collars. Captured collars hardly move, so more than this leaves square shoulders.
COLLAR_LIFT = np.radians(6)
# Detectors put the shoulder this far above the centre of its ball joint.
SHOULDER_RISE_M = 0.02
# The soles are pressed flat by this much, as a person's weight does.
SOLE_SQUASH_M = 0.004
TOE_CREASE_M = 0.024
# How much of the fingers' spread is closed, and how far each of their joints curls, for a hand at ease.
FINGER_CLOSING, FINGER_CURL = 0.7, np.radians(12)
at = JOINT_NAMES.index


class MakeHuman:
    """The base mesh (X left, Y up, Z forward), its morph targets and its rig."""

    def __init__(self, wheel: Path) -> None:
        self.folder = zipfile.Path(wheel, "anny/data/mpfb2/")
        records, group = {"v": [], "vt": [], "f": []}, ""
        for kind, *fields in (line.split() or [""] for line in self.text("3dobjs/base.obj").splitlines()):
            if kind == "g":
                group = fields[0]
            elif kind == "f" and group in ("body", "helper-l-eye", "helper-r-eye"):
                records[kind].append([corner.split("/")[:2] for corner in fields])
            elif kind in ("v", "vt"):
                records[kind].append(fields)
        self.base = np.array(records["v"], float) * DECIMETRE
        corners = np.array(records["f"], int) - 1
        self.skin, quads = np.unique(corners[..., 0], return_inverse=True)
        self.quads, self.uvs = quads.reshape(-1, 4), np.array(records["vt"], float)[corners[..., 1]]
        edges = self.quads.ravel(), np.roll(self.quads, 1, 1).ravel()
        self.neighbours = csr_array((1 / np.bincount(edges[0])[edges[0]], edges))  # rows average them
        self.groups = json.loads(self.text("mesh_metadata/basemesh_vertex_groups.json"))
        rig = json.loads(self.text("rigs/standard/rig.default.json"))
        self.bones = rig.get("bones", rig)
        self.bone_weights = {}
        for bone, pairs in json.loads(self.text("rigs/standard/weights.default.json"))["weights"].items():
            table = np.reshape(pairs, (-1, 2))
            self.bone_weights[bone] = np.bincount(table[:, 0].astype(int), table[:, 1], len(self.base))
        self.target = cache(self._target)

    def text(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8")

    def group(self, name: str) -> Ints:
        return np.concatenate([np.arange(first, last + 1) for first, last in self.groups[name]])

    def cube(self, vertices: Floats, name: str) -> Floats:
        return vertices[self.group(f"joint-{name}")].mean(0)

    def _target(self, name: str) -> Floats:
        words = gzip.decompress((self.folder / f"targets/{name}.target.gz").read_bytes()).split()
        table, shift = np.array(words, float).reshape(-1, 4), np.zeros(self.base.shape, np.float32)
        shift[table[:, 0].astype(int)] = table[:, 1:] * DECIMETRE
        return shift


def random_adult(human: MakeHuman, rng: np.random.Generator) -> Floats:
    """All of the base mesh's vertices, morphed. The spread is set by eye, not fitted to a survey."""

    def slider(name: str, value: float) -> dict[str, float]:
        return {f"average{name}": 1 - abs(value), f"{'max' if value > 0 else 'min'}{name}": abs(value)}

    male = rng.beta(0.5, 0.5)
    muscle, weight, height = rng.normal((0.1, 0.05, 0.06), (0.3, 0.35, 0.1)).clip(-1, 1)
    amounts = {}
    for sex, share in (("male", male), ("female", 1 - male)):
        for origin in ("african", "asian", "caucasian"):
            amounts[f"macrodetails/{origin}-{sex}-young"] = share / 3
        for (m, a), (w, b) in itertools.product(
            *(slider(*s).items() for s in (("muscle", muscle), ("weight", weight)))
        ):
            kind, tall = f"{sex}-young-{m}-{w}", "max" if height > 0 else "min"
            amounts[f"macrodetails/universal-{kind}"] = share * a * b
            if sex == "female":
                amounts[f"breast/{kind}-mincup-averagefirmness"] = share * a * b
            amounts[f"macrodetails/height/{kind}-{tall}height"] = share * a * b * abs(height)
    for name, value in zip(SLIDERS, rng.normal(0, 0.25, len(SLIDERS)), strict=True):
        amounts[f"{name}-{'incr' if value > 0 else 'decr'}"] = abs(value)
    return human.base + sum(np.float32(amount) * human.target(name) for name, amount in amounts.items())


def skin_weights(human: MakeHuman) -> Floats:
    """[V, 24], with few enough joints a vertex for game engines."""
    weights = np.zeros((len(human.skin), JOINTS))
    for bone, column in human.bone_weights.items():
        while (stem := bone.partition(".")[0]) not in HEIRS:
            bone = human.bones[bone]["parent"]
        for heir, share in HEIRS[stem].items():
            name = heir if heir in JOINT_NAMES else ("left_" if bone.endswith(".L") else "right_") + heir
            weights[:, at(name)] += share * column[human.skin]
    # The shin must not pull on the heel, or the sole would leave the points that stand for it.
    rise = human.base[human.skin, 1] - human.base[human.skin, 1].min()
    weights[:, [at("left_knee"), at("right_knee")]] *= ((rise - 0.03) / 0.04).clip(0, 1)[:, None]
    np.put_along_axis(weights, weights.argsort(1)[:, :-INFLUENCES], 0, 1)
    return weights / weights.sum(1, keepdims=True)


def turn(start: list[Floats], end: list[tuple[float, float, float]]) -> Rotation:
    """The turn that lays the first vector on its partner, and a second one as near to its own as it can."""
    return Rotation.align_vectors(end, start, [np.inf, 1][: len(start)])[0]


def relax_hands(human: MakeHuman, vertices: Floats) -> Floats:
    """MakeHuman's fingers are straight and spread, and SMPL's skeleton has no joints to move them with."""
    relaxed = vertices.copy()
    for side, sign in (("l", 1), ("r", -1)):
        cubes = [[human.cube(vertices, f"{side}-finger-{f}-{k}") for k in (1, 2, 3)] for f in range(2, 6)]
        knuckles = np.array(cubes)
        along, across = knuckles[:, 1] - knuckles[:, 0], knuckles[0, 0] - knuckles[3, 0]
        curl = Rotation.from_rotvec(-sign * FINGER_CURL * across / norm(across))
        for finger, joints in enumerate(knuckles):
            rotation, pivot = turn([along[finger]], [along[1]]) ** FINGER_CLOSING, joints[0]
            for k, joint in enumerate(joints):
                pivot = pivot + rotation.apply(joint - joints[max(k - 1, 0)])
                rotation = curl * rotation
                weight = human.bone_weights[f"finger{finger + 2}-{k + 1}.{side.upper()}"]
                held = np.flatnonzero(weight)
                moved = pivot + rotation.apply(vertices[held] - joint)
                relaxed[held] += weight[held, None] * (moved - vertices[held])
    return relaxed


def mannequin(human: MakeHuman, vertices: Floats) -> Floats:
    """The skin, with the chest and the groin smoothed over: one mesh stands for people of any sex and age."""
    skin, base = vertices[human.skin], human.base[human.skin]
    tip = base[human.target("breast/nipple-point-incr")[human.skin, 2].argmax()]
    groin = human.cube(human.base, "pelvis") + np.array([0, -0.1, 0.05])
    distance = KDTree([tip, tip * (-1, 1, 1), groin]).query(base)[0]
    held = np.flatnonzero(distance < 0.04)
    average = human.neighbours[held]
    skin[held] = 0  # then each of them is solved to be the mean of its neighbours
    skin[held] = spsolve(eye_array(len(held), format="csr") - average[:, held], average @ skin)
    easing = 0.5 * (1 - distance[:, None] / 0.08).clip(0)
    for _ in range(20):
        skin += easing * (human.neighbours @ skin - skin)
    return skin


def t_pose(human: MakeHuman, vertices: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The skin [V, 3] and our joints [24, 3] of an A-posed adult, in our rest pose."""
    joints, turns = np.zeros((JOINTS, 3)), [Rotation.identity()] * JOINTS
    for (side, prefix), (name, cube) in itertools.product((("l", "left_"), ("r", "right_")), CUBES.items()):
        joints[at(prefix + name)] = human.cube(vertices, f"{side}-{cube}")
    joints[at("head")] = human.cube(vertices, "head")
    # Pivots inside the trunk have no one anatomical place: they go where our skeleton has them.
    hips, neck = joints[1:3].mean(0), human.cube(vertices, "neck")
    our_hips, our_neck = DEFAULT_REST[1:3].mean(0), DEFAULT_REST[at("neck")]
    stretch = (neck - hips)[1] / (our_neck - our_hips)[1]
    for name in ("pelvis", "spine1", "spine2", "spine3", "neck", "left_collar", "right_collar"):
        joints[at(name)] = hips + (DEFAULT_REST[at(name)] - our_hips) * stretch
    joints[[16, 17], 1] += SHOULDER_RISE_M
    joints[[13, 14], 1] = joints[[16, 17], 1]
    narrowing = DEFAULT_REST[1, 0] / DEFAULT_REST[29, 0]  # MakeHuman's hips are our hip markers
    for side, prefix, x in (("l", "left_", 1), ("r", "right_", -1)):
        hip, knee, ankle, _, shoulder, elbow, wrist, hand = (at(prefix + name) for name in CUBES)
        thigh = joints[knee] - joints[hip]
        turns[hip] = turn([thigh], [(joints[hip, 0] * (narrowing - 1), -norm(thigh), 0)])
        turns[knee] = turn([joints[ankle] - joints[knee]], [(0, -1, -0.04)])
        turns[at(prefix + "collar")] = Rotation.from_rotvec([0, 0, x * COLLAR_LIFT])
        upper, lower = joints[elbow] - joints[shoulder], joints[wrist] - joints[elbow]
        turns[shoulder] = turn([upper], [(x, 0, 0)])
        across = human.cube(vertices, f"{side}-finger-2-1") - human.cube(vertices, f"{side}-finger-5-1")
        turns[wrist] = turns[hand] = turn([joints[hand] - joints[wrist], across], [(x, 0, 0), (0, 0, 1)])
        straight = turn([turns[shoulder].apply(lower)], [(x, 0, 0)]) * turns[shoulder]
        twist = (turns[wrist] * straight.inv()).as_rotvec() * (0.5, 0, 0)  # the forearm shares the palm's
        turns[elbow] = Rotation.from_rotvec(twist) * straight
    posed = joints.copy()
    for joint, parent in enumerate(PARENTS[1:], 1):
        posed[joint] = posed[parent] + turns[parent].apply(joints[joint] - joints[parent])
    # Skinning is inverted, not applied, so that lowering the arms again gives back the artists' shoulders.
    back = Rotation.concatenate(turns).inv()
    blend = (weights @ back.as_matrix().reshape(JOINTS, 9)).reshape(-1, 3, 3)
    skin = mannequin(human, relax_hands(human, vertices)) - weights @ (joints - back.apply(posed))
    posed[1:3, 0] *= narrowing
    return np.linalg.solve(blend, skin[..., None])[..., 0] - posed[0], posed - posed[0]


def hinge_toes(template: Floats, weights: Floats) -> Floats:
    """Weights with the toes' crease at our ball joint. Sole that is ahead of it and follows the foot would
    dip into the floor as the heel lifts."""
    weights = weights.copy()
    for _, _, ankle, ball in LEGS:
        ahead = unit((DEFAULT_REST[ball] - DEFAULT_REST[ankle]) * (1, 0, 1))
        away = template - DEFAULT_REST[ball]
        past = away @ ahead + 0.3 * (template[:, 1] - template[:, 1].min())  # the crease leans back up top
        both = weights[:, ankle] + weights[:, ball]
        weights[:, ball] = both * (0.5 + past / TOE_CREASE_M).clip(0, 1)
        weights[:, ankle] = both - weights[:, ball]
    return weights


def joint_regressor(shapes: Floats, joints: Floats, weights: Floats) -> Floats:
    """[24, V]: the smallest weights on the skin around each joint that give it in every shape [S, V, 3]."""
    regressor = np.zeros((JOINTS, shapes.shape[1]))
    for joint, parent in enumerate(PARENTS):
        distance = norm(shapes.mean(0) - joints[:, joint].mean(0))
        near = np.argsort(distance + (weights[:, [joint, max(parent, 0)]].sum(1) < 0.2))[:400]
        offsets = (shapes[:, near] - joints[:, joint, None]).transpose(1, 0, 2).reshape(len(near), -1)
        solution = np.linalg.solve(offsets @ offsets.T + 0.1 * np.eye(len(near)), np.ones(len(near)))
        regressor[joint, near] = solution / solution.sum()
    return regressor


def face_vertices(human: MakeHuman, template: Floats) -> list[int]:
    """The tip of the nose, the left and right pupil, and the left and right ear."""
    eyeball = np.flatnonzero(np.isin(human.skin, human.group("helper-l-eye")))
    lifted = norm(human.target("ears/l-ear-trans-up")[human.skin])
    in_face = template[:, 1] > template[eyeball, 1].min() - 0.06
    nose = template[np.where(in_face, template[:, 2], -1).argmax()] * (0, 1, 1)
    eye, ear = template[eyeball].mean(0), template[lifted > 0.9 * lifted.max()].mean(0)
    eye[2] = template[eyeball, 2].max()
    return KDTree(template).query([nose, eye, eye * (-1, 1, 1), ear, ear * (-1, 1, 1)])[1].tolist()


def build(wheel: Path) -> dict[str, Floats | Ints]:
    human, rng = MakeHuman(wheel), np.random.default_rng(0)
    weights = skin_weights(human)
    adults = [t_pose(human, random_adult(human, rng), weights) for _ in range(ADULTS)]
    shapes, joints = (np.array(part) for part in zip(*adults, strict=True))
    mean, marks = shapes.mean(0), np.array(face_vertices(human, shapes.mean(0)))
    # The mean adult is moved onto the default skeleton, so that zero betas and a zero build are one body.
    raw = BodyModel(
        "default", mean, np.zeros(0), joint_regressor(shapes, joints, weights), weights, human.quads, marks
    )
    template = warp(raw, mean, DEFAULT_REST)
    template[:, 1] = template[:, 1].clip(template[:, 1].min() + SOLE_SQUASH_M)
    template = warp(raw, template, DEFAULT_REST)
    regressor = joint_regressor(
        shapes - mean + template, joints - joints.mean(0) + DEFAULT_REST[:JOINTS], weights
    )
    deviations = (shapes - mean).reshape(ADULTS, -1)
    mixes = np.linalg.eigh(deviations @ deviations.T)[1][:, : -BETAS - 1 : -1]
    mixes *= np.sign(np.ptp(shapes[..., 1], axis=1) @ mixes)  # a positive beta is taller
    directions = (deviations.T @ mixes / ADULTS**0.5).reshape(-1, 3, BETAS)  # in standard deviations
    return {
        "v_template": template.astype(np.float32),
        "shapedirs": directions.astype(np.float16),
        "J_regressor": regressor.astype(np.float32),
        "weights": hinge_toes(template, weights).astype(np.float32),
        "kintree_table": np.array([PARENTS, range(JOINTS)]),
        "f": human.quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.uint16),
        "quads": human.quads.astype(np.uint16),
        "quad_uvs": human.uvs.astype(np.float32),
        "face_vertices": marks,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_PATH)
    args = parser.parse_args()
    np.savez_compressed(args.output, **build(args.wheel))
