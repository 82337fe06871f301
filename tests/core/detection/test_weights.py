import io
import tarfile

import pytest

from lamp_mocap.core.detection import weights
from lamp_mocap.core.errors import InputError


def test_offline_with_no_weights_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "BUNDLED", tmp_path / "absent")
    with pytest.raises(InputError, match="online access"):
        weights.blazepose_files(tmp_path, online=False)


def test_with_no_npm_no_other_model_stands_in(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "BUNDLED", tmp_path / "absent")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"Install Node\.js"):
        weights.blazepose_files(tmp_path, online=True)
    assert not list(tmp_path.iterdir())


def test_a_package_that_is_not_googles_is_refused(tmp_path, monkeypatch):
    def pack(command, cwd, **more):
        with tarfile.open(f"{cwd}/other.tgz", "w:gz") as archive:
            for source in weights.SOURCES.values():
                member = tarfile.TarInfo(f"package/{source.member}")
                member.size = 5
                archive.addfile(member, io.BytesIO(b"other"))

    monkeypatch.setattr(weights.shutil, "which", lambda name: name)
    monkeypatch.setattr(weights.subprocess, "run", pack)
    with pytest.raises(InputError, match="not as Google published it"):
        weights.fetch_blazepose(tmp_path / "out")
    assert not (tmp_path / "out").exists()
