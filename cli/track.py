"""`lamp-mocap track`."""

import argparse

from ..core.progress import Progress
from . import capture_options, outputs, track_options


def configure(parser: argparse.ArgumentParser) -> None:
    capture_options.configure(parser)
    outputs.add_file(parser, [".npz"], "the result to write")
    track_options.configure(parser)


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.analysis.checked import track
    from ..core.formats.result import write_result

    settings = track_options.settings_from(args)
    take = track(capture_options.load(args, progress), settings, progress)
    write_result(take, args.output)
    start, end = take.time_range
    people = "1 person" if len(take.tracks) == 1 else f"{len(take.tracks)} people"
    floor = f"floor at {take.floor_height:.3f} m ({take.floor_source})"
    print(f"{args.output}: {people} over {end - start:.1f} s, {floor}")
    for note in take.notes:
        print(note)
