"""Following the people in one camera from frame to frame, and searching a little in each for newcomers."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Image, norm, unit
from ..body.skeleton import COCO, KEYPOINT_NAMES, KEYPOINTS, mirrored
from ..geometry.lens import Lens
from .detector import Detector
from .windows import Picture, places_of, rays_through, search_areas, upright

MIN_PRESENCE = 0.5
# A newcomer has to be surer, or furniture that was once mistaken for a person is followed for ever.
MIN_NEWCOMER_PRESENCE = 0.65
# The finder frames a person only roughly, so the first look may be poor.
MIN_FIRST_PASS_PRESENCE = 0.3
MIN_KEYPOINTS = 6
MAX_FOLLOWED = 100
# Skeletons this near, in half heights of a window, are one person's.
SAME_SKELETON = 0.17
# A find this near to the centre of a followed person's window, and of a like size, is that person.
SAME_PLACE = 0.25
MIN_WINDOW_PX = 24
# With nobody or one person to follow, there is time to search this many times as much.
IDLE_SEARCHES = {0: 4, 1: 2}
# Where up may be in an image: the top, either side, the bottom.
TURNS = np.array([(0.0, -1, 0), (-1, 0, 0), (1, 0, 0), (0, 1, 0)])
_MIRROR = mirrored(KEYPOINT_NAMES)[:COCO]


@dataclass
class FollowerState:
    """All that one frame hands to the next, so that a run can go on from where another stopped."""

    windows: Floats  # [P, 2, 3] in the world's axes, so that they stay on people when the camera turns
    up: Floats  # [3] in the world's axes, as stated or as people were last seen; zero if unknown
    searches: float = 0.0


@dataclass(frozen=True)
class _Candidate:
    rays: Floats  # [21, 3]
    scores: Floats  # [21]
    window: Floats


class Follower:
    def __init__(self, detector: Detector, lens: Lens, state: FollowerState, knows_up: bool) -> None:
        self.detector, self.lens, self.state, self.knows_up = detector, lens, state, knows_up
        *coarse, fine = search_areas(lens, detector.halvings)
        coarse_areas = [area for level in coarse for area in level] or fine
        # Small people are far away and stay long, so the many fine windows get only every other turn.
        count = max(len(fine), len(coarse_areas))
        self._schedule = [areas[k % len(areas)] for k in range(count) for areas in (coarse_areas, fine)]
        self._everywhere = coarse_areas + fine * bool(coarse)

    def step(self, image: Image, R_world_cam: Floats, count: int) -> Floats:
        """Keypoints [P, 21, 3] of the people in the next frame. `count` frames came before it."""
        picture, state = Picture(image, self.lens), self.state
        people: list[_Candidate] = []
        for window in state.windows @ R_world_cam:
            self._admit(self._estimate(picture, window, MIN_PRESENCE), people)
        lost = [w for w in state.windows @ R_world_cam if not any(_frames(w, p.window) for p in people)]
        for window in self._search(picture, state.up @ R_world_cam, count, lost):
            if len(people) < MAX_FOLLOWED and not any(_frames(window, p.window) for p in people):
                first_pass = self._estimate(picture, window, MIN_FIRST_PASS_PRESENCE)
                if first_pass and not any(_same(first_pass, person) for person in people):
                    self._admit(self._estimate(picture, first_pass.window, MIN_NEWCOMER_PRESENCE), people)
        state.windows = np.reshape([person.window for person in people], (-1, 2, 3)) @ R_world_cam.T
        if people and not self.knows_up:
            lean = unit(unit(state.windows[:, 1] - state.windows[:, 0]).sum(0))
            state.up = unit(0.95 * state.up + 0.05 * lean)
        return np.reshape([self._keypoints(person) for person in people], (-1, KEYPOINTS, 3))

    def _search(self, picture: Picture, up: Floats, count: int, lost: list[Floats]) -> list[Floats]:
        """Windows that may hold people. The first frame is searched all over, and until it is known which
        way is up, each turn of the image is tried."""
        done = self.state.searches
        self.state.searches += self.detector.searches_per_frame * IDLE_SEARCHES.get(
            len(self.state.windows), 1
        )
        turns = range(int(done), int(self.state.searches))
        if count == 0:
            ups = [up] if up.any() else TURNS
            batches = [[upright(ray, way, angle) for ray, angle in self._everywhere] for way in ups]
        else:
            schedule = self._schedule
            ups = [up if up.any() else TURNS[[0, 1, 0, 2, 0, 3][k // len(schedule) % 6]] for k in turns]
            areas = [schedule[k % len(schedule)] for k in turns]
            batches = [
                [upright(ray, way, angle) for (ray, angle), way in zip(areas, ups, strict=True)] + lost
            ]
        finds = ([found for area in batch for found in self._find(picture, area)] for batch in batches)
        return next(filter(None, finds), [])

    def _find(self, picture: Picture, area: Floats) -> Floats:
        return rays_through(area, self.detector.find(picture.cut(area, self.detector.search_px)))

    def _estimate(self, picture: Picture, window: Floats, min_presence: float) -> _Candidate | None:
        if not MIN_WINDOW_PX / self.lens.focal[0] < 2 * norm(window[1] - window[0]) < 3.2:
            return None
        pose = self.detector.pose(picture.cut(window, self.detector.pose_px))
        rays = rays_through(window, pose.keypoints[:, :2])
        scores = pose.keypoints[:, 2] * self.lens.contains(self.lens.project(rays))
        if pose.presence < min_presence or (scores[:COCO] > 0.3).sum() < MIN_KEYPOINTS:
            return None
        return _Candidate(rays, scores, rays_through(window, pose.window))

    @staticmethod
    def _admit(person: _Candidate | None, people: list[_Candidate]) -> None:
        if person and not any(_same(person, other) for other in people):
            people.append(person)

    def _keypoints(self, person: _Candidate) -> Floats:
        keypoints = np.column_stack([self.lens.project(person.rays), person.scores])
        return np.where(person.scores[:, None] > 0, keypoints, 0)


def _frames(window: Floats, other: Floats) -> bool:
    center, top = places_of(other, window)
    return bool(norm(center) < SAME_PLACE and 0.6 < norm(top - center) < 1.6)


def _same(a: _Candidate, b: _Candidate) -> bool:
    """Seen from behind, one person may be found twice with left and right swapped."""
    size = min(norm(person.window[1] - person.window[0]) for person in (a, b))
    misses = (np.median(norm(a.rays[:COCO] - other)) for other in (b.rays[:COCO], b.rays[_MIRROR]))
    return bool(min(misses) < SAME_SKELETON * size)
