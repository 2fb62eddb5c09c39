"""The cache of compiled code, and the vector type that the fast engine is written in."""

import os
import sys

import numpy as np
import pytest
from numba import njit

from grasp_sim import compiling, lanes
from grasp_sim.triangle_tree import faces_in_box
from tests.support import run

# Numba tests a folder by making a temporary file in it, and root may write to any.
READ_ONLY = """
import sys, tempfile
make = tempfile.TemporaryFile
def refuse(*arguments, dir=None, **options):
    if not str(dir).startswith(sys.argv[1]):
        raise PermissionError(dir)
    return make(*arguments, dir=dir, **options)
tempfile.TemporaryFile = refuse

import earl.overlap, grasp_data.raster, hardgrasp.pipeline.planners.scorer.cloud
from grasp_sim.fast.trial import run_trials
print(run_trials.stats.cache_path)
"""


@pytest.mark.parametrize("temporary_is_writable", [True, False])
def test_it_imports_with_a_read_only_install_and_home(tmp_path, temporary_is_writable):
    writable = tmp_path if temporary_is_writable else "/nowhere"
    done = run(sys.executable, "-c", READ_ONLY, writable, env={"TMPDIR": str(tmp_path)})
    private = tmp_path / f"hardgrasp-compiled-{os.getuid()}"
    assert done.stdout.startswith(str(private) if temporary_is_writable else "None"), done.stderr
    assert private.stat().st_mode & 0o077 == 0


def test_an_edit_to_any_imported_module_outdates_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "_PACKAGE", tmp_path)
    (tmp_path / "fast").mkdir()
    sources = {
        "top.py": "from grasp_sim.fast.middle import (\n    step,\n)\n",
        "fast/middle.py": "from grasp_sim import bottom\nfrom .beside import TURN\n",
        "fast/beside.py": "TURN = 1\n",
        "bottom.py": "STEP = 1\n",
        "other.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    digest, outdates = compiling._digest_with_imports.__wrapped__, []
    for name, text in sources.items():
        before = digest(tmp_path / "top.py")
        (tmp_path / name).write_text(text + "# Edited.\n")
        outdates.append(digest(tmp_path / "top.py") != before)
    assert outdates == [True, True, True, True, False]


def _sum_in_order(numbers):
    total = 0.0
    for i in range(len(numbers)):
        total += numbers[i]
    return total


def test_a_subroutine_rounds_as_python_does_whoever_calls_it():
    """Otherwise the code that a process compiles may round unlike that which it caches."""
    numbers = np.random.default_rng(0).normal(size=1000)
    subroutine = compiling.subroutine(_sum_in_order)
    caller = njit(fastmath=True)(lambda given: subroutine(given))
    assert caller(numbers) == _sum_in_order(numbers)


def mix(numbers, out):
    a, b = lanes.load(numbers, 0), lanes.load(numbers, 8)
    larger = lanes.where(a > b, a, b) - lanes.maximum(a, b) + lanes.minimum(a, 0.5)
    lanes.store(out, 1, lanes.copysign(lanes.sqrt(abs(a)) / 2 + larger * b, -b))
    mask = lanes.bitmask((a < b) & (a > -1.0) | (b < -1.0))
    return lanes.total(a), lanes.lane(b, 3), mask, lanes.lowest_bit(mask)


def test_compiled_lanes_compute_what_numpy_does():
    numbers, ours, theirs = np.random.default_rng(0).normal(size=16), np.zeros(9), np.zeros(9)
    assert njit(mix)(numbers, ours) == pytest.approx(mix(numbers, theirs))
    assert ours == pytest.approx(theirs)


def test_the_tree_misses_no_triangle_with_a_corner_in_a_box(solids):
    body, rng, axes = solids[0].body, np.random.default_rng(0), tuple(map(tuple, np.eye(3)))
    found, counts, search = body.tree.scratch(), [], njit(lambda *a: faces_in_box(*a))
    for centre in body.vertices[rng.integers(len(body.vertices), size=10)]:
        low, high = tuple(centre - 0.01), tuple(centre + 0.01)
        count = search(body.tree, axes, (0.0, 0.0, 0.0), low, high, found)
        inside = (np.abs(body.triangles - centre) < 0.01).all(axis=2).any(axis=1)
        assert set(np.flatnonzero(inside)) <= set(found[:count])
        counts.append(count)
    assert max(counts) < len(body.faces) / 4
