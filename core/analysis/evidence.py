"""What the cameras had of each person in each frame, and how much harm each kind of trouble may have done."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..arrays import Bools, Floats, Ints, norm
from ..body.skeleton import KEYPOINT_NAMES, LIMB_KEYPOINTS, mirrored
from ..capture import Camera
from ..take import Take, Track
from .ownership import LIMB_POINTS, detections_of, with_unowned_assigned
from .positions import known_mean
from .residuals import nearest_rows, points_at, ray_miss

# Columns of the 12 limb keypoints.
PARTS = {"arms": slice(0, 6), "legs": slice(6, 12)}
_MIRROR = mirrored(KEYPOINT_NAMES[LIMB_KEYPOINTS])
# The error to expect of a keypoint, by how many cameras see it well. With the other sizes below it makes
# one scale for ranking; it is no estimate of the true error.
_VIEWS, _ERROR_MM = (0, 1, 2, 3, 4, 8), (160, 70, 25, 15, 12, 8)
SWAP_MM, HAND_OFF_MM, CLOSE_PASS_MM = 140, 30, 40
# Left and right count as swapped if exchanging them brings the rays this much nearer, and by this share.
SWAP_GAIN_M, SWAP_SHARE = 0.03, 0.7
USUAL_MISS_M, MAX_MISS_M = 0.04, 0.3  # a good detection's mean miss stays under the first
USUAL_KEYPOINT_MISS_M = 0.06  # and a keypoint's, in all cameras but one, under this
CLOSE_M, TOUCHING_M = 0.7, 0.3  # between pelvises
HAND_OFF_S = 0.5


@dataclass(frozen=True)
class TrackEvidence:
    """A row for each of a track's T frames, and a column for each of the take's C cameras."""

    track: Track
    in_view: Bools  # [T, C, 12] whether each limb keypoint lies within the image
    sight: Floats  # [T, C, 12] 1 if it was detected with the usual confidence, down to 0 if not at all
    miss_m: Floats  # [T, C] the mean miss of the detection's rays, after undoing a swap; NaN if there is none
    keypoint_miss_m: Floats  # [T, 12] each keypoint's mean miss over the cameras, leaving out the worst
    swapped: Bools  # [T, C, 2] whether its arms, and its legs, fit better with left and right exchanged
    neighbor: Ints  # [T] the nearest other person, or -1
    neighbor_m: Floats  # [T] how far away they are

    @property
    def seen(self) -> Bools:
        """[T, C] which cameras detected the person."""
        return ~np.isnan(self.miss_m)

    @property
    def residual_m(self) -> Floats:
        """[T] the mean miss over the cameras; NaN where none saw the person."""
        return known_mean(self.miss_m, 1)

    def of_part(self, part: str) -> "TrackEvidence":
        """As if all were well outside one of the PARTS: trouble there cannot explain an error here."""
        own = np.zeros(self.sight.shape[2], bool)
        own[PARTS[part]] = True
        return replace(
            self,
            sight=np.where(own, self.sight, self.in_view),
            keypoint_miss_m=self.keypoint_miss_m * own,
            swapped=self.swapped & [name == part for name in PARTS],
        )

    def risks_mm(self) -> dict[str, Floats]:
        """[T] for each cause of diagnosis.CAUSES that a single frame can show."""
        cameras = self.seen.sum(1)
        possible = np.interp((self.in_view | (self.sight > 0)).sum(1), _VIEWS, _ERROR_MM).mean(1)
        actual = np.interp(self.sight.sum(1), _VIEWS, _ERROR_MM).mean(1)
        worst = np.nan_to_num(self.miss_m).max(1, initial=0)
        others = (np.nansum(self.miss_m, 1) - worst) / (cameras - 1).clip(1)
        whole_body = np.where(cameras > 1, others, worst) - USUAL_MISS_M
        closeness = (CLOSE_M - self.neighbor_m) / (CLOSE_M - TOUCHING_M)
        return {
            "gap": np.where(cameras == 0, _ERROR_MM[0], 0.0),
            "occlusion": np.where(cameras > 0, actual - possible, 0),
            "one_view": np.where(cameras > 0, (possible - _ERROR_MM[2]).clip(0), 0),
            "hand_off": HAND_OFF_MM * self._hand_off(),
            "swap": SWAP_MM * (self.swapped.any(2).sum(1) / cameras.clip(1)) ** 0.25,
            "close_pass": CLOSE_PASS_MM * closeness.clip(0, 1),
            "camera": 1e3 * np.where(cameras > 1, worst - others - USUAL_MISS_M, 0).clip(0) / cameras.clip(1),
            "misfit": 1e3
            * np.maximum(whole_body, self.keypoint_miss_m.max(1) - USUAL_KEYPOINT_MISS_M).clip(0),
        }

    def _hand_off(self) -> Floats:
        """[T] 1 where the person is in the view of wholly other cameras just after than just before."""
        reach = max(1, round(HAND_OFF_S / self.track.step_s))
        share = uniform_filter1d(self.in_view.mean(2), reach, axis=0, mode="nearest")
        rows = np.arange(len(share))
        before, after = share[(rows - reach).clip(0)], share[(rows + reach).clip(max=len(rows) - 1)]
        kept, least = np.minimum(before, after).sum(1), np.minimum(before.sum(1), after.sum(1))
        return np.where(least > 0.5, 1 - kept / least.clip(0.5), 0)


def gather_evidence(take: Take) -> dict[int, TrackEvidence]:
    """By person."""
    take = with_unowned_assigned(take)
    scores = [np.zeros(0)] + [
        view.detections.keypoints[::7, LIMB_KEYPOINTS, 2].ravel() for view in take.views
    ]
    score = np.concatenate(scores)
    usual_score = float(np.quantile(score[score > 0], 0.25)) if score.any() else 1.0
    return {track.person: _evidence(take, track, usual_score) for track in take.tracks}


def in_view(camera: Camera, time: Floats, points: Floats) -> Bools:
    """[N, J] whether points [N, J, 3] lie within a camera's image."""
    return camera.lens.contains(camera.project(time, points)) & camera.is_posed(time)[:, None]


def _evidence(take: Take, track: Track, usual_score: float) -> TrackEvidence:
    shape = (len(track), len(take.views))
    inside, sight = (
        np.zeros((*shape, len(LIMB_POINTS)), bool),
        np.zeros((*shape, len(LIMB_POINTS)), np.float32),
    )
    miss_m, swapped = np.full(shape, np.nan), np.zeros((*shape, len(PARTS)), bool)
    limbs = track.points[:, LIMB_POINTS]
    total, worst, count = np.zeros((3, len(track), len(LIMB_POINTS)))
    for index, view in enumerate(take.views):
        inside[:, index] = in_view(view.camera, track.time, limbs)
        rows = detections_of(take, index, track, track.time)
        frames, detections = np.flatnonzero(rows >= 0), view.detections[rows[rows >= 0]]
        keypoints = detections.keypoints[:, LIMB_KEYPOINTS]
        sight[frames, index] = (keypoints[..., 2] / usual_score).clip(0, 1) ** 2
        origin, direction = view.camera.rays(detections.time, keypoints[..., :2])
        direction[keypoints[..., 2] <= 0] = np.nan
        towards = points_at(track, detections.time, LIMB_POINTS)[0] - origin[:, None]
        miss, crossed = (
            ray_miss(direction, to).clip(max=MAX_MISS_M) for to in (towards, towards[:, _MIRROR])
        )
        for column, part in enumerate(PARTS.values()):
            now, then = known_mean(miss[:, part], 1), known_mean(crossed[:, part], 1)
            better = (then < now - SWAP_GAIN_M) & (then < SWAP_SHARE * now)
            swapped[frames, index, column] = better
            miss[better, part] = crossed[better, part]
        miss_m[frames, index] = known_mean(miss, 1)
        total[frames] += np.nan_to_num(miss)
        worst[frames], count[frames] = np.fmax(worst[frames], miss), count[frames] + ~np.isnan(miss)
    keypoint_miss_m = (total - worst) / (count - 1).clip(1)
    return TrackEvidence(track, inside, sight, miss_m, keypoint_miss_m, swapped, *_neighbors(take, track))


def _neighbors(take: Take, track: Track) -> tuple[Ints, Floats]:
    who, distance = np.full(len(track), -1), np.full(len(track), np.inf)
    for other in take.tracks:
        if other is track or other.time[0] > track.time[-1] or other.time[-1] < track.time[0]:
            continue
        rows = nearest_rows(other.time, track.time, other.step_s)
        apart = np.where(rows >= 0, norm(other.pelvis[rows] - track.pelvis), np.inf)
        who, distance = np.where(apart < distance, other.person, who), np.minimum(apart, distance)
    return who, distance
