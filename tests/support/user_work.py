"""What animators add to an armature, and Blender's own account of how it then plays."""

from dataclasses import dataclass

import bpy
import numpy as np
from mathutils import Quaternion

from lamp_mocap.addon.animation.keys import curves_in, fcurves_of, new_action, new_curve
from lamp_mocap.addon.animation.layers import action_holders, add_strip, place_strip
from lamp_mocap.addon.animation.poses import playing, rotation_path
from support.blender_flags import select

# The bones that the additions go on, in a take and in the made-up rig of support/characters.py.
PARTS = {
    "hips": ("pelvis", "Hips"),
    "shoulder": ("left_shoulder", "Arm_L"),
    "forearm": ("right_elbow", "Forearm_R"),
    "hand": ("left_wrist", "Hand_L"),
    "thigh": ("left_hip", "Thigh_L"),
    "shin": ("left_knee", "Calf_L"),
}


def bone(armature, part):
    return next(armature.pose.bones[name] for name in PARTS[part] if name in armature.pose.bones)


def key(curves, path, keys, indices=None):
    """Bezier keys {frame: values}, as the I key would set them."""
    for column, values in enumerate(np.reshape(list(keys.values()), (len(keys), -1)).T):
        curve = new_curve(curves, path, indices[column] if indices else column)
        for frame, value in zip(keys, values, strict=True):
            curve.keyframe_points.insert(frame, value)


def empty(name, location):
    obj = bpy.data.objects.new(name, None)
    bpy.context.scene.collection.objects.link(obj)
    obj.location = location
    return obj


def add_prop_keys(armature):
    """A bone for a prop and a custom property, both keyed in the active action."""
    select(armature)
    bpy.ops.object.mode_set(mode="EDIT")
    prop, hand = armature.data.edit_bones.new("prop"), armature.data.edit_bones[bone(armature, "hand").name]
    prop.head, prop.tail, prop.parent = hand.tail, hand.tail + hand.vector, hand
    bpy.ops.object.mode_set(mode="OBJECT")
    armature["glow"] = 0.0
    key(
        fcurves_of(armature),
        'pose.bones["prop"].location',
        {2: (0, 0, 0), 20: (0.1, 0.2, 0), 58: (0, 0, 0.3)},
    )
    key(fcurves_of(armature), '["glow"]', {1: 0.2, 30: 0.9, 55: 0.4})
    armature.update_tag()


def thin_keys(armature, every=6):
    for curve in fcurves_of(armature):
        if curve.data_path.startswith("pose") and len(points := curve.keyframe_points) > 20:
            for index in range(len(points) - 2, 0, -1):
                if index % every:
                    points.remove(points[index], fast=True)
            for point in points:
                if point.interpolation == "LINEAR":
                    point.interpolation = "BEZIER"
                    point.handle_left_type = point.handle_right_type = "AUTO_CLAMPED"
            curve.update()


def push_down(armature, offset=0.0, scale=1.0, repeat=1.0):
    animation = armature.animation_data
    action, blend, animation.action = animation.action, animation.action_blend_type, None
    strip, (first, last) = add_strip(armature, action, blend), action.frame_range
    strip.scale, strip.repeat, animation.action_blend_type = scale, repeat, "REPLACE"
    place_strip(strip, (first, last), (first + offset, first + offset + (last - first) * scale * repeat))
    return strip


def add_layer(armature, blend="COMBINE", part="shoulder", influence=1.0):
    """A new active action over the others: a bone turned with three keys, or the hips 3 cm lower."""
    if armature.animation_data.action:
        push_down(armature)
    curves, animation, own = new_action(armature, "Layer"), armature.animation_data, bone(armature, part)
    animation.action_blend_type, animation.action_influence, animation.action["user"] = blend, influence, True
    if part == "hips":
        down = (armature.matrix_world @ own.bone.matrix_local).inverted().to_3x3().col[2] * -0.03
        key(curves, own.path_from_id("location"), {1: down[:], 50: down[:]})
        return animation.action
    turns = {frame: Quaternion((0.6, 0, 0.8), angle) for frame, angle in ((5, 0.1), (25, 0.5), (50, 0.2))}
    if own.rotation_mode == "QUATERNION":
        values = {frame: np.array(turn) - (blend == "ADD") * np.eye(4)[0] for frame, turn in turns.items()}
    elif own.rotation_mode == "AXIS_ANGLE":
        values = {frame: (turn.angle, 0, blend != "ADD", 0) for frame, turn in turns.items()}
    else:
        values = {frame: turn.to_euler(own.rotation_mode)[:] for frame, turn in turns.items()}
    key(curves, rotation_path(own), values)
    return animation.action


def add_offset(armature):
    constraint = bone(armature, "hips").constraints.new("COPY_LOCATION")
    constraint.target, constraint.use_offset = empty("Offset", (0.3, 0.1, -0.02)), True
    return constraint


def add_ik(armature, part="forearm"):
    constraint = bone(armature, part).constraints.new("IK")
    constraint.target, constraint.chain_count = empty("Handle", (0.2, 0.3, 0.5)), 2
    return constraint


def duplicate(armature, linked=False):
    """With its meshes, by Shift+D or Alt+D."""
    select(armature, *armature.children)
    bpy.ops.object.duplicate(linked=linked)
    copy = next(obj for obj in bpy.context.selected_objects if obj.type == "ARMATURE")
    copy.location.y += 2
    return copy


def reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path))


def shown_heads(armature, names, frames):
    """[T, B, 3] from the scene itself, and not through the extension's own reader."""
    bones = armature.pose.bones
    return np.array(
        [[armature.matrix_world @ bones[n].head for n in names] for _ in playing(bpy.context.scene, frames)]
    )


@dataclass
class State:
    heads: np.ndarray  # [T, B, 3] of all bones
    own: np.ndarray  # [T, 4] the prop bone's location and the custom property
    layers: dict  # the keys of each of the user's layers that plays
    constraints: list


def states(frames):
    """Of every armature in the scene, by name."""
    armatures = [obj for obj in bpy.context.scene.objects if obj.type == "ARMATURE"]
    heads, own = ({obj: [] for obj in armatures} for _ in range(2))
    for _ in playing(bpy.context.scene, frames):
        for obj in armatures:
            heads[obj].append([obj.matrix_world @ each.head for each in obj.pose.bones])
            own[obj].append([*obj.pose.bones["prop"].location, obj["glow"]] if "glow" in obj else [])
    return {
        obj.name: State(
            np.array(heads[obj]),
            np.array(own[obj]),
            _layers(obj),
            [
                (b.name, c.type, c.enabled, c.target and c.target.name)
                for b in obj.pose.bones
                for c in b.constraints
            ],
        )
        for obj in armatures
    }


def _layers(obj):
    muted = [
        strip
        for track in getattr(obj.animation_data, "nla_tracks", ())
        if track.mute
        for strip in track.strips
    ]
    return {
        place: np.array([point.co for curve in curves_in(holder) for point in curve.keyframe_points])
        for place, holder in enumerate(
            h for h in action_holders(obj) if "user" in h.action and h not in muted
        )
    }
