"""What the user is told of cameras that were found. A sentence that begins with "Camera" is about lenses."""

from collections.abc import Sequence

import numpy as np

from ..arrays import norm
from ..body.skeleton import USUAL_HEIGHT_M
from ..capture import Camera
from .bundle.adjust import Adjustment
from .lenses import USUAL_FOCAL_SIGMA, focal_mm
from .pairing import Joined
from .single import Levelled
from .stated import Stated
from .tilts import Tilt

# People who range this far toward a camera and away show what a wrong lens does.
DEEP_M = 1.0
# A lens that is known less well than this is little more than assumed.
SURE_FOCAL = 0.08
SURE_TILT_DEG = 3.5
# The adjustment takes the fitted bodies for independent evidence. True errors are this many times its own.
OPTIMISM = 2.0
# A lag is in doubt if another has this share of its evidence.
RIVAL_SHARE = 0.75


def size(height_m: float | None) -> str:
    if height_m:
        return f"The scene is sized for people {height_m:g} m tall."
    return (
        f"People are taken to be {USUAL_HEIGHT_M:g} m tall. For their true size, set Body Height (--height)."
    )


def saw_nobody(camera: Camera) -> str:
    return f"{camera.name} is left out: nobody is seen in it for long enough to find where it stood."


def other_performance(camera: Camera) -> str:
    return f"{camera.name} is left out: nobody in it moves as in the others. Is it another take?"


def one_camera(camera: Camera, levelled: Levelled) -> list[str]:
    adjustment, focal_sigma, doubts = levelled.adjustment, levelled.focal_sigma, []
    sigma_deg = max(1, np.degrees(np.hypot(levelled.tilt.pitch_sigma, levelled.tilt.roll_sigma)))
    if not adjustment.has_floor:
        doubts.append("No foot is seen on the ground, so the floor and the legs are guesses.")
    elif sigma_deg > SURE_TILT_DEG:
        doubts.append(
            f"People may lean by about {sigma_deg:.0f}°, as they cover too little ground to show the "
            "camera's tilt. Begin a take with a few steps toward the camera."
        )
    depths = norm(adjustment.keypoints.mean(1))  # the camera was at the origin
    if focal_sigma > SURE_FOCAL and np.ptp(np.percentile(depths, [5, 95])) > DEEP_M:
        doubts.append(
            f"Moves toward the camera and away may be {focal_sigma:.0%} too long or too short, as its "
            "lens is not known better. A second camera would settle that."
        )
    tilt = f"its tilt is known to about {sigma_deg:.0f}°"
    return [
        *doubts,
        f"Camera {camera.name} {_stands(camera, adjustment.has_floor)}; {tilt}. {_lens(camera, focal_sigma)}",
    ]


def several_cameras(
    cameras: Sequence[Camera], adjustment: Adjustment, misfits: Sequence[int], stated: Stated
) -> list[str]:
    at, sigma = adjustment.bundle.at, OPTIMISM * adjustment.estimate.sigma
    found = [
        f"{cameras[k].name} is left out: it fits the others nowhere. Did it move or zoom?" for k in misfits
    ]
    if stated.unknown_poses and not adjustment.has_floor:
        found.append("No foot is seen on the ground, so the floor and the legs are guesses.")
    for k, camera in enumerate(cameras):
        parts = []
        if camera.name in stated.unknown_poses:
            has_floor = adjustment.has_floor and len(stated.unknown_poses) >= len(cameras)
            parts.append(f"Camera {camera.name} {_stands(camera, has_floor)}.")
        else:
            parts.append(f"Camera {camera.name} keeps its stated pose.")
        if sigma[at.lens[k, 0]]:
            parts.append(_lens(camera, min(sigma[at.lens[k, 0]], USUAL_FOCAL_SIGMA)))
        if sigma[at.clock[k, 0]]:
            known_ms = max(1, 1e3 * sigma[at.clock[k, 0]])
            parts.append(
                f"Its clock is shifted by {camera.time_offset_s:+.3f} s, give or take {known_ms:.0f} ms."
            )
        found += [" ".join(parts)] * (k not in misfits)
    return found


def clock_doubts(cameras: Sequence[Camera], joined: Sequence[Joined], stated: Stated) -> list[str]:
    """For the cameras after the first, whose clock is the capture's."""
    found = []
    for camera, own in list(zip(cameras, joined, strict=True))[1:] if stated.may_shift_clocks else ():
        if own.match.is_still:
            found.append(
                f"People barely move, so when {camera.name} started is a guess. Begin a take with a jump."
            )
        elif own.rival > RIVAL_SHARE:
            found.append(
                f"The motion repeats, so {camera.name} may be a whole cycle out. Begin a take with a jump."
            )
    return found


def _stands(camera: Camera, has_floor: bool) -> str:
    if camera.trajectory:
        return "is hand-held, and its path was fitted to the other cameras"
    pitch = np.degrees(Tilt.of(camera.T_rig_cam[2, :3]).pitch)
    looks = "level" if abs(pitch) < 1 else f"{abs(pitch):.0f}° {'up' if pitch > 0 else 'down'}"
    return f"is fixed{f' {camera.T_rig_cam[2, 3]:.1f} m above the floor' * has_floor}, and looks {looks}"


def _lens(camera: Camera, focal_sigma: float) -> str:
    millimetres = f"{focal_mm(camera.lens):.0f} mm"
    if not focal_sigma:
        return f"Its lens is the stated {millimetres}."
    if focal_sigma > 0.8 * USUAL_FOCAL_SIGMA:
        return f"Its lens is taken to be {millimetres}, as nothing shows it."
    return f"Its lens is {millimetres}, give or take {max(focal_sigma, 0.01):.0%}."
