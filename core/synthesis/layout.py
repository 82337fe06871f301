"""Where a data set keeps what. docs/synthetic-data.md describes the files."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from ..arrays import Floats
from ..errors import InputError
from ..files import replacing
from ..formats.text import Entry
from .recipe import Recipe

VERSION = 1
_SUFFIXES = {"images": ".jpg", "depth": ".png", "masks": ".png"}


@dataclass(frozen=True)
class Dataset:
    folder: Path
    recipe: Recipe
    cameras: tuple[str, ...]  # their names
    frames: int
    digest: str  # of the contents of the recipe's files

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        path = folder / "recipe.json"
        try:
            saved = json.loads(path.read_bytes())
            Entry(saved, path).check_version(VERSION)
            recipe = Recipe.of(saved["recipe"])
            return cls(
                folder, recipe, tuple(map(str, saved["cameras"])), int(saved["frames"]), saved["digest"]
            )
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = "is missing, damaged or not from `lamp-mocap synth`"
            raise InputError(path, cause, "Start again in an empty folder") from error

    def save(self) -> None:
        saved = {"version": VERSION, **asdict(self)}
        del saved["folder"]
        with replacing(self.folder / "recipe.json") as scratch:
            scratch.write_text(json.dumps(saved, indent=1))

    @property
    def time(self) -> Floats:
        return np.arange(self.frames) / self.recipe.fps

    @property
    def plan(self) -> Path:
        """The take before anything was detected: a result file."""
        return self.folder / "plan.npz"

    @property
    def scene(self) -> Path:
        return self.folder / "scene.blend"

    @property
    def layers(self) -> list[str]:
        """The kinds of picture that each camera gets."""
        wanted = {"images": True, "depth": self.recipe.depth, "masks": self.recipe.masks}
        return [layer for layer in wanted if wanted[layer] and self.recipe.has_images]

    def picture(self, layer: str, camera: int, frame: int) -> Path:
        name = re.sub(r"[^\w-]", "_", self.cameras[camera])[:60]
        return self.folder / layer / f"{camera}-{name}" / f"{frame:06}{_SUFFIXES[layer]}"

    def labels(self, frame: int) -> Path:
        """A frame's labels, for all cameras. They are written after its pictures."""
        return self.folder / "labels" / f"{frame:06}.json"

    def is_rendered(self, frame: int) -> bool:
        pictures = (self.picture(layer, c, frame) for layer in self.layers for c in range(len(self.cameras)))
        return all(path.is_file() and path.stat().st_size for path in (self.labels(frame), *pictures))
