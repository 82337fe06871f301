"""A take's worst intervals, ranked, each with its likely cause. Truth is used if there is any."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Floats, norm, runs
from ..body.skeleton import ANKLES, ELBOWS, HIPS, JOINTS, KNEES, LIMB_KEYPOINTS, SHOULDERS, WRISTS
from ..take import GAP_STEPS, Take, Track
from .cameras import CameraCheck, faulty_cameras
from .causes import CAUSES, describe
from .evidence import MAX_MISS_M, PARTS, TrackEvidence, gather_evidence, in_view
from .matching import Comparison
from .ownership import detections_of
from .positions import known_mean, root_of
from .residuals import frame_step, ray_miss

FINDINGS = 20
# Trouble is averaged over this long, so that a lasting fault ranks above a flicker.
WINDOW_S = 0.8
MIN_RISK_MM = 20  # without truth, less than this is not worth a look
MIN_CAUSE_MM = 8  # less evidence than this explains nothing
# A cause that is present all the time counts for only this share of itself: it did not make this moment bad.
STANDING_SHARE = 0.25
# A body that misses its rays is as often the effect of another cause as a cause itself.
MISFIT_SHARE = 0.5
# How a lost person, and a change of track, rank among errors.
LOST_MM, SWITCH_MM = 500, 400
# How a break in a track ranks, if the person should have been in view and if they had left it.
BREAK_MM, ABSENCE_MM = 200, 20
# Arms or legs are to blame if they are this many times as far off as the others.
PART_RATIO = 1.5
# The rays misled the fit if they miss the truth by this many times as much as they miss the result.
MISLED_RATIO = 1.3
_LIMB_JOINTS = SHOULDERS + ELBOWS + WRISTS + HIPS + KNEES + ANKLES  # in the order of COCO's limb keypoints


@dataclass(frozen=True)
class Finding:
    cause: str  # a key of causes.CAUSES
    person: int | None  # the result's id; None for a fault of a camera, or someone who was never tracked
    start: float  # seconds
    end: float
    time: float  # the moment to look at: among the worst, the one that shows the cause best
    rank_mm: float  # what it is ranked by
    symptom: str  # what went wrong, in a few words
    evidence: str  # why the cause is suspected, as a sentence
    camera: str | None  # the camera to look through, or to blame
    place: tuple[float, float, float]  # where to look in the world

    @property
    def title(self) -> str:
        return CAUSES[self.cause]

    @property
    def is_of_a_camera(self) -> bool:
        """Whether it is a camera's fault throughout the take."""
        return self.cause in ("camera_turned", "camera_late")

    @property
    def where(self) -> str:
        """Such as "person 2, 3.10 to 4.25 s"."""
        who = f"person {self.person}" if self.person is not None else self.camera or "no track"
        return f"{who}, {self.start:.2f} to {self.end:.2f} s"


def diagnose(
    take: Take,
    comparison: Comparison | None = None,
    limit: int = FINDINGS,
    evidence: dict[int, TrackEvidence] | None = None,
) -> list[Finding]:
    """Cameras that disagree with the rest, since they touch every frame, and then the worst intervals."""
    evidence = gather_evidence(take) if evidence is None else evidence
    explainer = _Explainer(take, evidence)
    if comparison is not None:
        intervals = list(_against_truth(explainer, comparison, limit))
    else:
        intervals = [f for track in take.tracks for f in _from_evidence(explainer, track, limit)]
    cameras = [_of_camera(take, evidence, check) for check in faulty_cameras(take)]
    return (cameras + sorted(intervals, key=lambda finding: -finding.rank_mm))[:limit]


class _Explainer:
    """Names the cause that stands out most in an interval of a track."""

    def __init__(self, take: Take, evidence: dict[int, TrackEvidence]) -> None:
        self.take, self.evidence = take, evidence
        self.risks = {person: own.risks_mm() for person, own in evidence.items()}
        if not any(len(view.detections) for view in take.views):  # converted motion: no camera to blame
            self.risks = {person: {"close_pass": own["close_pass"]} for person, own in self.risks.items()}

    def __call__(self, person: int, start: float, end: float, part: str = "") -> tuple[str, str, str | None]:
        """The cause, the sentence that backs it, and the camera to look through.

        If the `part` that is wrong is known, only a cause that reaches it is named.
        """
        if (own := self.evidence.get(person)) is None:
            return "unexplained", "The result holds only points, so there is no evidence to judge by.", None
        first, last = np.searchsorted(own.track.time, [start, end]).clip(max=len(own.track) - 1)
        rows = slice(first, last + 1)
        risks = self.risks[person]
        if part in PARTS:
            own = own.of_part(part)
            risks = {cause: risk for cause, risk in own.risks_mm().items() if cause in risks}
        elif part:  # a swap moves two limbs, not the body
            risks = {cause: risk for cause, risk in risks.items() if cause != "swap"}
        weights = {
            cause: risk[rows].mean() - (1 - STANDING_SHARE) * np.median(risk) for cause, risk in risks.items()
        }
        if "misfit" in weights:
            weights["misfit"] *= MISFIT_SHARE
        cause = max(weights, key=weights.__getitem__)
        cause = cause if weights[cause] >= MIN_CAUSE_MM else "unexplained"
        names = [view.camera.name for view in self.take.views]
        return cause, *describe(cause, own, rows, names)

    def misled(self, person: int, time: Floats, found: Floats, true: Floats, part: str) -> str:
        """A sentence if the rays side with the limbs that were `found` [T, 12, 3] against the `true` ones."""
        misses, columns = [np.zeros((2, 0))], PARTS.get(part, slice(None))
        for index, view in enumerate(self.take.views if person in self.evidence else ()):
            rows = detections_of(self.take, index, self.evidence[person].track, time)
            seen = view.detections[rows[rows >= 0]]
            keypoints = seen.keypoints[:, LIMB_KEYPOINTS]
            origin, direction = view.camera.rays(seen.time, keypoints[..., :2])
            direction[keypoints[..., 2] <= 0] = np.nan
            both = ray_miss(direction, np.stack([found, true])[:, rows >= 0] - origin[:, None])
            misses.append(both[..., columns].reshape(2, -1).astype(float))
        table = np.hstack(misses)
        table = 1e3 * table[:, ~np.isnan(table).any(0)].clip(max=MAX_MISS_M)
        to_found, to_true = known_mean(table, 1)
        if not to_true > MISLED_RATIO * to_found:
            return ""
        return (
            f"The rays of the {part} pass {to_true:.0f} mm from the truth and {to_found:.0f} mm "
            "from the result: the detector, the calibration or the labels are off."
        )

    def strength(self, person: int, cause: str, time: Floats) -> Floats:
        """How plainly a cause shows at each time, from 0 to 1."""
        if cause not in self.risks.get(person, ()):
            return np.zeros(len(time))
        risk = np.interp(time, self.evidence[person].track.time, self.risks[person][cause])
        return risk / max(risk.max(), MIN_CAUSE_MM)


def _from_evidence(explain: _Explainer, track: Track, limit: int) -> Iterator[Finding]:
    risks = explain.risks[track.person]
    total = np.sum(list(risks.values()), 0)
    for first, last, _, size in worst_intervals(track.time, total, limit):
        if size >= MIN_RISK_MM:
            start, end = track.time[[first, last]].tolist()
            cause, evidence, camera = explain(track.person, start, end)
            # The moment that shows the cause best, and of equal ones the most central.
            salience = risks.get(cause, total)[first : last + 1]
            peak = first + int((salience * (3 + np.hanning(len(salience)))).argmax())
            time, place = float(track.time[peak]), tuple(track.pelvis[peak].tolist())
            yield Finding(
                cause, track.person, start, end, time, size, f"risk {size:.0f}", evidence, camera, place
            )
    for before, after in pairwise(track.spans()):
        yield _of_break(explain.take, track, before.stop - 1, after.start)


def _of_break(take: Take, track: Track, last: int, first: int) -> Finding:
    start, end = track.time[[last, first]].tolist()
    time = np.linspace(start, end, 9)
    path = np.linspace(track.pelvis[last], track.pelvis[first], len(time))[:, None]
    cameras = [view.camera.name for view in take.views if in_view(view.camera, time, path).mean() > 0.8]
    size = (BREAK_MM if cameras else ABSENCE_MM) * min(1.0, (end - start) / WINDOW_S)
    evidence = "The person's way lies outside every camera's image, or there are no cameras."
    if cameras:
        evidence = f"The person's way lies within the image of {', '.join(cameras)}: hidden, or not detected."
    place = tuple(track.pelvis[last].tolist())
    camera = next(iter(cameras), None)
    return Finding("gap", track.person, start, end, start, size, "not tracked", evidence, camera, place)


def _against_truth(explain: _Explainer, comparison: Comparison, limit: int) -> Iterator[Finding]:
    error, roots = 1e3 * known_mean(comparison.errors_m, 1), root_of(comparison.true)
    roots = np.where(np.isnan(roots), known_mean(comparison.true, 1), roots)
    for who, own in comparison.people.items():
        time, track, matched = comparison.time[own], comparison.track[own], comparison.matched[own]
        tracked = np.flatnonzero(matched)
        spans = worst_intervals(time, np.where(matched, error[own], LOST_MM), limit)
        switches = np.column_stack([tracked[:-1], tracked[1:]])[np.diff(track[tracked]) != 0][:limit]
        spans += [(before, after, after, SWITCH_MM) for before, after in switches.tolist()]
        for first, last, peak, size in spans:
            start, end, moment = time[[first, last, peak]].tolist()
            person = int(track[tracked[abs(tracked - peak).argmin()]]) if len(tracked) else None
            if person is None or not matched[peak]:
                cause, symptom, camera = "gap", "not tracked", None
                evidence = f"No track is near person {who} of the truth."
            elif size == SWITCH_MM:
                cause, evidence, camera = explain(person, start - WINDOW_S / 2, end + WINDOW_S / 2)
                symptom = f"was person {track[first]}"
            else:
                rows = slice(first, last + 1)
                found, true = (_limbs(each[own][rows]) for each in (comparison.found, comparison.true))
                cause, evidence, camera = explain(person, start, end, part := _wrong_part(found - true))
                if cause == "unexplained" and (why := explain.misled(person, time[rows], found, true, part)):
                    cause, evidence = "detector", why
                symptom = f"{error[own][peak]:.0f} mm off" + f", most in the {part}" * (part in PARTS)
                salience = error[own][rows] * (1 + explain.strength(person, cause, time[rows]))
                peak = first + int(np.nanargmax(salience))
                moment = float(time[peak])
            place = tuple(roots[own][peak].tolist())
            yield Finding(cause, person, start, end, moment, size, symptom, evidence, camera, place)


def _limbs(points: Floats) -> Floats:
    """[T, 12, 3] the limbs' points, of joints or of keypoints."""
    return points[:, _LIMB_JOINTS] if points.shape[1] == JOINTS else points[:, -len(_LIMB_JOINTS) :]


def _wrong_part(errors: Floats) -> str:
    """The one of PARTS that holds most of the limbs' error vectors [T, 12, 3], or else "body"."""
    limbs = norm(errors)
    sizes = {name: float(known_mean(limbs[:, columns].ravel(), 0)) for name, columns in PARTS.items()}
    worst = max(sizes, key=sizes.__getitem__)
    return worst if sizes[worst] > PART_RATIO * min(sizes.values()) else "body"


def _of_camera(take: Take, evidence: dict[int, TrackEvidence], check: CameraCheck) -> Finding:
    """The whole take, shown at a moment when the camera's rays miss by much, but not by a freak amount."""
    miss = np.concatenate([own.miss_m[:, check.view] for own in evidence.values()])
    row = np.nanargmin(abs(miss - np.nanquantile(miss, 0.9)))
    time = float(np.concatenate([own.track.time for own in evidence.values()])[row])
    place = tuple(np.concatenate([own.track.pelvis for own in evidence.values()])[row].tolist())
    turned = check.is_turned and not (check.is_late and abs(check.lag_s) / 0.04 > check.turn_deg)
    cause, symptom = "camera_turned" if turned else "camera_late", f"{check.miss_mm:.0f} mm apart"
    start, end = take.time_range
    return Finding(cause, None, start, end, time, check.miss_mm, symptom, check.sentence(), check.name, place)


def worst_intervals(time: Floats, values: Floats, limit: int) -> list[tuple[int, int, int, float]]:
    """The first, last and worst row of each highest stretch of `values`, and its mean over WINDOW_S."""
    step = frame_step(time)
    edges = np.searchsorted(time, time + np.array([[-WINDOW_S / 2], [WINDOW_S / 2]]) + step / 4)
    edges[0] = np.minimum(edges[0], np.arange(len(time)))  # at a low rate a window is one row
    total = np.append(0, values.cumsum())
    counts = np.maximum(edges[1] - edges[0], min(WINDOW_S / step / 2, len(time)))
    smooth, usual = (total[edges[1]] - total[edges[0]]) / counts, np.median(values)
    piece = np.cumsum(np.diff(time, prepend=-np.inf) > GAP_STEPS * max(step, WINDOW_S / 4))
    untried, free = np.ones((2, len(time)), bool)
    intervals: list[tuple[int, int, int, float]] = []
    # Only summits are tried, or the flank of one stretch would be listed as another.
    untried[1:] &= (smooth[1:] >= smooth[:-1]) | (np.diff(piece) > 0)
    untried[:-1] &= (smooth[:-1] >= smooth[1:]) | (np.diff(piece) > 0)
    while len(intervals) < limit and (untried & free).any():
        top = int(np.where(untried & free, smooth, -np.inf).argmax())
        level = min((smooth[top] + usual) / 2, smooth[top])
        inside = smooth >= level
        inside[edges[0, top] : edges[1, top]] = True
        stretches = runs(inside & free & (piece == piece[top]))
        first, stop = stretches[np.searchsorted(stretches[:, 1], top, "right")]
        free[edges[0, first] : edges[1, stop - 1]] = False
        high = first + np.flatnonzero(values[first:stop] >= min(level, values[first:stop].max()))
        intervals.append((int(high[0]), int(high[-1]), int(high[values[high].argmax()]), float(smooth[top])))
    return intervals
