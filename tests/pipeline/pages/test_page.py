"""A set's report, in a real browser."""

import base64
import io
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import hardgrasp
from grasp_data import open_build, open_generation
from hardgrasp.pipeline.pages import write_report
from hardgrasp.pipeline.training import report as improvement
from hardgrasp.pipeline.training.history import Round, RunHistory
from tests.browser import cell, cut_off
from tests.grasp_data.sets import block, row_of
from tests.pipeline.pages.made_up import picked, sharded


def defined_words(page):
    return set(page.locator("#words + dl dt").all_text_contents())


def test_a_builds_report_has_each_kind_of_failure_and_fits_a_phone(built, visit):
    page, build = visit((built / "report.html").as_uri()), open_build(built)
    clips = page.locator(".animations img").all()
    counts = build.manifest.generations[-1].stats["outcomes"]
    failures = {name.replace("_", " ") for name, count in counts.items() if count} - {"held"}
    assert {clip.get_attribute("alt").partition(" as ")[2] for clip in clips} == failures != set()
    for content in (clip.get_attribute("src").partition(",")[2] for clip in clips):
        assert Image.open(io.BytesIO(base64.b64decode(content))).n_frames > 1
    assert page.locator(".map img").count() == len(build.archive().cells)

    assert cut_off(page) == []
    gallery = page.locator(".objects img").all()[:3]
    assert len({picture.bounding_box()["y"] for picture in gallery}) == 1
    assert gallery[0].evaluate("image => image.naturalWidth >= 2 * image.width")


def test_a_newcomer_is_told_what_a_build_is(built, visit):
    page, last = visit((built / "report.html").as_uri()), open_generation(built)
    assert "The labels are simulated in PyBullet" in page.inner_text("body")
    holding = f"The {last.stable_shares().mean():.0%} that hold is not a planner's success rate"
    assert holding in page.inner_text("#hold-and-lift")
    ours = {"chance", "child", "confident", "fitness", "generation", "genome", "hold"}
    ours |= {"method", "set aside", "similarity", "split", "sweep", "swung out"}
    assert ours - defined_words(page) == set()
    assert "island" not in defined_words(page)

    starting = set(open_generation(built, 0).ids)
    captions = page.locator(".last figcaption").all_inner_texts()
    assert ["never evolved" in text for text in captions] == [id_ in starting for id_ in last.ids]


@pytest.mark.parametrize("of_scenes", [False, True])
def test_a_set_of_shards_gives_its_splits_and_examples_that_run(
    of_scenes, tmp_path, visit, no_workers, monkeypatch, capsys
):
    held_out = [block(split="test"), block((2, 2, 9), "test")]
    shards = [[row_of([o], id=o.id) if of_scenes else o] for o in held_out]
    page = visit(write_report(sharded(tmp_path / "set", *shards)).as_uri())
    assert cut_off(page) == []
    rows = page.locator("h2:text-is('Splits') ~ .rows tbody tr").all()[:3]
    splits = [[cell(row, heading) for heading in ("split", "objects", "grasps")] for row in rows]
    assert splits == [["train", "0", "0"], ["validation", "0", "0"], ["test", "2", "4"]]
    monkeypatch.chdir(tmp_path / "set")
    for example in page.locator("pre").all_text_contents():
        exec(example, {})
    assert re.findall(r"(\d), 4, 4", capsys.readouterr().out) == ["4", "1"]


def test_a_search_against_a_planner_is_told_by_family_and_cause(tmp_path, visit, no_workers):
    founder, plate = block(), block((9, 9, 1))
    objects = [
        picked(plate, "none", "none", "kept", solvable=False),
        picked(founder, "kept", "kept", "kept"),
        picked(block((3, 9, 5), family=founder.id), "swung_out", "slid_out", "swung_out"),
    ]
    page = visit(write_report(sharded(tmp_path / "set", objects)).as_uri())
    assert cut_off(page) == []
    assert page.locator(".family h3").all_inner_texts() == [
        "Family 1 (flat shape): 1 object, lifted in 1 of 3 picks",
        "Family 2 (compact shape): 2 objects, lifted in 3 of 6 picks",
    ]
    refused, swung = page.locator(".cause").all()
    for words in ("offers no grasp", "No grasp that lifts it from this", "never evolved"):
        assert words in refused.inner_text()
    for words in ("swings out", "Object 2.1 is lifted in 0 of 3", "90 x 50 x 30 mm, 135 g"):
        assert words in swung.inner_text()
    assert (refused.locator("img").count(), swung.locator("img").count()) == (1, 2)
    assert "never evolved" not in swung.inner_text()
    assert "never evolved. Lifted in 3 of 3 picks" in page.inner_text(".family li")


def test_a_stored_search_sets_its_planners_lifts_beside_the_share_that_holds(tmp_path, no_workers):
    folder = shutil.copytree(Path(__file__).parents[2] / "format_2/against", tmp_path / "set")
    lifts = np.mean(open_generation(folder).read("picks/outcome") == "kept")
    assert f"evolved against lifts in {lifts:.0%} of its picks" in write_report(folder).read_text()


def test_an_improvements_page_fits_a_phone_and_shows_a_rare_failure(tmp_path, visit):
    shares = {"kept": 399 / 400, "dropped": 1 / 400, "collides": 0, "none": 0}
    first = Round(None, "", shares, [0.98, 0.9996], {"training": 1}, picks=400)
    settings = {"planner": "a/long/path/to/" * 4 + "mine.py:plan", "scenes": 2, "trials": 1}
    history = RunHistory(tmp_path, settings, [first, replace(first, failures=[0.5])])
    page = visit(improvement.write_report(history).as_uri())
    assert cut_off(page) == []
    assert cell(page.locator("tbody tr").last, "success") == "99.8% (98% to 99.96%)"
    assert {"round", "pick", "dropped"} <= defined_words(page)


def test_a_parts_report_gives_its_mass_and_its_resting_poses(tmp_path, visit, no_workers):
    trimesh.creation.box((0.06, 0.04, 0.02)).export(part := tmp_path / "<i>brick.stl")
    hardgrasp.label(part, out=(out := tmp_path / "set"), protocol="table", grasps=9, grid=6)
    page, (o,) = visit((out / "report.html").as_uri()), open_generation(out)
    text, row = page.inner_text("body"), page.locator("tr", has_text="brick.stl")
    assert cut_off(page) == []
    assert (cell(row, "file"), cell(row, "mass")) == ("<i>brick.stl", "48.0 g")
    assert "never evolved" not in text
    assert not re.search(r"\b1 (labelled )?(object|grasp)s", text)
    assert re.findall(r"(\d+)% of drops", text) == [f"{100 * p:.0f}" for p in o.resting_probability]
