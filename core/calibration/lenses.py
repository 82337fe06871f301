"""What is assumed of a lens before anything is measured."""

from ..geometry.lens import Lens

# Of the picture's long side: a phone's main camera, cropped a little by stabilisation.
USUAL_FOCAL = 0.85


def usual_lens(size: tuple[int, int], model: str = "pinhole") -> Lens:
    focal = USUAL_FOCAL * max(size) * (1 if model == "pinhole" else 0.55)
    return Lens(model, size, (focal, focal), (size[0] / 2 - 0.5, size[1] / 2 - 0.5))
