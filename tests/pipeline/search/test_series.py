# ruff: noqa: F811  `bucket` is a fixture.

import shutil
from datetime import UTC, datetime

import fsspec
import pytest

from grasp_data import DataError, GraspDataset, open_build, open_generation
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.runtime.folder import locked
from hardgrasp.pipeline.search.builder import build
from hardgrasp.pipeline.search.series import next_in_series
from tests.grasp_data.buckets import bucket, s3  # noqa: F401
from tests.grasp_data.sets import block, stored
from tests.support import tiny


def on(day):
    return datetime(2030, 1, day, tzinfo=UTC)


def days_in(root):
    return [int(path.name[8:10]) for path in sorted(root.glob("2030*"))]


def night(root, day, series="fresh", **options):
    """A stand-in for its build, which records what it was to start from."""
    with next_in_series(tiny(root), series, on(day), **options) as settings:
        folder = stored(settings.run.out, [block((2, day, 9))])
        manifest = open_build(folder).manifest
        manifest.settings["start_from"] = settings.flat()["start_from"]
        manifest.write(folder)
        (folder / "report.html").touch()


def test_a_hardening_series_carries_its_objects_forward_and_resumes(tmp_path, no_workers):
    def real_night(day, stop=False):
        asked = tiny(tmp_path, generations=0, population=2, grasps=8)
        with next_in_series(asked, "harden", on(day)) as settings:
            with pytest.raises(BuildError, match="another build"), locked(tmp_path):
                pass
            folder = build(settings).parent
            if stop:
                raise KeyboardInterrupt
        return open_build(folder)

    first = real_night(1)
    with pytest.raises(KeyboardInterrupt):
        real_night(2, stop=True)
    second = real_night(3)
    assert (tmp_path / "latest").resolve() == second.folder == tmp_path / "2030-01-02_000000"
    assert set(second[0].ids) == set(first[0].ids)
    assert first.folder.name in second.manifest.settings["policy"]
    assert first.manifest.settings["seed"] != second.manifest.settings["seed"]


def test_latest_does_not_move_to_a_damaged_build(tmp_path, built):
    night(tmp_path, 1)
    with (
        pytest.raises(BuildError, match=r"missing: gen_0001\.h5"),
        next_in_series(tiny(tmp_path), "fresh", on(2), keep=1) as settings,
    ):
        shutil.copytree(built, settings.run.out, ignore=shutil.ignore_patterns("gen_0001.h5"))
    assert open_build(tmp_path / "latest").folder.name == "2030-01-01_000000"


@pytest.mark.parametrize(("series", "left"), [("fresh", [4, 5]), ("harden", [3, 4, 5])])
def test_only_the_last_sets_stay_with_any_that_they_started_from(tmp_path, series, left):
    (tmp_path / "mine").mkdir()
    for day in range(1, 6):
        night(tmp_path, day, series, keep=2)
    assert days_in(tmp_path) == left
    assert (tmp_path / "mine").exists()


def test_a_set_that_is_in_use_stays_and_none_goes_unasked(tmp_path):
    night(tmp_path, 1)
    night(tmp_path, 2)
    assert days_in(tmp_path) == [1, 2]
    with locked(tmp_path / "2030-01-01_000000"):
        night(tmp_path, 3, keep=1)
    assert days_in(tmp_path) == [1, 3]


def test_each_set_is_published_and_none_is_deleted_before_that(tmp_path, bucket):
    root, place = tmp_path / "nights", f"{bucket}/nights"
    night(root, 1, publish=place, keep=1)
    with pytest.raises(DataError, match="cannot write to"):
        night(root, 2, publish="s3://no-such-bucket/nights", keep=1)
    assert days_in(root) == [1, 2]
    assert open_build(f"{place}/latest").address == f"{place}/2030-01-01_000000"
    night(root, 3, publish=place, keep=1)
    assert days_in(root) == [3]
    assert len(fsspec.filesystem("s3").glob(f"{place}/*/README.md")) == 3
    assert GraspDataset(f"{place}/latest").objects.ids == open_generation(root / "latest").ids


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--nightly-keep=0", "at least its latest"),
        ("--nightly-publish=sets", "takes an address"),
        ("--nightly-publish=s3://no-such-bucket/sets", "cannot write to"),
    ],
)
def test_serve_refuses_at_once_what_would_fail_in_the_night(
    flag, cause, bucket, capsys, monkeypatch
):
    monkeypatch.setattr("hardgrasp.flows.serving.serve_deployments", None)  # It must not get there.
    assert main(["serve", flag]) == 2
    assert cause in capsys.readouterr().err
