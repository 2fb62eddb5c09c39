"""`hardgrasp view`, in a real browser."""

import csv
import io
import re
import shutil
import socket
import threading

import numpy as np
import psutil
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect

import hardgrasp
from grasp_data import open_generation
from hardgrasp.flows.cli import main
from hardgrasp.pipeline.scenes.running import make_scenes, request
from hardgrasp.pipeline.viewer.app import serve
from hardgrasp.pipeline.viewer.catalogue import Wanted
from tests.support import wait_for
from tests.user.planners import from_above, silent

WINDOW = {"width": 900, "height": 850}
SCENE = {"x": 0, "y": 200, "width": 500, "height": 450}
"""Of the picture, under any notice of viser's."""
SMALL = {"grasps": 8, "grid": 6, "workers": 1}


class Window:
    def __init__(self, page, server):
        self.page, self._server = page, server

    def distance(self):
        """From the camera to what it looks at, as the newest page has told the server."""
        clients = self._server.get_clients()
        camera = clients[max(clients)].camera
        return np.linalg.norm(camera.position - camera.look_at)

    def zoom_in(self):
        """Turn the wheel, and return the camera's distance once it has come to rest."""
        start = self.distance()
        self.page.mouse.move(250, 400)
        self.page.mouse.wheel(0, -500)
        wait_for(lambda: self.distance() < 0.95 * start)
        before, now = None, self.distance()
        while now != before:
            self.page.wait_for_timeout(1000)
            before, now = now, self.distance()
        return now

    def says(self, text):
        expect(self.page.get_by_text(text).and_(self.page.locator("div[style]"))).to_be_visible()

    def options(self, label):
        self.page.get_by_label(label, exact=True).click()
        expect((options := self.page.get_by_role("option")).first).to_be_visible()
        texts = options.all_inner_texts()
        self.page.keyboard.press("Escape")
        expect(options).to_have_count(0)
        return texts

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).click()
        self.page.get_by_role("option", name=option).first.click()

    def box(self, label):
        """The field to type into, beside a label."""
        return self.page.locator(
            f"xpath=//label[.='{label}']/following::input[not(@type='hidden')][1]"
        )

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True).first

    def picture(self):
        """Once two in a row agree. viser draws at least once a second."""
        self.page.evaluate("window.drawing = true")
        before, now = None, b""
        while now != before:
            self.page.wait_for_timeout(1500)
            before, now = now, self.page.screenshot(clip=SCENE)
        self.page.evaluate("window.drawing = false")
        return np.array(Image.open(io.BytesIO(now)).convert("RGB"))


@pytest.fixture
def view(visit, capfd):
    """Serves a folder, and gives a function that opens a window on it."""
    servers = []

    def start(path, *wanted):
        servers.append(server := serve(path, 0, Wanted(*wanted)))
        address = f"http://127.0.0.1:{server.get_port()}/?fixedDpr=0.25"
        return lambda: Window(visit(address, WINDOW), server)

    yield start
    for server in servers:
        server.stop()
    assert "Traceback" not in capfd.readouterr().err


def boxes(folder, **sides):
    folder.mkdir(exist_ok=True)
    for name, millimetres in sides.items():
        trimesh.creation.box(np.divide(millimetres, 1000)).export(folder / f"{name}.stl")
    return folder


def test_a_user_walks_through_a_build_and_plays_a_failure(built, view):
    child = next(o for o in open_generation(built) if o.parents[0])
    open_window = view(built, child.id)
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"]
    assert {host for host, _ in listening} == {"127.0.0.1"}
    window, other = open_window(), open_window()
    other.says(f"id {child.id}")
    window.button("Parent").click()
    window.says(f"id {child.parents[0]}")
    other.button("Family").click()
    expect(other.box("Find")).to_have_value(child.family)
    other.says(f"id {child.id}")
    other.page.close()

    window.choose("Grasp", re.compile(" out"))
    window.says("Chance")
    before = window.picture()
    for name in ("Play", "Pause", "Play"):
        window.button(name).click()
    window.box("Step").fill("99999")
    window.says(re.compile(r"\d+ ms, .*: \w+ out"))
    expect(window.button("Play")).to_be_enabled()
    expect(window.box("Step")).not_to_have_value("99999")
    assert (window.picture() != before).any()
    assert not any("_play" in thread.name for thread in threading.enumerate())

    window.box("Find").fill("no such thing")
    window.says("Nothing is within these limits")
    expect(window.button("Play")).to_be_disabled()
    window.button("All").click()
    window.says("Drawn:")


def test_a_damaged_generation_is_named_and_the_others_still_show(built, view, tmp_path):
    folder = shutil.copytree(built, tmp_path / "build")
    (folder / "gen_0000.h5").write_bytes((folder / "gen_0000.h5").read_bytes()[:5000])
    window = view(folder)()
    window.says("Drawn:")
    window.box("Generation").fill("0")
    window.says("gen_0000.h5 is truncated or damaged")
    expect(window.page.get_by_text("from the hardest")).to_have_count(0)
    assert window.picture().min() > 240
    window.box("Generation").fill("7")
    expect(window.box("Generation")).to_have_value("2")
    window.says("from the hardest")


def test_parts_are_found_by_name_framed_and_never_mixed_up(view, tmp_path, no_workers):
    sides = {"tiny": (12, 12, 12), "long": (480, 20, 20)}
    parts, out = boxes(tmp_path / "parts", **sides, twin=sides["tiny"]), tmp_path / "set"
    trimesh.creation.icosphere(2, radius=0.08).export(parts / "huge.stl")
    hardgrasp.label(parts, out=out, units="m", **SMALL)
    window = view(out, "twin.stl")()
    window.says("12 x 12 x 12 mm, 1.7 g")
    listed = window.options("Object")
    assert (len(listed), listed[-1]) == (3, "huge.stl: no grasp fits")
    assert any(text.startswith("tiny.stl, twin.stl: ") for text in listed)

    for name in ("tiny", "long"):
        window.choose("Object", name)
        window.says(" x ".join(map(str, sides[name])))
        rows, columns = np.nonzero(window.picture().min(axis=2) < 235)
        assert max(np.ptp(rows), np.ptp(columns)) > 150
        assert 0 < columns.min() < columns.max() < SCENE["width"] - 1

    hardgrasp.label(boxes(parts, huge=(30, 30, 30)), out=out, units="m", replace=True, **SMALL)
    window.choose("Object", "huge")
    window.says("read again")
    window.says("30 x 30 x 30 mm, 27.0 g")
    window.box("Find").fill(next(o.id for o in open_generation(out) if o.title == "long.stl")[:8])
    window.says("480 x 20 x 20 mm")


def test_a_benchmarks_failures_are_listed_and_its_planners_compared(view, tmp_path, no_workers):
    parts, out = boxes(tmp_path / "parts", a=(30, 40, 50), b=(30, 30, 30)), tmp_path / "out"
    hardgrasp.bench(parts, [from_above, silent], out=out, placements=3, grid=6, workers=1)
    rows = list(csv.DictReader((out / "picks.csv").read_text().splitlines()))
    window = view(out, "b.stl", "tests.user.planners:silent", 1)()
    window.says("Placement 1: no grasp offered")
    expect(window.page.get_by_label("Placement", exact=True)).to_have_value("1: no grasp offered")
    assert sorted(window.options("Failed picks")[1:]) == [
        f"{row['object']}, placement {row['placement']}: no grasp offered"
        for row in rows
        if row["result"] == "none"
    ]
    works = window.page.get_by_label("One that works")
    works.click()
    window.says("A grasp that works, in place of the pick")
    window.choose("Failed picks", "a.stl, placement 2")
    window.says("30 x 40 x 50 mm")
    expect(works).not_to_be_checked()
    window.choose("Show", "from_above")
    assert (rows[2]["object"], rows[2]["placement"]) == ("a.stl", "2")
    window.says(f"Placement 2: {rows[2]['outcome'].replace('_', ' ')}")
    expect(window.page.get_by_text("Its first depth image")).to_be_visible()


def test_a_scenes_grasp_is_played_and_the_users_zoom_and_place_are_kept(
    view, visit, tmp_path, no_workers
):
    parts, out = boxes(tmp_path / "parts", a=(30, 40, 50), b=(30, 30, 30)), tmp_path / "out"
    make_scenes(request(parts, scene="bin", scenes=2, per_scene=3, out=str(out), **SMALL))
    scene = open_generation(out).scene(1)
    report = visit((out / "report.html").as_uri())
    assert report.locator(".command").last.text_content() == f"hardgrasp view . --scene={scene.id}"
    window = view(out, scene.id, None, best := int(scene.chance.argmax()))()
    window.says(f"Grasp {best}: likely to hold")
    window.says("3 objects")
    window.button("Play").click()
    window.says(re.compile(r"\d+ ms, lifting: kept"))

    window.says(
        f"the amber object, {scene.target[best]}: {scene.objects[scene.target[best]].title}"
    )
    zoomed, other = window.zoom_in(), (best + 1) % len(scene.pose)
    window.choose("Grasp", f"{other}: likely")
    window.says(f"Grasp {other}: likely")
    assert window.distance() == pytest.approx(zoomed, rel=0.02)
    window.page.reload()
    window.says(f"Grasp {other}: likely")
    wait_for(lambda: window.distance() == pytest.approx(zoomed, rel=0.02), 20)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--port={port}", "cannot use port"),
        ("--object=bolt", "no object here has the name or the id bolt"),
        ("--planner=vgn", "no picks of vgn"),
        ("--placement=16", "no grasp 16"),
    ],
)
def test_what_cannot_be_shown_is_refused(flag, cause, built, capsys):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert main(["view", str(built), flag.format(port=busy.getsockname()[1])]) == 2
    assert cause in capsys.readouterr().err
