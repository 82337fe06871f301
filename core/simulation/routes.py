"""Where people go. Each stands, turns, walks to a free spot and stands again, and keeps clear of the rest."""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, norm

ROUTE_HZ = 20
# Between two pelvises: room for both to swing their arms.
PERSONAL_SPACE_M = 1.2
# From a pelvis to an obstacle's edge.
ELBOW_ROOM_M = 0.55
PAUSE_S = (1.6, 4.5)
WALK_M = (1.3, 5.0)
SPEED_MPS = (0.85, 1.3)
SPEED_UP_S = 0.9
TURN_RAD_PER_S = 1.5
TRIES = 12


@dataclass(frozen=True)
class Stage:
    """A disc of floor, at z = 0, to move about on."""

    center: tuple[float, float] = (0.0, 0.0)
    radius: float = 2.5  # it grows if the people do not fit
    obstacles: Floats = field(default_factory=lambda: np.zeros((0, 3)))  # [N, 3] x, y and radius

    def is_free(self, xy: Floats) -> bool:
        """Whether a person can stand at all the points [T, 2]."""
        gaps = norm(xy[:, None] - self.obstacles[:, :2]) - self.obstacles[:, 2]
        return bool((gaps > ELBOW_ROOM_M).all())


@dataclass(frozen=True)
class Route:
    time: Floats  # [N] at ROUTE_HZ, from zero
    xy: Floats  # [N, 2]
    heading: Floats  # [N] radians from +X, unwrapped
    walks: Floats  # [W, 2] start and end of each spell of moving; the person stands in between


def smoothstep(x: Floats) -> Floats:
    """0 up to x = 0, 1 from x = 1, and an S-curve between."""
    x = x.clip(0, 1)
    return x * x * (3 - 2 * x)


def plan_routes(
    people: int, seconds: float, rng: np.random.Generator, stage: Stage, onlookers: int = 0
) -> list[Route]:
    """Routes that last past `seconds`. The last `onlookers` of the people keep to a rim around the stage.

    Whoever's plan ends first plans next, as if the others stood for ever where their plans end. Standing
    still is then always safe, so nobody is ever cornered.
    """
    count, spare = int(seconds * ROUTE_HZ) + 2, 20 * ROUTE_HZ
    watching = np.arange(people) >= people - onlookers
    radius, spots = _first_spots(watching, rng, stage)
    xy = np.repeat(spots[:, None], count + spare, 1)
    facing = _bearing(stage.center - spots) + rng.normal(0, 0.3, people)
    heading = np.repeat(facing[:, None], count + spare, 1)
    free_at = (rng.uniform(0.3, 2.5, people) * ROUTE_HZ).astype(int)
    walks: list[list[tuple[int, int]]] = [[] for _ in range(people)]
    while people and (now := int(free_at.min())) < count:
        who = int(free_at.argmin())
        others = np.delete(xy[:, now : now + spare], who, 0)
        free_at[who] += ROUTE_HZ // 2
        for _ in range(TRIES):
            goal = _spot(rng, stage, radius, bool(watching[who]))
            if not WALK_M[0] < norm(goal - xy[who, now]) < (2.5 if watching[who] else WALK_M[1]):
                continue
            company = others[~np.delete(watching, who), -1]
            focus = company.mean(0) if len(company) else np.array(stage.center)
            path, angles = _walk(rng, xy[who, now], heading[who, now], goal, focus)
            held = path[np.arange(spare).clip(max=len(path) - 1)]
            if stage.is_free(path) and (norm(others - held) > PERSONAL_SPACE_M).all():
                end = now + len(path)
                xy[who, now:end], xy[who, end:] = path, path[-1]
                heading[who, now:end], heading[who, end:] = angles, angles[-1]
                walks[who].append((now, end))
                free_at[who] = end + int(rng.uniform(*PAUSE_S) * (1 + watching[who]) * ROUTE_HZ)
                break
    time = np.arange(count + spare) / ROUTE_HZ
    return [Route(time, xy[i], heading[i], np.reshape(walks[i], (-1, 2)) / ROUTE_HZ) for i in range(people)]


def _bearing(vectors: Floats) -> Floats:
    return np.arctan2(vectors[..., 1], vectors[..., 0])


def _wrapped(angle: float) -> float:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def _spot(rng: np.random.Generator, stage: Stage, radius: float, on_rim: bool) -> Floats:
    reach = radius + rng.uniform(0.7, 1.2) if on_rim else radius * rng.random() ** 0.5
    angle = rng.uniform(0, 2 * np.pi)
    return stage.center + reach * np.array([np.cos(angle), np.sin(angle)])


def _first_spots(watching: Bools, rng: np.random.Generator, stage: Stage) -> tuple[float, Floats]:
    """The radius that leaves everyone room to walk, and where each starts."""
    radius = max(stage.radius, PERSONAL_SPACE_M * float((~watching).sum()) ** 0.5)
    spots, misses = np.zeros((0, 2)), 0
    while len(spots) < len(watching):
        spot = _spot(rng, stage, radius, watching[len(spots)])[None]
        if stage.is_free(spot) and (norm(spots - spot) > PERSONAL_SPACE_M).all():
            spots = np.vstack([spots, spot])
        elif (misses := misses + 1) % 30 == 0:
            radius *= 1.1
    return radius, spots


def _walk(
    rng: np.random.Generator, start: Floats, facing: float, goal: Floats, focus: Floats
) -> tuple[Floats, Floats]:
    """Positions and headings along an arc to `goal`, with a turn into it and a turn towards `focus` after."""
    chord = goal - start
    bow = np.array([-chord[1], chord[0]]) * rng.uniform(-0.3, 0.3)
    cruise_s = float(norm(chord) + 0.6 * norm(bow) ** 2 / norm(chord)) / rng.uniform(*SPEED_MPS)
    first, last = float(_bearing(chord + 2 * bow)), float(_bearing(chord - 2 * bow))
    turn_in = _wrapped(first - facing)
    turn_out = _wrapped(float(_bearing(focus - goal)) + rng.normal(0, 0.25) - last)
    turn_in_s, turn_out_s = (0.6 + abs(turn) / TURN_RAD_PER_S for turn in (turn_in, turn_out))
    # People set off before they have finished turning, and start to turn before they stop.
    leave = max(turn_in_s - 1.0, 0.1)
    arrive = leave + cruise_s + SPEED_UP_S
    end = arrive + max(turn_out_s - 1.0, 0.0)
    time = np.arange(int(end * ROUTE_HZ) + 2) / ROUTE_HZ
    speed = smoothstep((time - leave) / SPEED_UP_S) * smoothstep((arrive - time) / SPEED_UP_S)
    along = (speed.cumsum() / speed.sum())[:, None]
    tangent = np.unwrap(_bearing(chord + 2 * bow * (1 - 2 * along))) - first
    turned = turn_in * smoothstep(time / turn_in_s) + turn_out * smoothstep(1 + (time - end) / turn_out_s)
    return start + chord * along + 2 * bow * along * (1 - along), facing + tangent + turned
