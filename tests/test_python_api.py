import re
import subprocess
import sys

from support import ROOT


def test_the_documented_examples_run_without_blender(tmp_path):
    page = (ROOT / "docs/python-api.md").read_text("utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert len(examples) > 5
    script = "\n".join([*examples, "import sys", "assert not {'bpy', 'torch'} & set(sys.modules)"])
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "report.html").exists()
