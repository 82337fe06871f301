"""What is expected of a lens before the people are looked at."""

from dataclasses import replace

from ..footage import Recorder
from ..geometry.lens import Lens

# Of the picture's long side: a phone's main camera, cropped a little by stabilisation; and an action camera.
USUAL_FOCAL, USUAL_FISHEYE_FOCAL = 0.85, 0.47
# Standard deviations of the focal length's logarithm: of any lens, and of one that the video names.
USUAL_FOCAL_SIGMA, NAMED_FOCAL_SIGMA = 0.3, 0.07
# The long side of a 4:3 sensor with a 35 mm frame's diagonal, and how much video usually crops from it.
SENSOR_MM, VIDEO_CROP = 34.6, 1.12


def usual_lens(size: tuple[int, int], model: str = "pinhole") -> Lens:
    focal = max(size) * (USUAL_FOCAL if model == "pinhole" else USUAL_FISHEYE_FOCAL)
    return Lens(model, size, (focal, focal), (size[0] / 2 - 0.5, size[1] / 2 - 0.5))


def expected_lens(lens: Lens, picture_px: float, recorder: Recorder) -> tuple[Lens, float]:
    """The usual `lens` for a picture whose long side is `picture_px` inside black bars, and its `_SIGMA`."""
    if recorder.focal_35mm:
        return with_focal(lens, picture_px * VIDEO_CROP * recorder.focal_35mm / SENSOR_MM), NAMED_FOCAL_SIGMA
    return with_focal(lens, lens.focal[0] * picture_px / max(lens.size)), USUAL_FOCAL_SIGMA


def with_focal(lens: Lens, focal: float) -> Lens:
    return replace(lens, focal=(float(focal), float(focal)))


def focal_mm(lens: Lens) -> float:
    """As Blender shows it: on a sensor whose long side is 36 mm."""
    return 36 * lens.focal[0] / max(lens.size)
