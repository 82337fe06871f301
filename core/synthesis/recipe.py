"""What a synthetic data set is made from. Light to import: Blender's panel reads the defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from ..errors import InputError
from ..simulation.presets import MOUNTS

QUALITIES = {
    "draft": "Flat colors without shadows, drawn straight through the lens",
    "cycles": "Materials, shadows and bounced light, rendered by Cycles",
    "none": "No images: simulated detections and their truth",
}
DEFAULT_PEOPLE, DEFAULT_SECONDS = 3, 10.0
# The least and the most of each number.
LIMITS = {
    "people": (0, 50),
    "seconds": (0.001, 7200),
    "fps": (1, 240),
    "seed": (0, 2**32 - 1),
    "floor": (-1e5, 1e5),
    "scene_floor": (-1e5, 1e5),
    "occluders": (0, 50),
    "scale": (0.05, 4),
    "samples": (1, 4096),
}
# People times cameras times frames: 30 minutes of eight people in eight cameras fit.
MAX_DETECTIONS = 4_000_000
MAX_IMAGE_PIXELS = 4096 * 4096


@dataclass(frozen=True)
class Recipe:
    rig: str = "aria-gen2"  # a key of simulation.presets.PRESETS, or a calibration or capture
    mount: str | None = None  # a key of simulation.presets.MOUNTS; by default the rig's usual one
    trajectory: str | None = None  # a file of poses for the rig to follow
    floor: float | None = None  # its height in the world of the rig's file
    motions: tuple[str, ...] = ()  # files; with none, the motion is procedural
    people: int | None = None  # how many to add; by default those in `motions` or in `scene`, or else three
    seconds: float | None = None  # by default the longest of `motions`, or else ten
    fps: float = 30.0
    seed: int = 0
    scene: str | None = None  # a .blend file, in place of a random room
    scene_floor: float | None = None  # its height in `scene`; by default its first take's, or zero
    characters: tuple[str, ...] = ()  # files with a rigged humanoid each, in place of the default body
    occluders: int = 3  # in a random room
    quality: str = "draft"  # a key of QUALITIES
    samples: int = 8  # a pixel, in Cycles
    scale: float = 1.0  # of every image
    grey: bool = False
    depth: bool = True
    masks: bool = True

    def __post_init__(self) -> None:
        for name, choices in (("quality", QUALITIES), ("mount", MOUNTS)):
            if (value := getattr(self, name)) is not None and value not in choices:
                raise InputError(f"--{name}", f"is {value!r}", f"Choose one of {', '.join(choices)}")
        for name, (low, high) in LIMITS.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(
                    "--" + name.replace("_", "-"), f"is {value}", f"Give a number from {low:,} to {high:,}"
                )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "Recipe":
        """From JSON or the command line, where tuples are lists and None leaves the default."""
        given = {field.name: values.get(field.name) for field in fields(cls)}
        chosen: Any = {
            name: tuple(v) if isinstance(v, list) else v for name, v in given.items() if v is not None
        }
        return cls(**chosen)

    @property
    def without_paths(self) -> "Recipe":
        return replace(self, rig="", trajectory=None, motions=(), scene=None, characters=())

    @property
    def has_images(self) -> bool:
        return self.quality != "none"

    @property
    def needs_blender(self) -> bool:
        return self.has_images or self.scene is not None or bool(self.characters)
