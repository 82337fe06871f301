"""Drawing panels without a window, into a layout that holds each call against Blender's own UILayout."""

import inspect
from operator import attrgetter
from types import SimpleNamespace

import bpy


class Context:
    """Blender's, with the sidebar that a window would give it."""

    region = SimpleNamespace(width=300)

    def __getattr__(self, name):
        return getattr(bpy.context, name)


class Layout:
    def __init__(self, drawn):
        vars(self)["drawn"] = drawn  # the classes that have drawn

    def __setattr__(self, name, value):
        setting = bpy.types.UILayout.bl_rna.properties[name]
        assert setting.type != "BOOLEAN" or value in (True, False), f"{name} = {value!r}"
        vars(self)[name] = value

    def __getattr__(self, name):
        function = bpy.types.UILayout.bl_rna.functions[name]
        inputs = {p.identifier: p for p in function.parameters if not p.is_output}
        required = [key for key, parameter in inputs.items() if parameter.is_required]

        def call(*args, **keywords):
            given = dict(zip(required, args, strict=False)) | keywords
            assert len(args) <= len(required) and set(required) <= given.keys() <= inputs.keys(), name
            for key, value in given.items():
                is_text = inputs[key].type == "STRING" and (value is not None or key in required)
                assert not is_text or isinstance(value, str), f"{name}({key}={value!r})"
                assert key != "icon" or value in inputs[key].enum_items, f"no icon {value}"
            return self._answer(name, given, len(function.parameters) - len(inputs))

        return call

    def _answer(self, name, given, outputs):
        for data, key in (
            ("data", "property"),
            ("dataptr", "propname"),
            ("active_dataptr", "active_propname"),
        ):
            if data in given and given[key] not in given[data].bl_rna.properties:
                given[data].path_resolve(given[key])  # a custom property, or else a ValueError
        if name == "template_list":
            owner, kind = given["dataptr"], getattr(bpy.types, given["listtype_name"])
            for index, item in enumerate(getattr(owner, given["propname"])):
                arguments = Context(), self, owner, item, 0, owner, given["active_propname"], index, 0
                count = len(inspect.signature(kind.draw_item).parameters) - 1
                stand_in(kind, self).draw_item(*arguments[:count])
                self.drawn.add(kind)
        if "operator" in given:
            return OperatorProperties(attrgetter(given["operator"])(bpy.ops).get_rna_type())
        return (self, self) if outputs == 2 else self


class OperatorProperties:
    def __init__(self, rna):
        vars(self)["rna"] = rna

    def __setattr__(self, name, value):
        assert name in self.rna.properties, f"{self.rna.identifier} has no {name}"


def stand_in(kind, layout):
    """Only Blender can make one of its classes, so this has the same methods on a plain object."""
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("lamp_mocap")]
    members = {key: value for base in ours for key, value in vars(base).items() if not key.startswith("__")}
    return type(kind.__name__, (), members | {"layout": layout, "layout_type": "DEFAULT"})()


def draw_panel(kind, drawn):
    """If Blender would show it. The classes that draw are added to `drawn`."""
    parent = getattr(bpy.types, getattr(kind, "bl_parent_id", ""), None)
    if all(not hasattr(own, "poll") or own.poll(Context()) for own in (parent, kind)):
        panel = stand_in(kind, Layout(drawn))
        for method in ("draw_header", "draw"):
            getattr(panel, method, lambda context: None)(Context())
        drawn.add(kind)
