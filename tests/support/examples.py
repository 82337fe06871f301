"""The Python examples of 0.2.0's manual, word for word. Programs that follow them must keep working."""

from support import ROOT


def run_released_example(page, names):
    """Run a page's examples with the variables `names`, to which they add their own."""
    path = ROOT / f"tests/fixtures/examples-0.2/{page}.txt"
    exec(compile(path.read_text("utf-8"), path, "exec"), names)
