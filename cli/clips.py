"""`lamp-mocap clips`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.files import note_input, note_unnamed_outputs
from ..core.formats.export_kinds import ANIMATION_SUFFIXES
from ..core.formats.footage_kinds import VIDEO_SUFFIXES
from ..core.formats.motion_kinds import MOTION_SUFFIXES
from ..core.progress import Progress, part
from . import clip_options, outputs, worker_options
from .blender import require_blender


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="FOLDER", help="of videos and motion files, each a take of its own")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="gets a clip for each")
    add("--format", choices=("glb", "fbx", "bvh", "usd", "blend"), default="glb", help="(default: glb)")
    clip_options.configure(parser)
    add("--no-clean", action="store_true", help="leave out Clean Up")
    add("--resume", action="store_true", help="keep the results and clips that are in DIR already")
    outputs.add_overwrite(parser, "the results and clips that are in DIR already")
    worker_options.configure(parser)


def run(args: Namespace, progress: Progress) -> None:
    from ..core.workers import open_workers

    clip_options.check(args)
    require_blender("`clips`")
    for name in ("character", "mapping"):  # absolute, as a cluster's workers start in other folders
        if path := getattr(args, name):
            if not path.is_file():
                raise InputError(path, "is not a file", "Check the path")
            setattr(args, name, path.resolve())
    names, folder = _names(args), args.output.resolve()
    clips = {source: folder / f"{name}.{args.format}" for source, name in names.items()}
    clips = {source: clip for source, clip in clips.items() if not (args.resume and clip.exists())}
    results = {each: folder / f"{names[each]}.npz" for each in clips if each.suffix.lower() in VIDEO_SUFFIXES}
    videos = [video for video, result in results.items() if not (args.resume and result.exists())]
    note_unnamed_outputs([*clips.values(), *(results[video] for video in videos)], args.overwrite)
    options = [*clip_options.as_arguments(args), "--first-person", *["--clean"] * (not args.no_clean)]
    failed = []

    with open_workers(args.workers, args.scheduler) as workers:

        def run_each(sources: Sequence[Path], commands: list[list[str]], label: str, own: Progress) -> None:
            for index, failure in workers.run(commands, lambda share: own(label, share), label != "Tracking"):
                if failure:
                    failed.append(sources[index])
                    print(f"{sources[index].name}: {failure}", file=sys.stderr, flush=True)

        tracking = [["track", str(video), "-o", str(results[video])] for video in videos]
        run_each(videos, tracking, "Tracking", part(progress, 0, middle := 0.7 * bool(videos)))
        sources = [source for source in clips if source not in failed]
        exports = [
            ["export", str(results.get(each, each)), "-o", str(clips[each]), *options] for each in sources
        ]
        run_each(sources, exports, "Exporting", part(progress, middle, 1))
    for source in (source for source in clips if source not in failed):
        print(f"Wrote {clips[source]}")
    if failed:
        cause = f"has {len(clips) - len(failed)} of {len(clips)} clips, and none of "
        cause += ", ".join(sorted(source.name for source in failed))
        raise InputError(args.output, cause, "Mend those, and run again with --resume")


def _names(args: Namespace) -> dict[Path, str]:
    """Each file's clip is named after it, with its suffix if two would be alike."""
    if not args.folder.is_dir():
        raise InputError(args.folder, "is not a folder", "For one file, use `track` and `export`")
    if args.output.resolve() == args.folder.resolve():
        raise InputError(
            args.output, "is also the input, so clips would be taken for motion", "Choose another"
        )
    suffixes = (*VIDEO_SUFFIXES, *MOTION_SUFFIXES, *ANIMATION_SUFFIXES)
    files = [path for path in sorted(args.folder.resolve().iterdir()) if path.suffix.lower() in suffixes]
    files = [
        path for path in files if path.name[0] != "." and path.resolve() not in (args.character, args.mapping)
    ]
    if not files:
        raise InputError(args.folder, "holds no video and no motion", "Choose the folder that holds them")
    stems = [path.stem.casefold() for path in files]
    for path in files:
        note_input(path)
    return {
        path: path.stem if stems.count(path.stem.casefold()) == 1 else f"{path.stem}_{path.suffix[1:]}"
        for path in files
    }
