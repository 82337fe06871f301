"""The causes that a diagnosis can name, and the sentence that backs each."""

import numpy as np

from ..arrays import Bools
from ..body.skeleton import KEYPOINT_NAMES, LIMB_KEYPOINTS
from .evidence import HAND_OFF_S, PARTS, USUAL_KEYPOINT_MISS_M, TrackEvidence

CAUSES = {
    "camera_turned": "Camera is turned",
    "camera_late": "Camera out of step",
    "camera": "Camera disagrees",
    "swap": "Left-right swap",
    "occlusion": "Occlusion",
    "one_view": "One view only",
    "hand_off": "Camera hand-off",
    "close_pass": "Close pass",
    "gap": "Gap",
    "misfit": "Body misses rays",
    "detector": "Rays miss the truth",
    "unexplained": "No evident cause",
}


def describe(cause: str, own: TrackEvidence, rows: slice, cameras: list[str]) -> tuple[str, str | None]:
    """What shows a cause in some of a person's frames, and the camera in which it shows best."""

    def listed(which: Bools) -> str:
        return ", ".join(name for name, chosen in zip(cameras, which, strict=True) if chosen) or "no camera"

    seen, in_view = own.seen[rows].mean(0), own.in_view[rows].mean(2)
    miss_mm = 1e3 * np.nansum(own.miss_m[rows], 0) / own.seen[rows].sum(0).clip(1)
    usual_mm = (miss_mm * seen).sum() / max(seen.sum(), 1e-9)
    salience = seen + in_view.mean(0)
    match cause:
        case "swap":
            swapped = own.swapped[rows].mean(0)
            salience, most = swapped.max(1), swapped.max()
            parts = " and ".join(
                name for name, share in zip(PARTS, swapped.max(0), strict=True) if share > most / 2
            )
            sentence = (
                f"In {listed(salience > most / 2)} the {parts} fit better with left and right exchanged, "
                f"in {most:.0%} of these frames."
            )
        case "occlusion":
            hidden = own.in_view[rows] * (1 - own.sight[rows])
            part = max(PARTS, key=lambda name: hidden[..., PARTS[name]].sum())
            salience, expected = (
                hidden[..., PARTS[part]].mean((0, 2)),
                own.in_view[rows][..., PARTS[part]].sum(),
            )
            share = hidden[..., PARTS[part]].sum() / max(int(expected), 1)
            sentence = (
                f"{share:.0%} of the keypoints of the {part} that lie within an image are missing or unsure, "
                f"most in {listed(salience > salience.max() / 2)}."
            )
        case "camera":
            salience = miss_mm * seen
            odd = salience.argmax()
            rest_mm = (salience.sum() - salience[odd]) / max(seen.sum() - seen[odd], 1e-9)
            sentence = f"Rays of {cameras[odd]} miss by {miss_mm[odd]:.0f} mm, others by {rest_mm:.0f} mm."
        case "one_view":
            best = listed(seen > seen.max() / 2)
            sentence = f"Some or all of the body is in one image at most ({best}), so its depth is a guess."
        case "hand_off":
            reach = round(HAND_OFF_S / own.track.step_s)
            around = own.in_view[max(rows.start - reach, 0) : rows.stop + reach].mean(2)
            order = (np.linspace(-1, 1, len(around)) @ around).argsort()
            sentence = f"The person passes from {cameras[order[0]]} to {cameras[order[-1]]}."
        case "close_pass":
            row = own.neighbor_m[rows].argmin()
            sentence = f"Person {own.neighbor[rows][row]} comes within {own.neighbor_m[rows][row]:.2f} m."
        case "gap":
            sentence = (
                f"No camera detects the person in {(~own.seen[rows].any(1)).mean():.0%} of these frames, so "
                f"the motion is a guess. They are within the image of {listed(in_view.mean(0) > 0.5)}."
            )
        case "misfit":
            sentence = f"The rays of {listed(seen > 0.25)} miss the body by {usual_mm:.0f} mm on average"
            sentence += _misplaced_keypoint(own, rows)
        case _ if seen.any():
            sentence = (
                f"The rays of {listed(seen > 0.25)} miss by {usual_mm:.0f} mm, which is not unusual: suspect "
                "the labels, the calibration, or how the detector places these keypoints."
            )
        case _:
            sentence = "The result holds no detections of this person to judge by."
    return sentence, cameras[salience.argmax()] if cameras else None


def _misplaced_keypoint(own: TrackEvidence, rows: slice) -> str:
    """The end of a sentence, naming the keypoint that the cameras agree is misplaced, if there is one."""
    misses = own.keypoint_miss_m[rows].mean(0)
    if misses.max() < USUAL_KEYPOINT_MISS_M:
        return "."
    name, contacts = KEYPOINT_NAMES[LIMB_KEYPOINTS][misses.argmax()], own.track.contacts
    side = int(name.startswith("right"))
    is_held = "ankle" in name and contacts is not None and contacts[rows, side::2].max(1).mean() > 0.5
    held = ", while that foot is held planted" if is_held else ""
    return f", and its {name.replace('_', ' ')} by {1e3 * misses.max():.0f} mm{held}."
