"""LAMP Mocap: multi-camera motion capture for Blender.

docs/python-api.md teaches the names below. Each is imported when first used, so that enabling the extension
is quick, and the command line and background jobs need no Blender.
"""

import importlib
import os
from typing import TYPE_CHECKING

# ONNX Runtime's official builds report their use to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_MODULES = {
    "track": "analysis.checked",
    "Inspection": "analysis.inspection",
    "evaluate": "analysis.metrics",
    "InputError": "errors",
    "read_capture": "formats.captures",
    "read_motion": "formats.motions",
    "CaptureOptions": "formats.options",
    "read_result": "formats.result",
    "write_result": "formats.result",
    "read_positions": "formats.truth",
    "clean_take": "quality.cleanup",
    "find_flags": "quality.flags",
    "demo_capture": "simulation.demo",
    "make_dataset": "synthesis.dataset",
    "Recipe": "synthesis.recipe",
    "TrackSettings": "tracking.settings",
    "StreamingTracker": "tracking.stream",
}

if TYPE_CHECKING:
    from .core.analysis.checked import track as track
    from .core.analysis.inspection import Inspection as Inspection
    from .core.analysis.metrics import evaluate as evaluate
    from .core.errors import InputError as InputError
    from .core.formats.captures import read_capture as read_capture
    from .core.formats.motions import read_motion as read_motion
    from .core.formats.options import CaptureOptions as CaptureOptions
    from .core.formats.result import read_result as read_result
    from .core.formats.result import write_result as write_result
    from .core.formats.truth import read_positions as read_positions
    from .core.quality.cleanup import clean_take as clean_take
    from .core.quality.flags import find_flags as find_flags
    from .core.simulation.demo import demo_capture as demo_capture
    from .core.synthesis.dataset import make_dataset as make_dataset
    from .core.synthesis.recipe import Recipe as Recipe
    from .core.tracking.settings import TrackSettings as TrackSettings
    from .core.tracking.stream import StreamingTracker as StreamingTracker
else:
    __all__ = [*_MODULES, "register", "unregister"]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".core.{_MODULES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__


def register() -> None:
    """Add the extension to Blender. Scripts call this before they use `addon` or the operators."""
    from .addon import registration

    registration.register()


def unregister() -> None:
    from .addon import registration

    registration.unregister()
