import pytest

bpy = pytest.importorskip("bpy")


@pytest.fixture(autouse=True)
def scene():
    """An empty scene at 30 frames a second, with the extension registered."""
    import lamp_mocap

    lamp_mocap.register()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = 30
    return bpy.context.scene
