"""`lamp-mocap check`."""

import argparse
import json
from dataclasses import asdict

from ..core.progress import Progress
from ..core.quality.settings import UNITS
from . import flag_options


def configure(parser: argparse.ArgumentParser) -> None:
    flag_options.configure(parser)
    parser.add_argument("--all", action="store_true", help="list slight flags too, as --json always does")
    parser.add_argument("--json", action="store_true", help="print the flags as JSON")


def run(args: argparse.Namespace, progress: Progress) -> None:
    from ..core.quality.flags import find_flags

    take, thresholds = flag_options.load(args)
    flags = find_flags(take, thresholds)
    if args.json:
        entries = [asdict(flag) | {"unit": UNITS[flag.kind]} for flag in flags]
        print(
            json.dumps(
                {"floor_height": take.floor_height, "thresholds": asdict(thresholds), "flags": entries},
                indent=2,
            )
        )
        return
    listed = [flag for flag in flags if args.all or not flag.slight]
    if listed:
        print(f"{'from, s':>9} {'to, s':>9}  person  {'flag':<28}{'peak':>11}")
    for flag in listed:
        print(f"{flag.start:9.2f} {flag.end:9.2f}  {flag.person:>6}  {flag.title:<28}{flag.size:>11}")
    slight = f", and {len(flags) - len(listed)} slight (--all lists them)" if len(listed) < len(flags) else ""
    print(f"Flags: {len(listed)}{slight}." if take.tracks else "Nobody is in this take.")
