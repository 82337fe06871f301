"""Showing a command's progress: a bar for a person at a terminal, JSON lines for Blender."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.progress import Progress, silent


@contextmanager
def progress_display(as_json: bool) -> Iterator[Progress]:
    if as_json:
        yield lambda label, share: print(json.dumps({"label": label, "share": share}), flush=True)
    elif sys.stderr.isatty():
        from tqdm import tqdm

        style = "{desc}{percentage:3.0f}% |{bar}| {elapsed}"
        with tqdm(total=1.0, bar_format=style, leave=False, delay=0.2, miniters=0) as bar:

            def show(label: str, share: float) -> None:
                bar.set_description(label, refresh=False)
                bar.update(min(share, 1.0) - bar.n)
                if share >= 1:  # the command is about to print its answer
                    bar.clear()

            yield show
    else:
        yield silent
