"""What the panels of the sidebar tab share."""

import textwrap

import bpy
from bpy.types import Context, UILayout

from ..addon.takes.lookup import active_take

# The mean width of a character of Blender's interface font, at a scale of 1.
CHARACTER_PX = 6.2


class Panel(bpy.types.Panel):
    """A panel of the tab. Subclasses set `bl_order`: Video, Track, Character, Export, Clip are 0 to 4."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "LAMP Mocap"

    def form(self) -> UILayout:
        """The layout, with labels in a column of their own."""
        assert self.layout
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout


class TakePanel(Panel):
    """Shown when there is a take."""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return active_take(context) is not None


def paragraph(
    layout: UILayout, context: Context, text: str, max_lines: int | None = None, width_px: float | None = None
) -> None:
    """Text that wraps to the sidebar's width, or to another at an interface scale of 1."""
    assert context.region and context.preferences
    width = (width_px or context.region.width / (context.preferences.system.ui_scale or 1)) - 55
    column = layout.column(align=True)
    column.scale_y = 0.8
    for line in textwrap.wrap(
        text, max(int(width / CHARACTER_PX), 12), max_lines=max_lines, placeholder="..."
    ):
        column.label(text=line, translate=False)
