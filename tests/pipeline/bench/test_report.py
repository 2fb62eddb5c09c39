"""A benchmark's page in a real browser, against its own `picks.csv`."""

import csv
import re
import shlex
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageColor

import hardgrasp
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.bench.report import rewrite_report, write_report
from hardgrasp.pipeline.bench.result import Bench
from hardgrasp.pipeline.pages.stage import STONE
from hardgrasp.pipeline.viewer.catalogue import locate, open_catalogue
from tests.browser import cell, chromium, cut_off, visit  # noqa: F401
from tests.user.planners import from_above, silent, topmost, wrong_frame

# ruff: noqa: F811  `visit` is a fixture.

SMALL = {"grid": 6, "workers": 1}


@pytest.fixture
def parts(tmp_path, no_workers):
    """A plate of 10 mm, and a block with an awkward name."""
    (folder := tmp_path / "parts").mkdir()
    trimesh.creation.box((0.06, 0.04, 0.01)).export(folder / "plate.stl")
    trimesh.creation.box((0.04, 0.05, 0.06)).export(folder / f"<b>it's {'long' * 20}.stl")
    return folder


def too_high(scene):
    poses, scores = from_above(scene)
    poses[:, 2, 3] += 0.2
    return poses, scores


def rows_of(folder):
    return list(csv.DictReader((folder / "picks.csv").read_text("utf-8-sig").splitlines()))


def check_failures(page, folder, monkeypatch):
    """Each planner's sentence has the table's counts, and each command opens a failed pick."""
    rows, opened = rows_of(folder), []
    for planner in {row["planner"] for row in rows}:
        own = [row for row in rows if row["planner"] == planner]
        failed = [row for row in own if row["result"] != "kept"]
        sentence = page.locator(f"h3:has-text('Where {planner} fails') + p").inner_text()
        assert f"It failed in {len(failed) or 'none'} of {len(own)} " in sentence
        named = (row["outcome" if row["result"] == "dropped" else "result"] for row in failed)
        ways = Counter(way.replace("none", "no grasp offered") for way in named)
        assert dict(re.findall(r"[:,] ([a-z ]+) \((\d+)\)", sentence)) == {
            way.replace("_", " "): str(times) for way, times in ways.items()
        }
        if failed and "solvable" in own[0]:
            solvable = sum(int(row["solvable"]) for row in failed)
            assert f"on a solvable placement: {solvable} of {len(failed)}." in sentence

    monkeypatch.chdir(folder)
    monkeypatch.setattr("hardgrasp.pipeline.viewer.app.view", lambda *given: opened.append(given))
    for figure in page.locator(".example").all():
        assert main(shlex.split(figure.locator(".command").text_content())[1:]) == 0
        path, _, wanted = opened[-1]
        place, planner = locate(catalogue := open_catalogue(path), wanted)
        grasp = catalogue.load(place).sources[planner].each[wanted.number]
        outcome = figure.locator("b").first.inner_text().removeprefix("collides, then ")
        assert (grasp.succeeds, grasp.outcome) == (False, outcome)
        assert catalogue.listing(0).titles[place[1]] == figure.locator("strong").inner_text()
    assert opened


def test_the_page_of_single_objects_tells_what_the_table_holds(parts, visit, tmp_path, monkeypatch):
    options = {"placements": 3, **SMALL}
    hardgrasp.bench(parts, silent, out=tmp_path / "last week", **options)
    out, baseline = tmp_path / "out", tmp_path / "last week"
    done = hardgrasp.bench(parts, [from_above, silent], out=out, against=baseline, **options)
    text = (page := visit(done.report.as_uri())).inner_text("body")
    assert cut_off(page) == []

    rows = rows_of(out)
    kept = sum(row["result"] == "kept" for row in rows)
    assert f"with {kept} of 6 against 0 of 6" in text
    assert any(row["object"] == "plate.stl" and row["solvable"] == "1" for row in rows)
    assert re.search(r"No regression: \S*silent lifts in 0% of 6 picks, and the baseline 0%", text)
    assert "last week" in text
    assert "This is none in picks.csv" in text
    check_failures(page, out, monkeypatch)

    first = done.report.read_text()
    done.report.unlink()
    shutil.rmtree(baseline)
    assert rewrite_report(out).read_text() == first


def test_the_page_of_clutter_tells_what_the_table_holds(parts, visit, tmp_path, monkeypatch):
    out, options = tmp_path / "out", {"scene": "pile", "scenes": 2, "per_scene": 2, **SMALL}
    done = hardgrasp.bench(parts, [topmost, too_high], out=out, **options)
    page, rows = visit(done.report.as_uri()), rows_of(out)
    assert cut_off(page) == []
    own = [row for row in rows if row["planner"].endswith("topmost")]
    kept = sum(row["result"] == "kept" for row in own)
    wholes = {
        "cleared": sum(int(row["present"]) for row in own if row["attempt"] == "0"),
        "success, of all picks": len(own),
        "success, of grasps offered": sum(row["result"] != "none" for row in own),
    }
    assert kept
    for heading, whole in wholes.items():
        row = page.locator(".results tr", has_text="topmost")
        assert cell(row, heading).startswith(f"{kept / whole:.0%} (")
    check_failures(page, out, monkeypatch)


def test_a_planner_is_not_blamed_for_an_object_that_nothing_lifts(no_workers, tmp_path):
    trimesh.creation.box((0.05, 0.05, 0.08)).export(ingot := tmp_path / "ingot.stl")
    options = {"scene": "packed", "scenes": 1, "per_scene": 1, "mass": 4, "failures": 1, **SMALL}
    done = hardgrasp.bench(ingot, topmost, out=tmp_path / "out", **options)
    text = done.report.read_text()
    assert "It is not at fault in 1 of those" in text
    assert "The attempt was on ingot.stl, of 4,000 g. No grasp was found that lifts it" in text
    assert "Its own failures" not in text

    ((name, (only,)),) = done.bench.rounds.items()
    liftable = replace(done.bench, rounds={name: [replace(only, liftable=np.array([True]))]})
    text = write_report(liftable).read_text()
    assert "Its own failures, by object: 1 on ingot.stl of 4,000 g." in text
    assert "not at fault" not in text


def test_eight_planners_can_be_read_at_any_width(visit, tmp_path, monkeypatch):
    monkeypatch.setattr("hardgrasp.pipeline.bench.charts.chart_uri", lambda axes: "data:,")
    monkeypatch.setattr("hardgrasp.pipeline.bench.report.examples", lambda *_: [])
    old = Bench.load(Path(__file__).parents[2] / "format_2/bench")
    (picks,) = old.picks.values()
    names = [f"planners/contact_graspnet.py:checkpoint_{i}" for i in range(8)]
    settings = old.settings | {"views": 2, "noise": 0.0015}
    eight = replace(old, folder=tmp_path, settings=settings, picks=dict.fromkeys(names, picks))
    page = visit(write_report(eight).as_uri())
    assert "2 depth views with 1.5 mm of noise" in page.inner_text("h1 + p")
    assert page.locator(".results td[data-heading='planner']").all_text_contents() == names
    assert page.locator("img[alt^='Success by difficulty']").count() == 8
    for width in range(390, 1400, 110):
        page.set_viewport_size({"width": width, "height": 800})
        assert cut_off(page) == []
    assert page.locator(".results thead").is_visible()


def test_each_wrong_frame_has_its_own_picture_until_it_is_mended(parts, tmp_path):
    mended = []

    def mine(scene):
        return (from_above if mended else too_high)(scene)

    def run():
        done = hardgrasp.bench(
            parts, [wrong_frame, mine], out=tmp_path / "out", placements=2, **SMALL
        )
        return done.report.read_text(), sorted(done.report.parent.glob("frame*.png"))

    text, pictures = run()
    assert [path.name for path in pictures] == ["frame-1.png", "frame-2.png"]
    assert "wrong_frame read the true mesh" in text
    red, _, blue = np.array(Image.open(pictures[0]), int).T  # The palm encloses the object.
    tint = np.subtract(*ImageColor.getrgb(STONE)[::2])
    assert np.mean((tint / 6 < red - blue) & (red - blue < tint / 2)) > 0.002

    mended.append(True)
    text, pictures = run()
    assert ([path.name for path in pictures], text.count("with its axes")) == (["frame-1.png"], 1)


def test_a_sets_report_shows_a_benchmark_in_its_folder(built, no_workers, tmp_path):
    folder = shutil.copytree(built, tmp_path / "set")
    hardgrasp.bench(folder, too_high, out=folder / "bench", placements=1)
    assert main(["report", str(folder)]) == 0
    text = re.sub("<[^>]*>", "", (folder / "report.html").read_text())
    assert "too_high fails\nIt failed in 4 of 4 picks" in text
    assert "hardgrasp view bench --planner=" in text
