"""The fast install keeps to pip's configuration, and the bare one loads a set."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import distribution

from scripts.install import for_uv, pip_options
from tests.shell import ROOT
from tests.support import run

PACKAGES = ("earl", "flows", "grasp_data", "grasp_sim", "hardgrasp", "pipeline")
CACHES = shutil.ignore_patterns("__pycache__")
LOAD = """
import importlib.util, sys
import flows.mine, hardgrasp, grasp_data

assert not importlib.util.find_spec("pydantic")
o = hardgrasp.open_build(sys.argv[1])[-1][0]
print(hardgrasp.__version__, o.pose[o.stable].shape[1:], grasp_data.verify(sys.argv[1]))
"""


def test_uv_is_told_what_pip_would_use(tmp_path):
    (config := tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = file:///global\nfind-links = /overridden\n"
        "extra-index-url =\n  file:///a\n  file:///b\n"
        "[install]\nindex-url = file:///install?key=value\n[download]\nno-binary = :all:\n"
    )
    env = {"PIP_CONFIG_FILE": str(config), "PIP_FIND_LINKS": "/one /two"}
    flags, variables = for_uv(pip_options(run("pip", "config", "list", env=env).stdout))
    assert [f for f in flags if "links" in f] == ["--find-links=/one", "--find-links=/two"]
    assert variables["UV_INDEX_URL"] == "file:///install?key=value"
    assert variables["UV_EXTRA_INDEX_URL"] == "file:///a file:///b"


def test_an_option_that_uv_cannot_be_told_leaves_the_install_to_pip():
    assert for_uv({"no-input": "1"})
    assert for_uv({"no-input": "1", "no-binary": "numpy"}) is None


def test_an_install_with_numpy_and_h5py_alone_loads_a_set(built, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=CACHES)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    run("pip", "install", *offline, "--target", site, source, check=True)
    for name in PACKAGES:
        linked = name in ("flows", "pipeline")
        files = (p.relative_to(source) for p in (source / name).rglob("*.*"))
        assert not [p for p in files if not (site / ("hardgrasp" * linked) / p).exists()]
        assert (site / name).exists() != linked

    for package in map(distribution, ("numpy", "h5py")):
        for top in {file.parts[0] for file in package.files} - {".."}:
            (site / top).symlink_to(package.locate_file(top))
    (tmp_path / "flows").mkdir()  # A user's own, with no __init__.py.
    (tmp_path / "flows/mine.py").touch()
    done = subprocess.run(
        [sys.executable, "-S", "-c", LOAD, built],  # -S hides this environment's packages.
        env=os.environ | {"PYTHONPATH": str(site)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.stdout == f"{distribution('hardgrasp').version} (4, 4) []\n", done.stderr
