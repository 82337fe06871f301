"""`clips`: a folder of motions, of which one is bad."""

import pytest

from lamp_mocap.core.formats.result import write_result
from support.takes import walking_take

pytest.importorskip("bpy")


def test_one_bad_file_does_not_stop_the_rest_and_nothing_is_replaced(cli, tmp_path):
    (folder := tmp_path / "takes").mkdir()
    write_result(walking_take(people=2, seconds=0.5), folder / "walk.npz")
    for name in ("walk.bvh", "broken.mp4", "notes.txt"):
        (folder / name).write_text("not motion")
    command = ["clips", folder, "-o", out := tmp_path / "out", "--format", "bvh", "--origin"]
    status, written, error = cli(*command)
    assert (
        status == 2 and "1 of 3 clips, and none of broken.mp4, walk.bvh" in error and "Traceback" not in error
    )
    assert [path.name for path in out.iterdir()] == ["walk_npz.bvh"] and "walk_npz.bvh" in written

    (out / "walk_npz.bvh").write_text("the user's")
    assert "exists already" in cli(*command)[2]
    (folder / "broken.mp4").unlink()
    assert "none of walk.bvh" in cli(*command, "--resume")[2]
    assert (out / "walk_npz.bvh").read_text() == "the user's"
    assert "is also the input" in cli("clips", folder, "-o", folder)[2]
