"""`lamp-mocap synth`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from pathlib import Path

from ..core.files import refuse_input_in
from ..core.progress import Progress
from ..core.simulation.presets import MOUNTS, PRESETS
from ..core.synthesis.recipe import Recipe
from . import worker_options
from .blender import require_blender


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="an empty folder")
    parser.add_argument(
        "--resume", action="store_true", help="finish DIR with the settings it was begun with"
    )
    rig = parser.add_argument_group("rig").add_argument
    rig(
        "--rig",
        metavar="NAME_OR_FILE",
        help=f"a calibration, a capture, or one of {', '.join(PRESETS)} (default: {Recipe.rig})",
    )
    rig("--trajectory", metavar="FILE", help="recorded poses for the rig to follow")
    rig(
        "--mount", choices=MOUNTS, help="how the rig is carried (default: as the preset usually is, or fixed)"
    )
    rig(
        "--floor",
        type=float,
        metavar="Z",
        help="the floor's height in the world of the rig's file",
    )
    scene = parser.add_argument_group("scene").add_argument
    scene(
        "--motion",
        dest="motions",
        nargs="+",
        metavar="FILE",
        help="any that `convert` reads (default: procedural)",
    )
    scene(
        "--people",
        type=int,
        metavar="N",
        help="how many to add (default: those of --motion or --scene, or 3)",
    )
    scene("--seconds", type=float, metavar="N", help="length (default: the longest motion's, or 10)")
    scene("--fps", type=float, metavar="N", help="frames a second (default: 30)")
    scene("--seed", type=int, metavar="N", help="the same seed gives the same data (default: 0)")
    scene("--scene", metavar="FILE", help="a .blend file with its own people, in place of a random room")
    scene(
        "--character",
        dest="characters",
        nargs="+",
        metavar="FILE",
        help="rigged humanoids for the added people",
    )
    scene(
        "--scene-floor", type=float, metavar="Z", help="its floor's height (default: its first take's, or 0)"
    )
    scene("--occluders", type=int, metavar="N", help="boxes and pillars in a random room (default: 3)")
    images = parser.add_argument_group("images").add_argument
    images("--quality", choices=("draft", "cycles"), help="(default: draft)")
    images(
        "--no-images", dest="quality", action="store_const", const="none", help="simulated detections alone"
    )
    images("--samples", type=int, metavar="N", help=f"Cycles' samples a pixel (default: {Recipe.samples})")
    images("--scale", type=float, metavar="FACTOR", help="of every image's size")
    images("--grey", "--gray", action="store_true", help="one channel, as tracking cameras have")
    images("--no-depth", dest="depth", action="store_false", help="leave out the depth maps")
    images("--no-masks", dest="masks", action="store_false", help="leave out the instance masks")
    worker_options.configure(parser)
    # What a worker is told: see core/synthesis/dataset.py.
    parser.add_argument("--step", choices=("stage", "render"), help=SUPPRESS)
    parser.add_argument("--frames", type=int, nargs=2, help=SUPPRESS)


def run(args: Namespace, progress: Progress) -> None:
    if args.step:
        return _run_step(args, progress)
    from ..core.synthesis.dataset import make_dataset, resume_dataset

    for name in filter(
        None, (args.rig, args.trajectory, args.scene, *(args.motions or ()), *(args.characters or ()))
    ):
        refuse_input_in(args.output, Path(name))
    how = (args.output, args.workers, args.scheduler, progress, lambda text: print(text, flush=True))
    truth = resume_dataset(*how) if args.resume else make_dataset(Recipe.of(vars(args)), *how)
    detections = sum(len(view.detections) for view in truth.views)
    print(f"{args.output}: people {len(truth.tracks)}, cameras {len(truth.views)}, detections {detections:,}")


def _run_step(args: Namespace, progress: Progress) -> None:
    require_blender("synth")
    from ..addon.synth.rendering import render_frames
    from ..addon.synth.staging import stage
    from ..core.synthesis.layout import Dataset

    if args.step == "stage":
        stage(Dataset.open(args.output))
    else:
        render_frames(Dataset.open(args.output), range(*args.frames), progress)
