"""Colours and materials."""

from typing import Any

import bpy

from ...core.colors import PALETTE

# The custom property that tells our materials from the user's.
MADE_HERE = "lamp_mocap"


def person_color(person: int) -> tuple[float, float, float, float]:
    return (*PALETTE[person % len(PALETTE)], 1.0)


def new_material(name: str, color: tuple[float, float, float, float], roughness: float) -> Any:
    """A plain material that looks alike in the solid viewport and in renders."""
    material: Any = bpy.data.materials.new(name)
    material[MADE_HERE] = True
    material.diffuse_color, material.roughness = color, roughness
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    inputs = shader_of(material).inputs
    inputs["Base Color"].default_value, inputs["Roughness"].default_value = color, roughness
    return material


def is_ours(material: Any) -> bool:
    return MADE_HERE in material


def shader_of(material: Any) -> Any:
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")
