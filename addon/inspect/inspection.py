"""Inspecting a take in the scene: reading it, and keeping its truth."""

import io
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Collection, Scene

from ...core.analysis.inspection import Inspection
from ...core.analysis.matching import WITHIN_M, Offset, compare
from ...core.analysis.metrics import METRICS, figure
from ...core.analysis.positions import Positions
from ...core.errors import InputError
from ...core.formats.points.arrays import positions_arrays, positions_from_arrays
from ...core.formats.result import write_result
from ...core.take import Take
from ..scene import read_take
from ..takes.lookup import placement_of
from .inspect_settings import shown, study


def _metric_rows(inspection: Inspection) -> list[tuple[str, str]]:
    values = inspection.evaluation.metrics if inspection.evaluation else {}
    known = ((METRICS[key], value) for key, value in values.items() if value is not None)
    return [(metric.label, f"{figure(value)} {metric.unit}") for metric, value in known]


# What the panels and overlays can ask `studies` for.
PARTS: dict[str, Callable[[Inspection], Any]] = {
    "take": lambda inspection: [track.points for track in inspection.take.tracks],
    "rays": lambda inspection: inspection.residuals,
    "findings": lambda inspection: inspection.findings,
    "residuals": lambda inspection: (inspection.cameras, inspection.keypoints),
    "metrics": _metric_rows,
    "evidence": lambda inspection: inspection.evidence,
}


@dataclass(frozen=True)
class Reading:
    """A take and its truth as the scene had them. What is done with it needs no Blender."""

    take: Take
    truth: bytes  # a truth file, on the take's clock; empty if there is none
    truth_name: str
    within_m: float

    @classmethod
    def of(cls, collection: Collection) -> "Reading":
        kept = study(collection)
        return cls(
            read_take(collection), kept.truth if kept.truth_revision else b"", kept.truth_name, kept.within
        )

    def moves_as(self, other: "Reading") -> bool:
        """Whether the people and the floor are the same in both."""

        def parts(take: Take) -> list[Any]:
            motions = ((t.time, t.pose_rotvecs, t.pelvis, t.rest_points, t.contacts) for t in take.tracks)
            return [take.floor_height, *chain(*motions)]

        own, others = parts(self.take), parts(other.take)
        return len(own) == len(others) and all(map(np.array_equal, own, others))

    def inspect(self) -> tuple[Inspection, str]:
        """Also gives why the truth no longer fits the take, if that is so."""
        if not self.truth:
            return Inspection(self.take), ""
        with np.load(io.BytesIO(self.truth), allow_pickle=False) as arrays:
            stored = dict(arrays)
        try:
            truth = positions_from_arrays(stored, Path(self.truth_name))
            return Inspection(self.take, compare(Positions.of(self.take), truth, None, 0, self.within_m)), ""
        except InputError as error:
            return Inspection(self.take), str(error)


def fitted_truth(take: Take, truth: Positions, offset_s: Offset, within_m: float) -> tuple[bytes, float]:
    """The truth as a file on the take's clock, and the seconds that were added. One that does not fit is
    refused."""
    comparison, archive = compare(Positions.of(take), truth, None, offset_s, within_m), io.BytesIO()
    np.savez(archive, **positions_arrays(comparison.truth))
    return archive.getvalue(), comparison.offset_s


def keep_truth(collection: Collection, name: str, within_m: float, truth: bytes, offset_s: float) -> None:
    kept = study(collection)
    kept.truth, kept.truth_revision, kept.truth_name = truth, uuid.uuid4().hex, name
    kept.truth_note = f"Added {offset_s:.3f} s to its clock." if offset_s else ""
    kept.within, kept.is_wanted = within_m, True


def set_truth(
    collection: Collection,
    truth: Positions,
    name: str,
    offset_s: float | None = None,
    within_m: float = WITHIN_M,
) -> None:
    keep_truth(collection, name, within_m, *fitted_truth(read_take(collection), truth, offset_s, within_m))


def overlay_arguments(scene: Scene, collection: Collection, folder: Path) -> list[str | Path]:
    """Write what `lamp-mocap overlay` needs to draw the scene's frame range, and return its arguments."""
    kept, time = study(collection), placement_of(collection).time
    write_result(read_take(collection), result := folder / "take.npz")
    arguments: list[str | Path] = [
        result,
        f"--start={time(scene.frame_start)!r}",
        f"--end={time(scene.frame_end)!r}",
    ]
    if kept.truth_revision and shown(scene).ghost:
        (truth := folder / "truth.npz").write_bytes(kept.truth)
        return [*arguments, "--truth", truth, "--offset=0", f"--within={kept.within}"]
    return arguments
