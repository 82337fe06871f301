"""LAMP Mocap: multi-camera motion capture for Blender.

This file must not import bpy: the command line and the background jobs load the package without Blender.
"""

import os

# ONNX Runtime's official builds report their use to Microsoft unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def register() -> None:
    """Add the extension to Blender. Scripts call this before they use `addon` or the operators."""
    from .addon import registration

    registration.register()


def unregister() -> None:
    from .addon import registration

    registration.unregister()
