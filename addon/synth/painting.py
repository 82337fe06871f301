"""Meshes with a plain colour on each face."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...core.arrays import Floats, Ints
from ..takes.materials import new_material


def paint(mesh: Any, colors: Sequence[tuple[str, Any]], shades: Ints) -> None:
    """`colors` are names and linear RGB, and `shades` [F] picks one for each face."""
    mesh.materials.clear()
    for name, (red, green, blue) in colors:
        mesh.materials.append(new_material(name, (red, green, blue, 1.0), 0.75))
    mesh.polygons.foreach_set("material_index", shades.astype(np.int32))
    mesh.update()


def painted_quads(name: str, quads: Floats, colors: Sequence[tuple[str, Any]], shades: Ints) -> Object:
    """A new object of loose faces [F, 4, 3], not yet in any collection."""
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(quads.reshape(-1, 3).tolist(), [], np.arange(4 * len(quads)).reshape(-1, 4).tolist())
    paint(mesh, colors, shades)
    return bpy.data.objects.new(name, mesh)
