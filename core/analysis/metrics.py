"""The metrics of the LAMP and FRAME papers. docs/metrics.md gives each definition."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..arrays import Bools, Floats, Ints, norm
from ..body.skeleton import ANKLE_KEYPOINTS, COCO, COCO_NAMES, CONTACT_JOINTS, JOINTS, SHOULDER_KEYPOINTS
from ..geometry.rotations import fit_similarity
from ..geometry.timing import lerp
from ..take import GAP_STEPS, Take
from .matching import Comparison, compare
from .positions import LIMB_BONES, Positions, known_mean, root_of

PAPERS_HZ = 30  # "a frame" in the papers' units
CHUNK_FRAMES = 100
PCK_M = 0.1
# WHAM's contact: the true foot moves less than 1 cm a frame.
STILL_M_S = 0.01 * PAPERS_HZ
# FRAME does not define contact. Here a true foot is planted if it is this low and this slow.
PLANTED_M, PLANTED_M_S = 0.15, 0.15
_EARS = [COCO_NAMES.index(f"{side}_ear") for side in ("left", "right")]
# Counted from the end, so that they fit the limbs alone too.
_LIMB_ENDS, _ANKLES = LIMB_BONES - COCO, [ankle - COCO for ankle in ANKLE_KEYPOINTS]


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    meaning: str


METRICS = {
    "mpjpe_mm": Metric("MPJPE", "mm", "Error with the pelvises aligned"),
    "pa_mpjpe_mm": Metric("PA-MPJPE", "mm", "Error after aligning each pose by a similarity"),
    "w_mpjpe_mm": Metric("W-MPJPE", "mm", "Error in the world, with no alignment"),
    "w_mpjpe100_mm": Metric("W-MPJPE100", "mm", "Error over 100 frames, aligned on their first two"),
    "wa_mpjpe100_mm": Metric("WA-MPJPE100", "mm", "Error over 100 frames, aligned on all of them"),
    "rte_percent": Metric("RTE", "%", "Error of the rigidly aligned root path, over the path's length"),
    "pck_percent": Metric("3D-PCK", "%", "Points within 10 cm in the world"),
    "pcp_percent": Metric("PCP", "%", "Limbs whose ends are within half a limb on average"),
    "pcp10_percent": Metric("PCP, ten parts", "%", "The same with head and trunk, as in published tables"),
    "jitter_10m_s3": Metric("Jitter (LAMP)", "10 m/s³", "Size of the third derivative"),
    "jitter_mm_per_frame": Metric("Jitter (FRAME)", "mm/frame", "Error of each point's speed"),
    "foot_sliding_mm_per_frame": Metric(
        "Foot sliding (LAMP)", "mm/frame", "Travel of feet that are truly still"
    ),
    "foot_sliding_cm_s": Metric("Foot sliding (FRAME)", "cm/s", "Velocity error, summed over planted joints"),
    "foot_slip_cm_s": Metric("Slip of a joint", "cm/s", "Velocity error of one planted joint"),
    "npp_percent": Metric("Non-penetration", "%", "Poses with every joint above the floor"),
    "mpe_mm": Metric("Mean penetration", "mm", "Depth of the joints that are under the floor"),
    "sole_penetration_mm": Metric("Sole penetration", "mm", "Depth of the lowest sole point, over all poses"),
    "floor_error_mm": Metric("Floor error", "mm", "Distance between the result's floor and the true one"),
    "recall_percent": Metric("Recall", "%", "True poses that have a track"),
    "ghost_percent": Metric("Ghosts", "%", "Tracked poses that stand for nobody"),
    "identity_percent": Metric("Identity", "%", "Matched poses that carry the person's one main track"),
    "identity_switches": Metric("Identity switches", "", "Times that a person's track changed"),
}
# These add up. Every other metric is a mean.
COUNTS = {"identity_switches"}


@dataclass(frozen=True)
class Samples:
    """What a metric is made of, so that it can be plotted and pooled: its value is sum / weight."""

    sum: Floats  # [N] for each row of the comparison, or shorter for a metric of whole people or takes
    weight: Floats

    @classmethod
    def of(cls, values: Floats) -> "Samples":
        """From values [N, ...] that are NaN where the metric does not apply."""
        values = values.reshape(len(values), -1)
        return cls(np.nansum(values, 1), (~np.isnan(values)).sum(1).astype(float))

    @property
    def values(self) -> Floats:
        """[N], NaN where the metric does not apply."""
        return self.sum / np.where(self.weight > 0, self.weight, np.nan)


@dataclass(frozen=True)
class Evaluation:
    comparison: Comparison
    per_frame: dict[str, Samples]  # a value for each row of the comparison
    overall: dict[str, Samples]

    @property
    def metrics(self) -> dict[str, float | None]:
        return pooled([self])

    def of_person(self, person: int) -> dict[str, float | None]:
        """The metrics that have a value for each frame, and PCP, for one of the truth's people."""
        rows, place = self.comparison.people[person], [list(self.comparison.people).index(person)]
        own = {key: _value(key, [Samples(s.sum[rows], s.weight[rows])]) for key, s in self.per_frame.items()}
        pcps = {key: self.overall[key] for key in ("pcp_percent", "pcp10_percent") if key in self.overall}
        return own | {key: _value(key, [Samples(s.sum[place], s.weight[place])]) for key, s in pcps.items()}


def pooled(evaluations: Iterable[Evaluation]) -> dict[str, float | None]:
    """Every metric over the frames of all the evaluations; None if the files cannot give it."""
    tables = [evaluation.per_frame | evaluation.overall for evaluation in evaluations]
    return {key: _value(key, [table[key] for table in tables if key in table]) for key in METRICS}


def figure(value: float | None) -> str:
    if value is None or np.isnan(value):
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.{2 if abs(value) < 10 else 1}f}"


def _value(key: str, parts: list[Samples]) -> float | None:
    total, weight = sum(float(p.sum.sum()) for p in parts), sum(float(p.weight.sum()) for p in parts)
    if not weight:
        return None
    return round(total) if key in COUNTS else total / weight


def evaluate(result: Take | Positions | Comparison, truth: Take | Positions | None = None) -> Evaluation:
    """The metrics of a result against its truth, or of a comparison that `matching.compare` made."""
    if isinstance(result, Comparison) and truth is None:
        comparison = result
    elif isinstance(result, Comparison) or truth is None:
        raise TypeError("evaluate takes a result and its truth, or else a Comparison alone")
    else:
        ours, theirs = (Positions.of(one) if isinstance(one, Take) else one for one in (result, truth))
        comparison = compare(ours, theirs)
    found, true = comparison.found, comparison.true
    errors = comparison.errors_m
    first_two, whole = _chunk_errors(comparison)
    has_shape = (~np.isnan(errors)).sum(1, keepdims=True) >= 3  # fewer points can always be aligned exactly
    values = {
        "mpjpe_mm": 1e3 * norm(found - true - (root_of(found) - root_of(true))[:, None]),
        "pa_mpjpe_mm": np.where(has_shape, 1e3 * norm(aligned(found, true) - true), np.nan),
        "w_mpjpe_mm": 1e3 * errors,
        "w_mpjpe100_mm": 1e3 * first_two,
        "wa_mpjpe100_mm": 1e3 * whole,
        "rte_percent": 100 * _root_path_errors(comparison),
        "pck_percent": _percent(errors < PCK_M, ~np.isnan(errors)),
        "recall_percent": 100.0 * comparison.matched,
        **_identities(comparison),
    }
    per_frame = {key: Samples.of(value) for key, value in values.items()}
    per_frame |= _smoothness(comparison) | _penetration(comparison)
    return Evaluation(comparison, {k: per_frame[k] for k in METRICS if k in per_frame}, _overall(comparison))


def aligned(found: Floats, true: Floats, fit_on: slice = slice(None), scale: bool = True) -> Floats:
    """Points [N, J, 3] moved by the similarity that best lays those in `fit_on` on the true ones."""
    T_true_found = fit_similarity(found[:, fit_on], true[:, fit_on], scale)
    return found @ T_true_found[:, :3, :3].swapaxes(1, 2) + T_true_found[:, None, :3, 3]


def _percent(passed: Bools, applies: Bools) -> Floats:
    return np.where(applies, 100.0 * passed, np.nan)


def _matched_rows(comparison: Comparison) -> list[Ints]:
    """Each person's matched rows. WHAM, whose metrics these are, drops the others before it aligns."""
    rows = (own.start + np.flatnonzero(comparison.matched[own]) for own in comparison.people.values())
    return [own for own in rows if len(own)]


def _chunk_errors(comparison: Comparison) -> tuple[Floats, Floats]:
    """Errors [N, J] after aligning each run of 100 frames on its first two, and on all of it."""
    points = comparison.true.shape[1]
    errors = np.full((2, *comparison.errors_m.shape), np.nan)
    for own in _matched_rows(comparison):
        padding = ((0, -len(own) % CHUNK_FRAMES), (0, 0), (0, 0))
        found, true = (
            np.pad(both[own], padding, constant_values=np.nan).reshape(-1, CHUNK_FRAMES * points, 3)
            for both in (comparison.found, comparison.true)
        )
        for kind, fit_on in enumerate((slice(2 * points), slice(None))):
            errors[kind, own] = norm(aligned(found, true, fit_on) - true).reshape(-1, points)[: len(own)]
    return errors[0], errors[1]


def _root_path_errors(comparison: Comparison) -> Floats:
    """[N] the root's error after a rigid fit of its path, as a share of the true path's length."""
    shares = np.full(len(comparison.time), np.nan)
    found, true = root_of(comparison.found), root_of(comparison.true)
    for own in _matched_rows(comparison):
        own = own[~np.isnan(found[own] + true[own]).any(1)]
        if (length := norm(np.diff(true[own], axis=0)).sum()) > 1e-6:
            shares[own] = (
                norm(aligned(found[None, own], true[None, own], scale=False)[0] - true[own]) / length
            )
    return shares


def _identities(comparison: Comparison) -> dict[str, Floats]:
    rows = np.flatnonzero(comparison.matched)
    person, track = (
        np.unique(ids[rows], return_inverse=True)[1] for ids in (comparison.person, comparison.track)
    )
    shared = np.zeros((person.max() + 1, track.max() + 1))
    np.add.at(shared, (person, track), 1)
    main = np.zeros(shared.shape, bool)
    main[linear_sum_assignment(-shared)] = True
    kept, switched = np.full((2, len(comparison.time)), np.nan)
    kept[rows] = 100.0 * main[person, track]
    switched[rows] = np.append(False, (np.diff(person) == 0) & (np.diff(track) != 0))
    return {"identity_percent": kept, "identity_switches": switched}


def _smoothness(comparison: Comparison) -> dict[str, Samples]:
    """Jitter and foot sliding. A row holds the change since the last, unless a gap or switch is between."""
    step = np.diff(comparison.time, prepend=np.nan)
    same_person = np.diff(comparison.person, prepend=np.nan) == 0
    if not same_person.any():
        return {}
    steady = same_person & (step <= GAP_STEPS * np.median(step[same_person]))
    step = np.where(steady & (np.diff(comparison.track, prepend=np.nan) == 0), step, np.nan)

    def rate(points: Floats) -> Floats:
        return np.diff(points, axis=0, prepend=np.nan) / step[:, None, None]

    found, true = rate(comparison.found), rate(comparison.true)
    labelled = ~np.isnan(comparison.true[..., 0])
    feet = CONTACT_JOINTS if found.shape[1] == JOINTS else _ANKLES
    true_speed, per_frame = norm(true[:, feet]), 1e3 / PAPERS_HZ
    floor = comparison.floor_height
    values = {
        "jitter_10m_s3": np.where(labelled, norm(rate(rate(found))), np.nan) / 10,
        "jitter_mm_per_frame": per_frame * abs(norm(found) - norm(true)),
        "foot_sliding_mm_per_frame": np.where(
            true_speed < STILL_M_S, per_frame * norm(found[:, feet]), np.nan
        ),
    }
    if floor is not None:
        planted = (true_speed < PLANTED_M_S) & (comparison.true[:, feet, 2] - floor < PLANTED_M)
        slip = np.where(planted, 100 * norm((found[:, feet] - true[:, feet])[..., :2]), np.nan)
        summed = np.where(np.isnan(slip).all(1), np.nan, np.nansum(slip, 1))
        values |= {"foot_slip_cm_s": slip, "foot_sliding_cm_s": summed}
    return {key: Samples.of(value) for key, value in values.items()}


def _penetration(comparison: Comparison) -> dict[str, Samples]:
    """Of the matched poses. All the result's joints count, whichever points are compared."""
    result = comparison.result
    points = result.keypoints if result.joints is None else result.joints
    if (floor := comparison.floor_height) is None or points is None:
        return {}
    depth = floor - _resampled(comparison, points[..., 2])
    under = np.where(depth >= 0, 1e3 * depth, np.nan)
    clear = np.isnan(under).all(1)
    samples = {
        "npp_percent": Samples.of(_percent(clear, comparison.matched)),
        # With no joint under the floor the mean depth is 0, not unknown: hence the tiny weight.
        "mpe_mm": Samples(np.nansum(under, 1), (~np.isnan(under)).sum(1) + 1e-15 * comparison.matched),
    }
    if result.lowest_sole is not None:
        sunk = floor - _resampled(comparison, result.lowest_sole)
        samples["sole_penetration_mm"] = Samples.of(1e3 * sunk.clip(0))
    return samples


def _resampled(comparison: Comparison, column: Floats) -> Floats:
    """A column of the result at the comparison's rows; NaN where unmatched."""
    resampled = np.full((len(comparison.time), *column.shape[1:]), np.nan)
    for who in comparison.result.people:
        rows = comparison.matched & (comparison.track == who)
        resampled[rows] = lerp(column, *comparison.result.place(who, comparison.time[rows])[:3])
    return resampled


def _overall(comparison: Comparison) -> dict[str, Samples]:
    result, truth = comparison.result, comparison.truth
    samples = {}
    if not truth.partial:
        tracked = np.array([float(comparison.tracked)])
        samples["ghost_percent"] = Samples(np.array([100.0 * comparison.ghosts]), tracked)
    if result.floor_height is not None and truth.floor_height is not None:
        samples["floor_error_mm"] = Samples.of(
            np.array([1e3 * abs(result.floor_height - truth.floor_height)])
        )
    for key, correct in _correct_parts(comparison).items():
        people = [known_mean(correct[own].ravel(), 0) for own in comparison.people.values()]
        samples[key] = Samples.of(np.array(people))
    return samples


def _correct_parts(comparison: Comparison) -> dict[str, Floats]:
    """For each PCP that the files can give, [N, parts]: 100 where a part's two end errors add up to no more
    than its length, 0 elsewhere, and NaN where it is unlabelled."""

    def correct(found: Floats, true: Floats) -> Floats:
        length = norm(true[:, :, 0] - true[:, :, 1])
        return _percent(norm(found - true).sum(-1) <= length, ~np.isnan(length))

    if comparison.point_set == "joints":
        return {}
    parts = {"pcp_percent": correct(comparison.found[:, _LIMB_ENDS], comparison.true[:, _LIMB_ENDS])}
    result = comparison.result
    if comparison.true_head is not None and result.keypoints is not None:
        head = _resampled(comparison, _shelf_head(result.keypoints) if result.head is None else result.head)
        found, true = (
            np.stack([own, np.stack([root_of(points), own[:, 0]], 1)], 1)
            for points, own in ((comparison.found, head), (comparison.true, comparison.true_head))
        )
        parts["pcp10_percent"] = np.hstack([parts["pcp_percent"], correct(found, true)])
    return parts


def _shelf_head(keypoints: Floats) -> Floats:
    """[N, 2, 3] the bottom and top of the head from COCO's keypoints, by VoxelPose's rule for Shelf."""
    shoulders = keypoints[:, SHOULDER_KEYPOINTS].mean(1, keepdims=True)
    by_nose = (keypoints[:, :1] - shoulders) * [(0.5, 0.5, 0.5), (0.75, 0.75, 1.5)]
    by_ears = (keypoints[:, _EARS].mean(1, keepdims=True) - shoulders) * [[0.5], [1.5]]
    blend = np.where(np.isnan(by_ears), by_nose, 0.75 * by_nose + 0.25 * by_ears)
    return shoulders + np.where(np.isnan(by_nose), by_ears, blend)
