"""The tilt, height and lens of one fixed camera: from how its people stand and walk, and from its room."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Floats, norm
from ..body.skeleton import ANKLE_KEYPOINTS
from ..capture import View
from ..geometry.lens import Lens
from .bodies import Body, fit_bodies
from .bundle.adjust import Adjustment, Freedom, adjust
from .gait import measure_stretch
from .lenses import with_focal
from .lines import RoomFit, fit_room
from .tilts import PITCH_SIGMA, Tilt, usual_tilt
from .worlds import moved_views

MAX_PITCH = np.radians(80)
# The network stands people upright in whatever world it is given, so an adjustment corrects this share of
# an error in pitch, or as little as the second. The secant method finds the share.
USUAL_RESPONSE, MIN_RESPONSE = 0.6, 0.3
# Fitted bodies are flatter than real ones, which passes for more perspective: given the true lens of
# simulated footage, an adjustment shortens it by this share. True errors are the second times its own.
FOCAL_BIAS, FOCAL_OPTIMISM = 0.06, 1.4
SETTLED, SETTLED_ZOOM = np.radians(0.3), 0.015
# Cameras are about this high over people's ankles, though of distant people that says no more than the last.
USUAL_RISE_M, RISE_SIGMA_M, MIN_PITCH_SIGMA = 1.2, 0.5, np.radians(7)
WINDOWS = 6
FIRST_ROUNDS = 2  # which give the rough tilt that the picture's edges are sorted by
ROUGH_PITCH, ROUGH_ROLL = np.radians([6, 3])  # standard deviations of that


@dataclass(frozen=True)
class Levelled:
    view: View  # over the origin of a world whose floor is at zero, at the scale of the fitted bodies
    tilt: Tilt
    focal_sigma: float
    adjustment: Adjustment
    room: RoomFit | None = None


def level_camera(view: View, focal_sigma: float, edges: Floats, rounds: int) -> Levelled | None:
    """Fit bodies and adjust the camera to them, by turns, until it stays. None if no body fits.

    The view's focal length is the expected one, give or take `focal_sigma`. `edges` are from `find_edges`.
    """
    lens, usual = view.camera.lens, usual_tilt(view)
    found, tilt = None, usual
    for count in (FIRST_ROUNDS, rounds - FIRST_ROUNDS) if len(edges) else (rounds,):
        if not (better := _level(view, tilt, usual, lens, focal_sigma, count)):
            break
        found, view, tilt = better, better.view, better.tilt
        rough = replace(tilt, pitch_sigma=max(ROUGH_PITCH, 2.5 * tilt.pitch_sigma), roll_sigma=ROUGH_ROLL)
        if room := fit_room(edges, lens, focal_sigma, rough):
            view = View(replace(view.camera, lens=room.lens), view.detections)
            last = _level(
                view, room.tilt, room.tilt, room.lens, room.focal_sigma, min(rounds - 1, FIRST_ROUNDS)
            )
            return replace(last, room=room) if last else found
    return found


def _level(
    view: View, tilt: Tilt, expected: Tilt, expected_lens: Lens, focal_sigma: float, rounds: int
) -> Levelled | None:
    """From `tilt` and the view's lens."""
    lens, last, response, levelled = view.camera.lens, None, USUAL_RESPONSE, None
    for _ in range(rounds):
        T_world_cam = tilt.T_world_cam
        posed = View(replace(view.camera, lens=lens, T_rig_cam=T_world_cam), view.detections)
        if not (bodies := fit_bodies([posed], WINDOWS)):
            break
        likely = expected if expected.pitch_sigma < PITCH_SIGMA else _usually(expected, tilt, bodies)
        up = T_world_cam[:3, :3] @ likely.up_cam
        prior = up[:2] / max(up[2], 0.3), np.array([likely.roll_sigma, likely.pitch_sigma])
        freedom = _by_gait(posed, bodies, expected_lens, focal_sigma)
        adjustment = adjust([posed], bodies, [freedom], prior, max_poses=100, max_steps=3)
        found = Tilt.of(adjustment.floor.up @ T_world_cam[:3, :3])
        step = found.pitch - tilt.pitch
        at, estimate = adjustment.bundle.at, adjustment.estimate
        own_sigma, zoom = float(estimate.sigma[at.lens[0, 0]]), estimate.x[at.lens[0, 0]]
        if focal_sigma:
            zoom += FOCAL_BIAS * (1 - (own_sigma / freedom.focal) ** 2)
        roll_sigma, pitch_sigma = estimate.sigma[at.tilt].tolist()
        levelled = Levelled(
            moved_views(adjustment.views, adjustment.floor.T_level_world)[0],
            replace(
                found, pitch_sigma=min(pitch_sigma / response, expected.pitch_sigma), roll_sigma=roll_sigma
            ),
            min(FOCAL_OPTIMISM * own_sigma, freedom.focal),
            adjustment,
        )
        if max(abs(step), abs(found.roll - tilt.roll) / 2) < SETTLED and abs(zoom) < SETTLED_ZOOM:
            break
        if last is not None:
            response = float(np.clip((last[1] - step) / (tilt.pitch - last[0] + 1e-9), MIN_RESPONSE, 1))
        response = max(response, (pitch_sigma / likely.pitch_sigma) ** 2)  # a prior responds in full
        last = tilt.pitch, step
        lens = with_focal(lens, lens.focal[0] * (1 + np.clip(zoom, -0.4, 0.6))) if focal_sigma else lens
        tilt = replace(found, pitch=float(np.clip(tilt.pitch + step / response, -MAX_PITCH, MAX_PITCH)))
    return levelled


def _usually(usual: Tilt, tilt: Tilt, bodies: list[Body]) -> Tilt:
    """What is expected of a camera at the origin that sees `bodies` under `tilt`: that it is at a usual
    height and not askew. The further it seems from that, the less this counts, as in Student's t."""
    ankles = np.concatenate([body.keypoints[:, ANKLE_KEYPOINTS] for body in bodies])
    height_m, reach_m = -np.percentile(ankles[..., 2].min(1), 15), np.median(norm(ankles[..., :2]))
    excess_m = max(height_m - USUAL_RISE_M, (USUAL_RISE_M - height_m) / 3)  # balconies are commoner than pits
    sigma = max(np.arctan2(np.hypot(RISE_SIGMA_M, excess_m), reach_m), MIN_PITCH_SIGMA)
    pitch = tilt.pitch + np.arctan2(height_m, reach_m) - np.arctan2(USUAL_RISE_M, reach_m)
    spreads = np.sqrt(USUAL_RESPONSE) * np.array([sigma, np.hypot(usual.roll_sigma, tilt.roll - usual.roll)])
    return Tilt(float(pitch), usual.roll, *spreads.tolist())


def _by_gait(view: View, bodies: list[Body], lens: Lens, focal_sigma: float) -> Freedom:
    """What is expected of the focal length, once people's steps are weighed against the expected `lens`."""
    if not focal_sigma or not (measured := measure_stretch(view, bodies)):
        return Freedom(focal=focal_sigma, expected=lens)
    stretch, sigma = measured
    gain = focal_sigma**2 / (focal_sigma**2 + sigma**2)
    zoom = gain * (np.log(view.camera.lens.focal[0] / lens.focal[0]) - stretch)
    return Freedom(focal=sigma * gain**0.5, expected=with_focal(lens, lens.focal[0] * np.exp(zoom)))
