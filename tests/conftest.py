import numpy as np
import pytest

import flows  # noqa: F401  Turns Prefect's telemetry off, for subprocesses too.
from grasp_sim import FAMILIES, Solid, random_shape
from pipeline.builder import build
from tests.support import tiny


@pytest.fixture(scope="session")
def solids():
    """One of each family, roughened."""
    from grasp_sim import repair

    rng = np.random.default_rng(1)
    shapes = [random_shape(rng, 10, (90, 200), family) for family in FAMILIES]
    return [Solid(repair(v ^ (rng.random(v.shape) < 0.04)), 0.01, 0.2) for v in shapes]


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of an unbroken tiny build. Copy it before changing it."""
    return build(tiny(tmp_path_factory.mktemp("reference") / "build", workers=2)).parent
