"""How random people look: girth, skin, hair and simple clothes, as a colour for each face of the mesh."""

import colorsys
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ..arrays import Bools, Floats, Ints, cross, norm, unit
from ..body.dress import fit_shape, warp
from ..body.model import BodyModel
from ..body.skeleton import HEAD, POINT_NAMES

PARTS = ("skin", "top", "trousers", "shoes", "hair", "brows", "lips", "eye whites", "irises")
# Linear RGB, from light to dark.
SKINS = np.array([(0.80, 0.56, 0.44), (0.62, 0.38, 0.24), (0.36, 0.18, 0.10), (0.12, 0.06, 0.035)])
HAIRS = np.array(
    [(0.012, 0.01, 0.01), (0.05, 0.025, 0.012), (0.16, 0.07, 0.025), (0.42, 0.28, 0.1), (0.35, 0.35, 0.35)]
)
SHAPE_SPREAD = 0.8  # of each beta, about the shape that best fits the skeleton
CLOTH_M = 0.009


@dataclass(frozen=True)
class Look:
    vertices: Floats  # [V, 3] in the body frame, on the person's rest points
    parts: Ints  # [F] each face's index in PARTS
    colors: Floats  # [len(PARTS), 3] linear RGB


def random_color(
    rng: np.random.Generator, saturation: tuple[float, float], value: tuple[float, float]
) -> Floats:
    """Linear RGB of any hue, with saturation and value drawn from these ranges."""
    return np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))) ** 2.2


def random_look(model: BodyModel, rest_points: Floats, rng: np.random.Generator) -> Look:
    scale, betas = fit_shape(model, rest_points)
    betas = (betas + rng.normal(0, SHAPE_SPREAD, len(betas))).clip(-2, 2)
    vertices, parts = warp(model, scale * model.shaped(betas), rest_points), _parts(model, rng)
    tone = rng.uniform(0, len(SKINS) - 1)
    skin = np.array([np.interp(tone, range(len(SKINS)), channel) for channel in SKINS.T])
    hair = HAIRS[rng.integers(len(HAIRS))]
    clothes = [random_color(rng, (0.1, 0.85), value) for value in ((0.3, 0.95), (0.15, 0.6), (0.1, 0.5))]
    face = [hair * 0.4, skin * (0.75, 0.42, 0.45), (0.7, 0.68, 0.65), (0.02, 0.015, 0.01)]
    vertices = _smooth_borders(vertices, model.faces, np.where(parts <= PARTS.index("hair"), parts, 0))
    is_cloth = np.isin(parts, [PARTS.index(name) for name in ("top", "trousers", "hair")])
    return Look(_clothed(vertices, model.faces, is_cloth), parts, np.array([skin, *clothes, hair, *face]))


def _parts(model: BodyModel, rng: np.random.Generator) -> Ints:
    """Regions of the T-posed template, measured from its landmarks so that they suit any model."""
    at = dict(zip(POINT_NAMES, model.points(model.template), strict=True))
    centres = model.template[model.faces].mean(1)
    centres[:, 0] = abs(centres[:, 0])
    x, y, z = centres.T
    eye, nose, hip, ankle, neck = (
        at[name] for name in ("left_eye", "nose", "left_hip", "left_ankle", "neck")
    )
    sleeve = (
        at["left_shoulder"][0]
        + rng.choice([0.25, 0.3, 0.65, 0.96]) * (at["left_wrist"] - at["left_shoulder"])[0]
    )
    waist, hem = hip[1] + rng.uniform(0.03, 0.12), ankle[1] + rng.choice([0.03, 0.03, 0.03, 0.5])
    is_neck = norm((centres - neck + (0, 0.01, 0)) * (1, 0, 0.8)) < 0.075
    is_head = (model.weights[model.faces, HEAD].mean(1) > 0.3) | (is_neck & (y > neck[1] - 0.03))
    hairline = np.interp(
        z - eye[2], [-0.15, -0.11, -0.05, -0.02], [rng.uniform(-0.1, -0.06), 0.01, 0.02, 0.06]
    )
    regions = {
        "irises": norm((centres - eye) * (1, 1, 0.5)) < 0.0075,
        "eye whites": norm((centres - eye) * (0.7, 2, 1)) < 0.011,
        "lips": (np.hypot(x / 0.025, (y - nose[1] + 0.036) / 0.009) < 1) & (z > eye[2] - 0.03),
        "brows": (abs(y - eye[1] - 0.02) < 0.005) & (abs(x - eye[0]) < 0.022) & (z > eye[2] - 0.03),
        "hair": is_head & (y > eye[1] + hairline),
        "skin": is_head | ((x > sleeve) & (y > waist)),
        "shoes": y < ankle[1] + 0.03,
        "trousers": (y < waist) & (y > hem),
        "top": y >= waist,
    }
    return np.select(list(regions.values()), [PARTS.index(name) for name in regions], PARTS.index("skin"))


def _smooth_borders(vertices: Floats, faces: Ints, parts: Ints) -> Floats:
    """Borders between parts climb from face to face like stairs. Sliding their vertices evens them out."""
    edges = (faces.ravel(), np.roll(faces, 1, 1).ravel())
    left = csr_array((np.repeat(parts + 1.0, faces.shape[1]), edges), (len(vertices), len(vertices)))
    border = (left != left.T).astype(float)
    neighbours = border.sum(1)[:, None]
    for step in (0.5, 0.5, -0.6) * 4:  # the step back keeps a cuff from shrinking
        vertices = vertices + step * (border @ vertices - neighbours * vertices) / neighbours.clip(1)
    return vertices


def _clothed(vertices: Floats, faces: Ints, is_cloth: Bools) -> Floats:
    """Cloth smooths over the body's detail and stands a little off it."""
    corners = (np.repeat(np.arange(len(faces)), faces.shape[1]), faces.ravel())
    touches = csr_array((np.ones(faces.size), corners), (len(faces), len(vertices))).T

    def around(values: Floats) -> Floats:
        """For each vertex, the mean of its faces' values."""
        return touches @ values / touches.sum(1)[:, None].clip(1)

    cloth = around(is_cloth[:, None] * 1.0) ** 4
    for _ in range(8):
        vertices = vertices + cloth * (around(vertices[faces].mean(1)) - vertices)
    a, b, c, d = vertices[faces[:, [0, 1, 2, -1]]].swapaxes(0, 1)
    return vertices + cloth * CLOTH_M * unit(around(cross(c - a, d - b)))
