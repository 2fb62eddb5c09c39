"""`import hardgrasp`, as a user's script meets it."""

from pathlib import Path

import pytest
import trimesh

import hardgrasp
from hardgrasp.pipeline.errors import BuildError
from tests.support import TINY, data_of, run

SCRIPT = """
import sys
import flows.mine, hardgrasp, pipeline

assert flows.mine.MINE and pipeline.MINE
labelled = hardgrasp.label("box.stl", "labelled", grid=6, grasps=8, workers=1)
assert labelled[0][0].stable.any()
assert hardgrasp.judge("box.stl", labelled[0][0].poses_in_source(), workers=1).kept.any()
assert not {"torch", "deap", "prefect"} & set(sys.modules)
hardgrasp.build(out="built", workers=1, **%r)
try:
    hardgrasp.build(populaton=3)
except hardgrasp.BuildError as error:
    print(error)
assert sys.modules["pipeline"] is pipeline
"""


@pytest.fixture
def box(tmp_path):
    trimesh.creation.box((0.06, 0.03, 0.02)).export(path := tmp_path / "box.stl")
    return path


def test_it_works_beside_a_users_own_pipeline_and_flows(box, built, tmp_path):
    (tmp_path / "flows").mkdir()
    for name in ("pipeline.py", "flows/__init__.py", "flows/mine.py"):
        (tmp_path / name).write_text("MINE = True")
    (tmp_path / "script.py").write_text(SCRIPT % (TINY | {"generations": 0}))
    done = run("python", "script.py", cwd=tmp_path)
    assert "did you mean 'population'?" in done.stdout, done.stderr
    assert done.returncode == 0, done.stderr
    assert data_of(tmp_path / "built") == data_of(built)[:1]
    assert run("hardgrasp", "--version", cwd=tmp_path).stdout.split() == [
        "hardgrasp",
        hardgrasp.__version__,
    ]


def test_a_bad_file_is_named_and_the_good_ones_are_kept(box, tmp_path):
    assert hardgrasp.BuildError is BuildError
    with pytest.raises(BuildError, match=r"absent\.obj does not exist"):
        hardgrasp.label([box, tmp_path / "absent.obj"], tmp_path / "set", grasps=8, workers=1)
    assert [o.source.file for o in hardgrasp.open_build(tmp_path / "set")[0]] == [box.name]
    with pytest.raises(BuildError, match="no mesh was given"):
        hardgrasp.label([], tmp_path / "none")


def test_every_public_name_is_there_and_in_the_reference():
    reference = Path("docs/reference/python.md").read_text()
    for name in hardgrasp.__all__:
        assert hasattr(hardgrasp, name)
        assert f"`{name}" in reference
