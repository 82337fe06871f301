"""From a capture to a take: the paper's stages, and ours after them."""

import numpy as np

from ..arrays import Ints
from ..capture import Capture
from ..progress import Progress, part, silent
from ..take import Take, Track
from .associate import associate, without_ghosts
from .association.graphs import groups
from .association.identity import reidentify, rematch
from .fit import Motion
from .footing import fit_sole_thickness, floor_from
from .inference import load_network
from .passes import Passes
from .rays import Rays, for_network, lift
from .settings import TrackSettings
from .solution import Solution, finish
from .stream import solve_causally


def track(capture: Capture, settings: TrackSettings = TrackSettings(), progress: Progress = silent) -> Take:  # noqa: B008
    """Everyone's motion in a capture."""
    network = load_network(settings.weights)
    floor_height = capture.floor_height if settings.floor_height is None else settings.floor_height
    start_s = min(
        (float(view.detections.time[0]) for view in capture.views if len(view.detections)), default=0.0
    )
    rays, places = lift(capture.views, start_s, moving="camera_motion" not in settings.skip)
    if settings.lookahead_s is None:
        solution = _solve(rays, Passes(network, settings.skip), floor_height, progress)
    else:
        solution = solve_causally(rays, network, settings, floor_height, progress)

    counts = [len(view.detections) for view in capture.views]
    owners = np.full(sum(counts), -1)
    owners[places] = solution.owner
    progress("Tracked", 1.0)
    return Take(
        name=capture.name,
        tracks=tuple(track.shifted(start_s) for track in solution.tracks),
        floor_height=solution.floor_height,
        floor_source="estimated" if floor_height is None else "given",
        views=capture.views,
        owners=tuple(np.split(owners, np.cumsum(counts))[:-1]),
        point_cloud=capture.point_cloud,
        notes=capture.notes,
    )


def _solve(rays: Rays, passes: Passes, floor_height: float | None, progress: Progress) -> Solution:
    progress("Finding people", 0.0)
    owner = _renumbered(associate(rays), rays)
    if (owner < 0).all():
        return Solution((), owner, floor_height or 0.0)
    owner, drafts, floor_height = _initialise_tracks(
        rays, owner, passes, floor_height, part(progress, 0.05, 0.35)
    )

    tracks = list[Track]()
    shares = 0.35 + 0.65 * np.cumsum([0, *np.bincount(owner[owner >= 0])]) / max((owner >= 0).sum(), 1)
    for number, rows in groups(owner):
        own, middle = for_network(rays[rows], passes.skip), 0.35 * shares[number] + 0.65 * shares[number + 1]
        motion = passes.final(own, drafts.pop(0), floor_height, part(progress, shares[number], middle))
        progress("Refining", middle)
        tracks.append(
            finish(
                number, motion, own, floor_height, fit_sole_thickness(motion, own, floor_height), passes.skip
            )[0]
        )
    return Solution(tuple(tracks), owner, floor_height)


def _initialise_tracks(
    rays: Rays, owner: Ints, passes: Passes, floor_height: float | None, progress: Progress
) -> tuple[Ints, list[Motion], float]:
    """Each row's final owner, a draft of each person's motion, and the floor.

    A first pass finds the floor. A second, with the floor known, finds each person's size.
    """
    pieces = [for_network(rays[rows], passes.skip) for _, rows in groups(owner)]
    motions, footings = passes.survey(pieces, part(progress, 0.0, 0.5))
    if floor_height is None:
        floor_height = floor_from(footings).height
    motions = passes.measure(pieces, motions, floor_height, part(progress, 0.5, 1.0))
    del pieces  # as large as the capture

    owner, person = rematch(rays, owner, motions)
    if "reidentification" not in passes.skip:
        person = reidentify(motions, person)
    labels = without_ghosts(rays, np.where(owner < 0, -1, person[owner]))
    owner = _renumbered(labels, rays)
    members = (np.flatnonzero(person == labels[rows[0]]) for _, rows in groups(owner))
    return owner, [Motion.join([motions[m] for m in own]) for own in members], floor_height


def _renumbered(labels: Ints, rays: Rays) -> Ints:
    """Labels as 0, 1, 2..., the best seen first: the most keypoints, from the nearest. -1 stays."""
    numbers, seen = np.full(len(labels), -1), rays.scores.sum(1) / rays.ranges().clip(min=2)
    for number, rows in enumerate(sorted((rows for _, rows in groups(labels)), key=lambda r: -seen[r].sum())):
        numbers[rows] = number
    return numbers
