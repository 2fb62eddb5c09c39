import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from grasp_sim import FAMILIES
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.config.shapes import ShapeKind
from hardgrasp.pipeline.config.sources import PRESETS
from hardgrasp.pipeline.search import policy_training
from hardgrasp.pipeline.search.preflight import load_settings
from scripts import settings_page
from tests.support import data_of, tiny_flags
from tests.user import planners


@pytest.fixture
def refused(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def check(arguments, cause):
        assert main(list(map(str, arguments))) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
        assert not Path("data").exists()

    return check


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes('\ufeffpreset = "standard"\r\nseed = 4 # Größe\r\nforce = 30\r\n'.encode())
    settings = load_settings(file, seed=5, friction=None)
    flat = settings.flat()
    assert [flat[name] for name in ("population", "force", "seed", "friction")] == [100, 30, 5, 0.5]
    assert settings.search.seed == settings.physics.seed
    assert Path(settings.run.out) == Path("data/builds/mine")


def test_shipped_settings_are_valid_and_documented():
    loaded = [load_settings(file) for file in [*PRESETS.values(), *Path("data").glob("*.toml")]]
    assert len(loaded) >= 4
    assert set(get_args(ShapeKind)) == set(FAMILIES) == set(Settings.of().shapes.families)
    assert settings_page.PAGE.read_text() == settings_page.page(), "run scripts.settings_page"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("populaton = 3", "did you mean 'population'?"),
        ("population = 'many'", "population = 'many': input should be a valid integer"),
        ("population = true", "population = True"),
        ("population = 1001", "less than or equal to 1000"),
        ("friction = nan", "finite"),
        ("grid = 64", "less than or equal to 32"),
        ("grid = 32\nextent = 0.05", "voxels of 1.56 mm"),
        ("grid = 32\npopulation = 200", "over 4,200,000"),
        ("mass = 0.2\ndensity = 500", "mass or density, not both"),
        ("density = 1.2", "density makes objects of"),
        ("min_fill = 0.5", "leave no possible volume"),
        ("friction = 0.05", "no grasp can hold"),
        ("mass = 4", "denser than steel"),
        ("min_stable = 99999", "no object has over"),
        ("policy_layers = 7", "has 5 layers"),
        ("survival = 'elitist'\nelites = 16", "must be fewer"),
        ("method = 'cma'", "'earl', 'ga' or 'random'"),
        ("preset = 'huge'", "choose from demo, standard"),
        ("[physics]\nforce = 3", "unknown table [physics]"),
        ("surface = 'blocks'\nsweep = 'lattice'", "unknown setting 'surface'"),
        ("friction = 0,5", "line 1"),
        ("policy = 'nowhere'", "no nowhere"),
        ("start_from = 'nowhere'", "nowhere does not exist"),
        ("out = 's3://parts/night'", "writes only to a folder"),
        ("scheduler = 'cluster'", "scheduler = 'cluster'"),
    ],
)
def test_bad_settings_are_refused_in_one_line(refused, text, cause):
    Path("s.toml").write_text(text)
    refused(["build", "s.toml"], cause)


def test_bad_commands_are_refused_in_one_line(refused):
    refused(["build", "absent.toml"], "cannot read the settings file absent.toml")
    refused(["build", "--generatons", "3"], "did you mean --generations?")
    refused(["label", "a.stl", "--surface", "blocks"], "unknown argument --surface")
    refused(["build", "--seed", "x"], "invalid int value")
    refused(["verify", "absent"], "no such folder")
    refused(["report", "."], "no manifest.json")
    refused(["serve", "--nightly-settings", "absent.toml"], "absent.toml")
    refused([], "COMMAND")


def test_other_peoples_files_are_left_alone(refused, tmp_path):
    (thesis := tmp_path / "report.html").write_text("mine")
    refused(["build", "--out", tmp_path], "is not a build")
    refused(["build", "--out", thesis], "is not a build")
    refused(["train-policy", "--out", thesis], "exists")
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(thesis, "mine")]


def test_resuming_with_other_settings_or_damage_is_refused(refused, built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "build")
    refused(["build", *tiny_flags(folder, seed=7, force=30)], "seed was 0, now 7; force was None")
    assert main(["verify", str(folder)]) == 0
    (folder / "gen_0002.h5").unlink()
    refused(["build", *tiny_flags(folder, generations=3)], "missing: gen_0002.h5")
    assert main(["verify", str(folder)]) == 1
    assert data_of(folder) == data_of(built)


def test_weights_are_never_unpickled(refused):
    np.savez("w.npz", **{"weights/actor.layers.0.weight": np.array([print], object)})
    refused(["build", "--no-prefect", "--policy", "w.npz", "--out", "x"], "allow_pickle=False")


def test_a_policy_that_was_just_trained_can_be_built_with(tmp_path, no_workers):
    (file := tmp_path / "small.toml").write_text("grid = 6\nextent = 0.06\npolicy_layers = 3")
    weights = str(tmp_path / "w.npz")
    assert main(["train-policy", str(file), "--out", weights, "--updates", "2"]) == 0
    flags = tiny_flags(tmp_path / "build", policy=weights, generations=0)
    assert main(["build", "--no-prefect", *flags]) == 2  # It has 3 layers, not 5.
    assert main(["build", "--no-prefect", *flags, "--policy-layers", "3"]) == 0


def test_a_policy_learns_from_a_planners_picks(tmp_path, no_workers, monkeypatch):
    monkeypatch.setattr(policy_training, "MOST_CHILDREN", 4)
    flags = ["--genome", "parts", "--planner", f"{planners.__file__}:from_above", "--updates", "2"]
    assert main(["train-policy", "--out", str(tmp_path / "w.npz"), *flags]) == 0
    with np.load(tmp_path / "w.npz") as stored:
        assert stored["plans"] >= 8
        assert stored["weights/actor.layers.4.weight"].any()  # An untrained head is all zeros.


def test_a_manifest_holds_no_password_of_a_planners_address():
    recorded = Settings.of(planner="http://me:secret@127.0.0.1:8750").recorded()
    assert recorded["planner"] == "http://me:***@127.0.0.1:8750"
