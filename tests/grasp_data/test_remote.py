"""Against an S3 server on this machine."""

import shutil
import traceback
from pathlib import Path

import fsspec
import pytest
import s3fs
import torch

from grasp_data import DataError, GraspDataset, open_build, verify
from grasp_data.remote import check_writable, is_published, point_latest
from hardgrasp.flows.cli import main
from tests.grasp_data.sets import FORMAT_2


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)


def export(source, format, out):
    return main(["export", str(source), "--format", format, "--out", out])


def test_the_loader_opens_an_address_and_fetches_only_what_it_reads(blocks, bucket, tmp_path):
    assert export(blocks, "hardgrasp", f"{bucket}/night") == 0
    assert not list(Path().iterdir())
    theirs, ours = GraspDataset(f"{bucket}/night/"), GraspDataset(blocks)
    torch.testing.assert_close(theirs[0], ours[0])
    assert [path.name for path in tmp_path.rglob("*.h5")] == ["part_0000.h5"]
    loader = theirs.loader(8, shuffle=False, num_workers=1, timeout=60)
    torch.testing.assert_close(next(iter(loader)), ours[range(8)])
    assert verify(f"{bucket}/night") == []


def test_an_export_goes_from_one_address_to_another(bucket, capsys):
    assert export(FORMAT_2 / "build", "hardgrasp", f"{bucket}/set") == 0
    assert export(f"{bucket}/set", "acronym", f"{bucket}/acronym") == 0
    assert f"2 objects: {bucket}/acronym" in capsys.readouterr().out
    assert main(["verify", f"{bucket}/acronym"]) == 0
    assert b"license:" in fsspec.filesystem("s3").cat(f"{bucket}/acronym/README.md")
    assert export(f"{bucket}/set", "hardgrasp", "back") == 0
    assert open_build("back").manifest == open_build(FORMAT_2 / "build").manifest


def test_an_upload_that_is_cut_off_is_no_set_and_can_be_run_again(blocks, bucket, monkeypatch):
    def cut_off(fs, local, remote):
        fs.put_file(local[-1], remote[-1])
        raise ConnectionError("the line went dead")

    with monkeypatch.context() as patch:
        patch.setattr("s3fs.S3FileSystem.put", cut_off, raising=False)
        fsspec.filesystem("s3").clear_instance_cache()
        assert export(FORMAT_2 / "build", "hardgrasp", f"{bucket}/set") == 2
    (fs := fsspec.filesystem("s3")).clear_instance_cache()
    assert len(fs.find(f"{bucket}/set")) == 2
    with pytest.raises(DataError, match=r"has no manifest\.json"):
        open_build(f"{bucket}/set")
    assert export(blocks, "hardgrasp", f"{bucket}/set") == 0
    names = {Path(name).name for name in fsspec.filesystem("s3").find(f"{bucket}/set")}
    assert names == {"README.md", "manifest.json", "part_0000.h5", "part_0001.h5"}


def test_damage_at_the_address_is_found_and_damage_in_the_cache_is_mended(blocks, bucket):
    place = f"{bucket}/set"
    assert export(blocks, "hardgrasp", place) == 0
    (open_build(place).download() / "part_0000.h5").write_bytes(b"rotten")
    assert len(open_build(place)[0][0].pose) == 4
    shutil.rmtree(open_build(place).folder)
    fsspec.filesystem("s3").pipe(f"{place}/part_0001.h5", b"rotten")
    with pytest.raises(DataError, match=f"{place}/part_0001.h5 is damaged"):
        open_build(place)[0][-1]
    fsspec.filesystem("s3").rm(f"{place}/part_0001.h5")
    assert verify(place) == ["missing: part_0001.h5"]


def test_verify_checks_the_address_though_the_cache_is_whole(blocks, bucket):
    place = f"{bucket}/set"
    assert export(blocks, "hardgrasp", place) == 0
    open_build(place).download()
    fsspec.filesystem("s3").pipe(f"{place}/part_0000.h5", b"rotten")
    fsspec.filesystem("s3").rm(f"{place}/part_0001.h5")
    assert verify(place) == ["changed: part_0000.h5", "missing: part_0001.h5"]


def test_a_download_has_the_owners_latest_card_and_the_report(blocks, bucket):
    place = f"{bucket}/set"
    assert export(blocks, "hardgrasp", place) == 0
    for folder in ("first", "second"):
        files = {name: f"My {folder} {name}".encode() for name in ("README.md", "report.html")}
        fsspec.filesystem("s3").pipe({f"{place}/{name}": text for name, text in files.items()})
        assert export(place, "hardgrasp", folder) == 0
        assert {name: Path(folder, name).read_bytes() for name in files} == files


def test_a_folder_that_a_console_has_made_is_empty(blocks, bucket):
    name = bucket.removeprefix("s3://")
    fsspec.filesystem("s3").call_s3("put_object", Bucket=name, Key="set/")
    assert export(blocks, "hardgrasp", f"{bucket}/set") == 0
    assert verify(f"{bucket}/set") == []


@pytest.mark.parametrize("name", ["team", "team/nightly/set"])
def test_keys_that_are_limited_to_a_prefix_can_publish(blocks, bucket, monkeypatch, name):
    unlimited = s3fs.S3FileSystem._call_s3

    async def limited(fs, method, *arguments, **request):
        """Stands for a policy on `team/*`, under which S3 does not admit that a key is missing."""
        if not request.get("Key", request.get("Prefix", "")).startswith("team/"):
            raise PermissionError("Access Denied")
        try:
            return await unlimited(fs, method, *arguments, **request)
        except FileNotFoundError:
            raise PermissionError("Forbidden") from None

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", limited)
    check_writable(f"{bucket}/team")
    assert not is_published(f"{bucket}/team/nightly/set")
    assert export(blocks, "hardgrasp", f"{bucket}/{name}") == 0
    assert is_published(f"{bucket}/{name}")
    point_latest(f"{bucket}/team/nightly", "set")
    assert export(f"{bucket}/{name}", "hardgrasp", "back") == 0
    assert export(blocks, "hardgrasp", f"{bucket}/others") == 2


@pytest.mark.parametrize("password", ["hunter", "hunter/tiger+lily", "hunter@tiger:lily"])
@pytest.mark.parametrize("protocol", ["s3", "nowhere"])
def test_no_error_shows_a_password(blocks, bucket, capsys, protocol, password):
    place = bucket.replace("s3://", f"{protocol}://me:{password}@") + "/set"
    assert export(blocks, "stl", place) == 2
    for command in ("verify PLACE", "merge PLACE --out new", f"merge {blocks} --out PLACE"):
        assert main([word.replace("PLACE", place) for word in command.split()]) == 2
    with pytest.raises(DataError) as raised:
        open_build(place)
    said = capsys.readouterr().err + "".join(traceback.format_exception(raised.value))
    assert said.count("me:***@parts-") >= 5
    assert not [word for word in ("hunter", "tiger", "lily") if word in said]


def test_an_address_that_is_taken_or_out_of_reach_is_refused(blocks, bucket, capsys):
    fsspec.filesystem("s3").pipe(f"{bucket}/mine/notes.txt", b"mine")
    for out, cause in (
        (f"{bucket}/mine", "is not empty"),
        (f"{bucket}/mine/notes.txt", "is not empty"),
        ("s3://no-such-bucket/set", "cannot write to s3://no-such-bucket/set"),
        ("nowhere://set", "cannot write to nowhere://set"),
    ):
        assert export(blocks, "stl", out) == 2
        assert cause in capsys.readouterr().err
    assert fsspec.filesystem("s3").cat(f"{bucket}/mine/notes.txt") == b"mine"
    assert not fsspec.filesystem("s3").exists("no-such-bucket")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("command", ["build --no-prefect", "label SET", "merge SET", "bench SET"])
def test_a_command_that_writes_only_folders_refuses_an_address(command, blocks, capsys):
    flags = ["--planner", "antipodal"] * command.startswith("bench")
    assert (
        main(
            [*command.replace("SET", str(blocks)).split(), *flags, "--out", "memory://parts/night"]
        )
        == 2
    )
    assert "export" in capsys.readouterr().err
    assert not list(Path().iterdir())
