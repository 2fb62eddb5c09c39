"""The channel, as each feature of glTF can hold it."""

import base64
import json

import DracoPy
import numpy as np
import pytest
import trimesh

from hardgrasp.pipeline.config.bodies import MeshSettings
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.meshes.assimp import import_scene
from hardgrasp.pipeline.meshes.files import read_part
from hardgrasp.pipeline.meshes.readers import read_triangles
from tests.mesh_forms import AREA, FACES, MESH, POINTS, SIDES, VOLUME

METRES = np.float32(POINTS / 1000)
KINDS = {"int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}


class Gltf:
    def __init__(self):
        self.views, self.accessors, self.primitives, self.content = [], [], [], b""

    def view(self, content, **more):
        place = {"byteOffset": len(self.content), "byteLength": len(content)}
        self.views.append({"buffer": 0} | place | more)
        self.content += content + bytes(-len(content) % 4)
        return len(self.views) - 1

    def accessor(self, values, stored=True, **more):
        kind = {"componentType": KINDS[values.dtype.name], "count": len(values)}
        kind["type"] = "VEC3" if values.ndim == 2 else "SCALAR"
        if stored:
            stride = {"byteStride": values[0].nbytes} if values.ndim == 2 else {}
            kind["bufferView"] = self.view(values.tobytes(), **stride)
        self.accessors.append(kind | more)
        return len(self.accessors) - 1

    def add(self, points, corners=None, **more):
        points = self.accessor(points) if isinstance(points, np.ndarray) else points
        if corners is not None:
            more["indices"] = self.accessor(np.uint16(corners).ravel())
        self.primitives.append({"attributes": {"POSITION": points}} | more)
        return self

    def add_draco(self, faces):
        packed = DracoPy.encode(METRES, faces, quantization_bits=20)
        draco = {"bufferView": self.view(packed), "attributes": {"POSITION": 0}}
        indices = self.accessor(np.uint32(faces).ravel(), stored=False)
        extensions = {"KHR_draco_mesh_compression": draco}
        return self.add(self.accessor(METRES, False), indices=indices, extensions=extensions)

    def text(self, nodes=({"mesh": 0},), weights=(), **more):
        uri = f"data:application/octet-stream;base64,{base64.b64encode(self.content).decode()}"
        document = {
            "asset": {"version": "2.0"},
            "scenes": [{"nodes": [0]}],
            "nodes": nodes,
            "meshes": [{"primitives": self.primitives, "weights": weights}],
            "accessors": self.accessors,
            "bufferViews": self.views,
            "buffers": [{"uri": uri, "byteLength": len(self.content)}],
        }
        return json.dumps(document | more)


def plain():
    return Gltf().add(METRES, FACES)


def fans():
    gltf = Gltf().add(METRES, FACES[16:])
    for side in SIDES:
        gltf.add(METRES[list(side)], mode=6)
    return gltf.text()


def strip():
    return Gltf().add(METRES, FACES[16:]).add(METRES, np.c_[8:17, 0:9] % 8 + (8, 0), mode=5).text()


def sparse():
    gltf, wrong = Gltf(), METRES.copy()
    wrong[[3, 12]] = 1
    changes = {
        "count": 2,
        "indices": {"bufferView": gltf.view(np.uint16([3, 12]).tobytes()), "componentType": 5123},
        "values": {"bufferView": gltf.view(METRES[[3, 12]].tobytes())},
    }
    return gltf.add(gltf.accessor(wrong, sparse=changes), FACES).text()


def quantised(normalized):
    gltf, padded = Gltf(), np.int16(np.c_[POINTS - 30, np.zeros(16)] * 100)
    gltf.add(gltf.accessor(padded, normalized=normalized), FACES)
    node = {"mesh": 0, "scale": [1e-5 * 32767**normalized] * 3, "translation": [0.03] * 3}
    return gltf.text([node], extensionsRequired=["KHR_mesh_quantization"])


def morphed():
    gltf = Gltf()
    return gltf.add(METRES / 2, FACES, targets=[{"POSITION": gltf.accessor(METRES)}]).text(
        weights=[0.5]
    )


def with_no_positions():
    gltf = plain()
    gltf.primitives.append({"attributes": {"NORMAL": gltf.accessor(METRES)}})
    return gltf.text()


def morphed_by_zeros():
    gltf = Gltf()
    targets = [{"POSITION": gltf.accessor(METRES, stored=False)}]
    return gltf.add(METRES, FACES, targets=targets).text(weights=[1])


def morphed_from_zeros():
    gltf = Gltf()
    targets = [{"POSITION": gltf.accessor(METRES)}]
    return gltf.add(gltf.accessor(METRES, stored=False), FACES, targets=targets).text(weights=[1])


def nested():
    """Mirrored and turned in a child, and moved in its parent."""
    turn = trimesh.transformations.rotation_matrix(0.7, (0, 0, 1))
    child = {"mesh": 0, "rotation": [0, 0, np.sin(0.35), np.cos(0.35)], "scale": [-2, 1, 1]}
    parent = trimesh.transformations.translation_matrix((0.1, 0.2, 0.3))
    back = np.linalg.inv(parent @ turn @ np.diag([-2, 1, 1, 1]))
    gltf = Gltf().add(np.float32(trimesh.transform_points(METRES, back)), FACES[:, ::-1])
    return gltf.text([{"children": [1], "matrix": parent.T.ravel().tolist()}, child])


FORMS = {
    "fans": fans(),
    "strip": strip(),
    "sparse": sparse(),
    "nested": nested(),
    "unindexed": Gltf().add(METRES[FACES].reshape(-1, 3)).text(),
    "lines": plain().add(METRES * 5, mode=1).text(),
    "quantised": quantised(False),
    "normalised": quantised(True),
    "morphed": morphed(),
    "no positions": with_no_positions(),
    "morphed by zeros": morphed_by_zeros(),
    "morphed from zeros": morphed_from_zeros(),
    "draco": Gltf().add_draco(FACES).text(extensionsRequired=["KHR_draco_mesh_compression"]),
    "half draco": Gltf().add_draco(FACES[:16]).add(METRES, FACES[16:]).text(),
    "textured": plain().text(extensionsRequired=["KHR_texture_basisu"]),
}


def saved(folder, text):
    (path := folder / "part.gltf").write_text(text)
    return path


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_whole_surface_wound_outwards(name, tmp_path):
    loaded = read_triangles(saved(tmp_path, FORMS[name]))
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(loaded.triangles * loaded.unit * 1000))
    assert (mesh.area, mesh.volume) == pytest.approx((AREA, VOLUME), rel=1e-4)
    np.testing.assert_allclose(mesh.bounds, MESH.bounds, atol=1e-3)


@pytest.mark.parametrize("name", ["fans", "strip", "sparse"])
def test_assimp_reads_the_same_triangles(name, tmp_path):
    ours, theirs = (
        read_triangles(saved(tmp_path, FORMS[name])),
        import_scene(FORMS[name].encode(), ".gltf"),
    )
    np.testing.assert_allclose(ours.triangles.sum(axis=1), theirs[0].sum(axis=1), atol=1e-7)


def test_it_is_in_metres_with_y_up_whatever_the_units(tmp_path):
    part = read_part(saved(tmp_path, plain().text()), MeshSettings(units="in"))
    assert (part.length, *part.up) == pytest.approx((0.06, 0, 1, 0))


def test_one_that_cannot_be_in_metres_takes_the_units_and_says_so(tmp_path):
    path = saved(tmp_path, Gltf().add(METRES * 1000, FACES).text())
    with pytest.raises(BuildError, match=r"60 m long.*--units mm makes it 0.06 m"):
        read_part(path, MeshSettings())
    part = read_part(path, MeshSettings(units="mm"))
    assert part.length == pytest.approx(0.06)
    assert "read in mm" in part.note


def test_positions_with_no_buffer_view_add_nothing_to_the_part(tmp_path):
    gltf = plain()
    gltf.add(gltf.accessor(METRES, stored=False), FACES)
    part = read_part(saved(tmp_path, gltf.text()), MeshSettings())
    np.testing.assert_allclose(part.mesh.extents, MESH.extents / 1000, atol=1e-6)
    with pytest.raises(BuildError, match="has no triangles"):
        read_part(saved(tmp_path, declaring(16)), MeshSettings())


def test_a_buffer_is_read_from_its_own_folder_only(tmp_path):
    (folder := tmp_path / "part").mkdir()
    for place in (folder, tmp_path):
        (place / "my part.bin").write_bytes(plain().content)
    path = saved(folder, plain().text(buffers=[{"uri": "my%20part.bin"}]))
    assert len(read_triangles(path).triangles) == len(FACES)
    with pytest.raises(BuildError, match="not in its folder"):
        read_triangles(saved(folder, plain().text(buffers=[{"uri": "../my%20part.bin"}])))


def declaring(count):
    gltf = Gltf()
    return gltf.add(gltf.accessor(METRES, False, count=count), FACES).text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            plain().text([*({"children": [i + 1] * 10} for i in range(9)), {"mesh": 0}]),
            "28,000,000,",
        ),
        (declaring(10**10), "10,000,000,000 vertices, over the limit"),
        (plain().text([{"children": [0]}]), "damaged"),
        (plain().text([{"mesh": 0, "skin": 0}]), "skin"),
        (plain().text(extensionsRequired=["EXT_meshopt_compression"]), "EXT_meshopt_compression"),
        (plain().text(asset={"version": "1.0"}), "version 2"),
    ],
    ids=lambda value: value[-12:],
)
def test_what_cannot_be_read_whole_is_refused_with_its_cause(text, cause, tmp_path):
    with pytest.raises(BuildError, match=f"part.gltf.*{cause}"):
        read_triangles(saved(tmp_path, text))
