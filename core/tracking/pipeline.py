"""From a capture to a take: the paper's stages, and ours after them."""

from dataclasses import replace
from itertools import compress

import numpy as np

from ..arrays import Ints
from ..body.skeleton import USUAL_HEIGHT_M
from ..capture import Capture
from ..errors import InputError
from ..progress import Progress, part, silent
from ..take import Take, Track
from .associate import associate, without_ghosts
from .association.graphs import groups
from .association.identity import reidentify, rematch
from .association.phantoms import Cameras, find_phantoms, unfollowed_notes
from .fit import Motion, Person
from .footing import fit_sole_thickness, floor_from
from .inference import load_network
from .network.contract import RATE_HZ
from .passes import Passes
from .rays import Rays, for_network, lift
from .settings import TrackSettings
from .solution import Solution, finish
from .solver.separation import separated
from .stream import solve_causally
from .threads import side_by_side

RATE_SLACK = 1.03  # a camera at 59.94 Hz, or with times in whole milliseconds, allows 60


def track(capture: Capture, settings: TrackSettings = TrackSettings(), progress: Progress = silent) -> Take:  # noqa: B008
    """Everyone's motion in a capture."""
    network, rate_hz = load_network(settings.weights), _rate_hz(capture, settings)
    floor_height = capture.floor_height if settings.floor_height is None else settings.floor_height
    start_s = min(
        (float(view.detections.time[0]) for view in capture.views if len(view.detections)), default=0.0
    )
    rays, places = lift(capture.views, start_s, moving="camera_motion" not in settings.skip)
    # The world is solved at the scale that makes its people the usual height, which the network expects.
    scale = (capture.height_m or USUAL_HEIGHT_M) / USUAL_HEIGHT_M
    rays, floor = replace(rays, origins=rays.origins / scale), floor_height and floor_height / scale
    if settings.lookahead_s is None:
        cameras = Cameras([view.camera for view in capture.views], start_s, scale)
        solution = _solve(rays, Passes(network, settings.skip), floor, rate_hz, cameras, progress)
    else:
        solution = solve_causally(rays, network, settings, floor, progress)
    tracks = (replace(t, rest_points=scale * t.rest_points, pelvis=scale * t.pelvis) for t in solution.tracks)

    counts = [len(view.detections) for view in capture.views]
    owners = np.full(sum(counts), -1)
    owners[places] = solution.owner
    progress("Tracked", 1.0)
    return Take(
        name=capture.name,
        tracks=tuple(track.shifted(start_s) for track in tracks),
        floor_height=scale * solution.floor_height if floor_height is None else floor_height,
        floor_source="estimated" if floor_height is None else "given",
        views=capture.views,
        owners=tuple(np.split(owners, np.cumsum(counts))[:-1]),
        point_cloud=capture.point_cloud,
        notes=capture.notes + solution.notes,
    )


def _rate_hz(capture: Capture, settings: TrackSettings) -> float:
    steps = (np.diff(np.unique(view.detections.time)) for view in capture.views)
    fastest = max([RATE_HZ, *(1 / float(np.median(step)) for step in steps if len(step))])
    if (rate_hz := settings.rate_hz or RATE_HZ) > RATE_SLACK * fastest:
        cause = f"is {rate_hz:g} poses a second, which is more than any camera took"
        raise InputError("rate", cause, f"Give at most {fastest:.0f}")
    return rate_hz


def _solve(
    rays: Rays,
    passes: Passes,
    floor_height: float | None,
    rate_hz: float,
    cameras: Cameras,
    progress: Progress,
) -> Solution:
    progress("Finding people", 0.0)
    owner = _renumbered(associate(rays), rays)
    if (owner < 0).all():
        return Solution((), owner, floor_height or 0.0)
    owner, drafts, floor = _initialise_tracks(rays, owner, passes, floor_height, part(progress, 0.05, 0.35))

    unfollowed = unfollowed_notes(rays, owner, cameras.start_s)
    people = [Person(draft, rays[rows]) for draft, (_, rows) in zip(drafts, groups(owner), strict=True)]
    notes = {} if "phantom_removal" in passes.skip else find_phantoms(people, cameras)
    people = [person for number, person in enumerate(people) if number not in notes]
    owner = _renumbered(np.where(np.isin(owner, list(notes)), -1, owner), rays)
    del drafts

    shares = np.cumsum([0, *(len(person.rays) for person in people)]) / max((owner >= 0).sum(), 1)
    for number, (draft, own) in enumerate(people):
        step = part(progress, *(0.35 + 0.4 * shares[number : number + 2]))
        people[number] = Person(passes.final(for_network(own, passes.skip), draft, floor, step), own)
    if "separation" not in passes.skip:
        people = separated(people)

    def finished(number: int) -> Track:
        motion, own = people[number]
        rest_points = fit_sole_thickness(motion, for_network(own, passes.skip), floor)
        return finish(number, motion, own, floor, rest_points, passes.skip, rate_hz)[0]

    tracks = list[Track]()
    progress("Refining", 0.75)
    for found in side_by_side(finished, range(len(people))):
        tracks.append(found)
        progress("Refining", 0.75 + 0.25 * shares[len(tracks)])
    return Solution(tuple(tracks), owner, floor, (*notes.values(), *unfollowed))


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
    drafts = []
    for _, rows in groups(owner):
        own = sorted(compress(motions, person == labels[rows[0]]), key=lambda piece: -len(piece.frames))
        drafts.append(passes.rejoin(rays[rows], own, floor_height))
    return owner, drafts, floor_height


def _renumbered(labels: Ints, rays: Rays) -> Ints:
    """Labels as 0, 1, 2..., the best seen first: the most keypoints, from the nearest. -1 stays."""
    numbers, seen = np.full(len(labels), -1), rays.scores.sum(1) / rays.ranges().clip(min=2)
    for number, rows in enumerate(sorted((rows for _, rows in groups(labels)), key=lambda r: -seen[r].sum())):
        numbers[rows] = number
    return numbers
