"""The requirements suit the platforms that the manual names, and a bare install loads a set."""

import os
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from tests.shell import ROOT
from tests.support import run

PACKAGES = ("earl", "flows", "grasp_data", "grasp_sim", "hardgrasp", "pipeline")
DEPENDENCIES = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
CACHES = shutil.ignore_patterns("__pycache__")
LOAD = """
import importlib.util, sys
import flows.mine, hardgrasp, grasp_data

assert not importlib.util.find_spec("pydantic")
o = hardgrasp.open_build(sys.argv[1])[-1][0]
print(hardgrasp.__version__, o.pose[o.stable].shape[1:], grasp_data.verify(sys.argv[1]))
"""


def allows(requirements, package, version):
    parsed = (Requirement(line) for line in requirements if not line.startswith("#"))
    return all(version in each.specifier for each in parsed if each.name == package)


def test_make_may_take_the_open3d_that_runs_on_rhel_9():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert allows([*DEPENDENCIES, *pins], "open3d-cpu", "0.19.0")


def test_conda_forges_pybullet_is_accepted_so_that_pip_compiles_none():
    assert allows(DEPENDENCIES, "pybullet", "3.2.5")


def test_an_fsspec_that_hangs_after_a_fork_is_ruled_out():
    assert not allows(DEPENDENCIES, "fsspec", "2025.3.1")


@pytest.fixture
def source(tmp_path):
    """A copy of the packages, as an archive of the repository has them."""
    folder = tmp_path / "source"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=CACHES)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def test_a_checkout_needs_no_link_and_has_one_name_for_each_module(source):
    assert not [path for path in source.rglob("*") if path.is_symlink()]
    script = "import hardgrasp.pipeline.errors as errors; print(errors.__file__); import pipeline"
    done = run("python", "-c", script, cwd=source)
    assert done.stdout == f"{source}/pipeline/errors.py\n"
    assert "ImportError: import hardgrasp.pipeline, and not pipeline" in done.stderr


def test_an_install_with_numpy_and_h5py_alone_loads_a_set(built, source, tmp_path):
    site = tmp_path / "site"
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    run("pip", "install", *offline, "--target", site, source, check=True)
    for name in PACKAGES:
        nested = name in ("flows", "pipeline")
        files = (p.relative_to(source) for p in (source / name).rglob("*.*"))
        assert not [p for p in files if not (site / ("hardgrasp" * nested) / p).exists()]
        assert (site / name).exists() != nested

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
