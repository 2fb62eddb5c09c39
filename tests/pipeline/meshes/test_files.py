"""Every ordinary mesh file gives its true surface, and a broken one is refused by name."""

import os
import re
import struct

import numpy as np
import pytest
import trimesh

from hardgrasp.pipeline.config.bodies import MeshSettings
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.meshes import loaded
from hardgrasp.pipeline.meshes.files import mesh_files, read_part
from tests import mesh_forms as forms
from tests.mesh_forms import AREA, FACES, MESH, POINTS, POLYGONS, VOLUME, ascii_stl, obj, ply

MM = MeshSettings(units="mm")
BINARY_STL = MESH.export(file_type="stl")
LITTLE = ply("binary_little_endian")
SPECK = trimesh.creation.box((1, 1, 1)).apply_translation((9000, 0, 0))
TURNED = np.where(np.arange(len(FACES))[:, None] % 3, FACES, FACES[:, ::-1])
FORMS = {
    "polygons.obj": obj(),
    **{f"start {i}.obj": obj([np.roll(p, i) for p in POLYGONS]) for i in range(1, 8)},
    "negative.obj": "".join(f"o {i}\n{obj(POLYGONS[i::2], first=-16)}" for i in (0, 1)),
    "bom.obj": "\ufeff" + obj().replace("\n", "\r\n"),
    "tabs.obj": obj().replace(" ", "\t").replace("\n", "\n  "),
    "remarks.obj": obj().replace("\n", " # f 1 2 3\n").rstrip(),
    "points.obj": obj().replace("v 5 ", "v .5e1 "),
    "latin.obj": f"# Maß\nmtllib gone.mtl\no Gehäuse\nusemtl Grün\n{obj()}".encode("latin-1"),
    "lines.obj": obj() + "v 300 0 0\nl 1 17\np 17\n",
    "unused vertices.obj": obj(points=np.vstack([POINTS, POINTS + 1])),
    "last point.obj": obj() + "v 0 0 0\n",
    "continued.obj": obj().replace("f 9 10 11 ", "f 9 10 11 \\\n"),
    "colours.obj": obj(points=np.c_[POINTS, np.ones((16, 3))]),
    "winding.obj": obj(TURNED),
    "inside out.obj": obj(FACES[:, ::-1]),
    "two-sided.obj": obj(np.vstack([TURNED, TURNED[:, ::-1]])),
    "speck.obj": obj() + obj(SPECK.faces, SPECK.vertices, first=17),
    os.fsdecode("Gehäuse.obj".encode("latin-1")): obj(),
    "padded.stl": BINARY_STL + b"\0\0 saved by a slicer",
    "long padding.stl": BINARY_STL + b"Saved by a slicer.".ljust(60) + bytes(40),
    "low count.stl": BINARY_STL[:80] + struct.pack("<I", 16) + BINARY_STL[84:],
    "no count.stl": BINARY_STL[:80] + bytes(4) + BINARY_STL[84:],
    "solid.stl": b"solid part\n".ljust(80) + BINARY_STL[80:],
    "upper.STL": ascii_stl().upper().replace("\n", "\r\n"),
    "bom.stl": "\ufeff" + ascii_stl().replace(" ", "\t").rstrip(),
    "normals.stl": ascii_stl(normal="-1.#IND00 nan -nan(ind)"),
    "two solids.stl": ascii_stl(FACES[:9]) + "\n" + ascii_stl(FACES[9:]) + "\n\n",
    "latin.ply": ply(comment="comment Maß\n"),
    "windows.ply": ply().replace(b"\n", b"\r\n"),
    "unended.ply": ply().rstrip(),
    "little.ply": LITTLE,
    "big.ply": ply("binary_big_endian"),
    **{f"byte {b}.ply": LITTLE.replace(b"header\n\0", b"header\n%c" % b) for b in b"\n\r"},
    "camera.ply": LITTLE.replace(
        b"element vertex", b"element camera 1\nproperty float focal\nelement vertex"
    ).replace(b"header\n", b"header\n1234"),
    "remarks.off": "\ufeff" + forms.off().replace("\n", "\n# Saved today.\n", 2),
    "joined.off": forms.off().replace("\n", "", 1),
    "plain.glb": MESH.export(file_type="glb"),
    "plain.gltf": MESH.export(file_type="gltf", embed_buffers=True)["model.gltf"],
    "unsaid.dae": forms.dae(1, "Y_UP"),
}
WITH_UNITS = {
    "default.3mf": forms.three_mf("", 1),
    "inches.3mf": forms.three_mf('unit="inch"', 1 / 25.4),
    "microns.3mf": forms.three_mf('unit="micron"', 1000),
    "inches.dae": forms.dae(0.0254, "Z_UP"),
    "millimetres.step": forms.step(".MILLI.", 1),
    "centimetres.stp": forms.step(".CENTI.", 0.1),
}


def saved(folder, name, content):
    (path := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("name", FORMS | WITH_UNITS, ids=ascii)
def test_a_form_gives_the_true_surface_in_the_files_own_frame(name, tmp_path):
    settings = MM if name in FORMS else MeshSettings(units="in")
    part = read_part(saved(tmp_path, name, (FORMS | WITH_UNITS)[name]), settings)
    assert (part.mesh.area * 1e6, part.mesh.volume * 1e9) == pytest.approx((AREA, VOLUME), rel=1e-4)
    assert part.mesh.is_volume
    np.testing.assert_allclose(part.mesh.center_mass, (0.03, 0.015, 0.01), atol=1e-6)
    np.testing.assert_allclose(part.from_source[:3, 3], (-0.005, -0.007, 0), atol=1e-6)
    assert bool(part.note) == (name in ("speck.obj", "plain.glb", "plain.gltf"))
    assert tuple(part.up) == (
        (0, 1, 0) if name[-4:] in (".glb", "gltf") or "unsaid" in name else (0, 0, 1)
    )


def test_random_concave_polygons_keep_their_area(tmp_path):
    rng = np.random.default_rng(0)
    for count in rng.integers(4, 30, 20):
        angles = (np.arange(count) + rng.random(count) * 0.8) * 2 * np.pi / count
        flat = rng.uniform(10, 50, (count, 1)) * np.c_[np.cos(angles), np.sin(angles), 0 * angles]
        area = np.cross(flat, np.roll(flat, -1, 0))[:, 2].sum() / 2
        points = flat @ trimesh.transformations.random_rotation_matrix(rng.random(3))[:3, :3]
        part = read_part(saved(tmp_path, "star.obj", obj([range(count)], points)), MM)
        assert part.mesh.area * 1e6 == pytest.approx(area, rel=1e-4)


def test_the_patches_of_a_cracked_mesh_keep_their_sides(tmp_path):
    tube = trimesh.creation.annulus(15, 30, 20)
    cracked = tube.smooth_shaded
    cracked = trimesh.Trimesh(cracked.vertices + 0.01 * cracked.vertex_normals, cracked.faces)
    for faces in (cracked.faces, cracked.faces[:, ::-1]):
        part = read_part(saved(tmp_path, "tube.obj", obj(faces, cracked.vertices)), MM)
        assert part.mesh.body_count == 4
        assert part.mesh.volume * 1e9 == pytest.approx(tube.volume, rel=0.01)


@pytest.mark.parametrize(
    "name", ["latin.ply", "little.ply", "joined.off", "solid.stl", "two solids.stl", "plain.glb"]
)
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    content = saved(tmp_path, name, FORMS[name]).read_bytes()
    last = len(content) - (16 if "solids" in name else 4)
    for length in [*range(0, last, len(content) // 60), *range(last - 20, last)]:
        if not content[:length].rstrip().rpartition(b"\n")[2].startswith(b"endsolid"):
            with pytest.raises(BuildError, match=name):
                read_part(saved(tmp_path, name, content[:length]), MM)


BALL = trimesh.creation.icosphere(1, radius=25)
SECOND_OBJECT = obj(BALL.faces, BALL.vertices + 100, first=len(BALL.vertices) + 1)


@pytest.mark.parametrize("first", [1, -len(BALL.vertices)])
def test_an_obj_that_has_lost_its_last_faces_is_refused(first, tmp_path):
    text = obj(BALL.faces[BALL.triangles_center[:, 2].argsort()], BALL.vertices, first)
    lines = text.splitlines(keepends=True)
    for lost in (10, 40, 75):
        with pytest.raises(BuildError, match="seems cut short: its surface is open"):
            read_part(saved(tmp_path, "a.obj", "".join(lines[:-lost])), MM)
    with pytest.raises(BuildError, match="cut short in its last face"):
        read_part(saved(tmp_path, "a.obj", text.rpartition(" ")[0]), MM)
    with pytest.raises(BuildError, match="cut short: it ends in vertices"):
        read_part(saved(tmp_path, "a.obj", text + SECOND_OBJECT[:200]), MM)


def test_an_open_obj_may_have_unused_copies_of_its_vertices(tmp_path):
    text = obj(BALL.faces[1:], np.vstack([BALL.vertices] * 2))
    assert len(read_part(saved(tmp_path, "a.obj", text), MM).mesh.faces) == len(BALL.faces) - 1


FAR = np.array([2.5e8, -5.4e9, 4e4]) + 0.3
"""A survey's coordinates, in millimetres."""


def far_text(text):
    """Move each vertex, which is a line that ends in three numbers and is no face or normal."""
    for point in POINTS:
        moved = " ".join(map(str, point + FAR))
        text = re.sub(rf"(?m)(^|v |vertex ){forms.line(*point)}", rf"\g<1>{moved}\n", text)
    return text


def far_binary_ply(kind, order):
    head, end, body = ply(kind).partition(b"end_header\n")
    head = head.replace(b"float x", b"uchar flag\nproperty float x").replace(b"float", b"double")
    head = head.replace(b"element vertex", b"element camera 1\nproperty int focal\nelement vertex")
    rows = b"".join(struct.pack(f"{order}B3d", 1, *point) for point in POINTS + FAR)
    return head + end + b"1234" + rows + body[4 * POINTS.size :]


FAR_FORMS = {
    "a.obj": far_text(obj()),
    "a.off": far_text(forms.off()),
    "a.stl": far_text(ascii_stl()),
    "text.ply": far_text(ply().decode()),
    "little.ply": far_binary_ply("binary_little_endian", "<"),
    "big.ply": far_binary_ply("binary_big_endian", ">"),
}


@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("name", FAR_FORMS)
def test_a_part_far_from_the_origin_keeps_its_shape_and_its_place(name, align, tmp_path):
    part = read_part(saved(tmp_path, name, FAR_FORMS[name]), MeshSettings(units="mm", align=align))
    assert (part.mesh.area * 1e6, part.mesh.volume * 1e9) == pytest.approx((AREA, VOLUME), rel=1e-4)
    assert sorted(part.mesh.extents) == pytest.approx([0.02, 0.04, 0.06], abs=1e-6)
    in_file = trimesh.transform_points(part.vertices, np.linalg.inv(part.from_source))
    np.testing.assert_allclose(in_file.min(axis=0), POINTS.min(axis=0) + FAR, rtol=0, atol=1e-3)


@pytest.mark.parametrize("ending", ["stl", "ply", "glb"])
def test_a_far_part_that_was_saved_in_single_precision_is_refused(ending, tmp_path):
    content = MESH.copy().apply_translation((2.5e8, 0, 0)).export(file_type=ending)
    with pytest.raises(BuildError, match="rounds it to steps of 16: move it to the origin"):
        read_part(saved(tmp_path, f"a.{ending}", content), MM)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", obj().replace("v 5 7 0", "v nan 7 0"), "NaN or infinite"),
        ("a.stl", BINARY_STL[:100] + struct.pack("<f", np.inf) + BINARY_STL[104:], "NaN or inf"),
        ("a.obj", obj() + "f 1 2 99\n", "out of range"),
        ("a.stl", FORMS["low count.stl"][:-9], "more than the 16 faces that its header counts"),
        ("a.ply", ply().replace(b"face 10", b"face 9"), "more faces than its header counts"),
        ("a.off", forms.off().replace("16 10", "16 9"), "more faces than its header counts"),
        ("a.obj", obj([]), "only points"),
        ("a.obj", obj([(0, 0, 1)]), "no triangles"),
        ("a.step", forms.step(".MILLI.", 1)[:900], "cut short or damaged"),
        ("a.3mf", "not a zip", "cannot be read as 3MF"),
        ("a.3mf", forms.three_mf("", 100), "6 m long.*m: --scale 0.02 makes"),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_a_broken_file_is_refused_with_its_cause(name, content, cause, tmp_path):
    with pytest.raises(BuildError, match=f"{name}.*{cause}"):
        read_part(saved(tmp_path, name, content), MM)


@pytest.mark.parametrize(
    "name",
    [
        "polygons.obj",
        "padded.stl",
        "upper.STL",
        "big.ply",
        "joined.off",
        "default.3mf",
        "unsaid.dae",
    ],
)
def test_too_many_faces_are_refused_before_they_are_parsed(name, tmp_path, monkeypatch):
    monkeypatch.setattr(loaded, "MOST_FACES", 9)
    for parser in (
        "assimp_py.import_file",
        "stl.Mesh.load",
        "hardgrasp.pipeline.meshes.threemf.fromstring",
    ):
        monkeypatch.setattr(parser, None)
    with pytest.raises(BuildError, match=r"faces, over the limit of [49]"):
        read_part(saved(tmp_path, name, (FORMS | WITH_UNITS)[name]), MM)


def test_instances_are_counted_before_they_are_placed(tmp_path, monkeypatch):
    monkeypatch.setattr(loaded, "MOST_FACES", 100)
    node = '<node><instance_geometry url="#g"/></node>'
    text = FORMS["unsaid.dae"].replace("</visual_scene>", f"{node * 9}</visual_scene>")
    monkeypatch.setattr(loaded.Node, "_placed", None)
    with pytest.raises(BuildError, match="280 faces, over the limit"):
        read_part(saved(tmp_path, "many.dae", text), MM)


def test_an_implausible_size_suggests_the_units(tmp_path):
    path = saved(tmp_path, "part.obj", obj())
    with pytest.raises(BuildError, match=r"60 m long.*--units mm makes it 0.06 m"):
        read_part(path, MeshSettings())
    assert read_part(path, MeshSettings(units="mm", scale=2.0)).length == pytest.approx(0.12)


def test_a_folder_names_the_shapes_that_it_skips(tmp_path):
    for name in ("a.stl", "b.FBX", "c.stl.gz", ".d.obj", "._a.stl", "a.mtl", "notes.txt", "e"):
        (tmp_path / name).touch()
    said = []
    assert mesh_files([str(tmp_path)], said.append) == [tmp_path / "a.stl"]
    assert [line.split()[0].rpartition("/")[2] for line in said] == [".d.obj", "b.FBX", "c.stl.gz"]
