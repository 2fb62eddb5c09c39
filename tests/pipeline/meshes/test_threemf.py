"""A 30 mm cube, as slicers save it among volumes that are not printed as the part."""

import zipfile

import numpy as np
import pytest
import trimesh

from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.meshes.files import mesh_files
from hardgrasp.pipeline.meshes.parts_table import facts_of
from hardgrasp.pipeline.meshes.readers import read_triangles

CUBE, BAR = trimesh.creation.box((30, 30, 30)), trimesh.creation.box((10, 10, 80))
OPEN_BAR = trimesh.Trimesh(BAR.vertices, BAR.faces[1:])
WHOLE, PIERCED = 27_000, 24_000
ITEM = '<item objectid="3"/>'


def mesh_object(id_, mesh, attributes="", inside=""):
    points = "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in mesh.vertices)
    faces = "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in mesh.faces)
    body = f"<mesh><vertices>{points}</vertices><triangles>{faces}</triangles></mesh>"
    return f'<object id="{id_}" {attributes}>{inside}{body}</object>'


def group(id_, members, attributes=""):
    components = "".join(f'<component objectid="{i}" {attributes}/>' for i in members)
    return f'<object id="{id_}"><components>{components}</components></object>'


def model(objects, items=""):
    return (
        '<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" '
        'xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06">'
        f"<resources>{objects}</resources><build>{items}</build></model>"
    )


def bambu(subtype, bar=BAR):
    parts = f'<part id="1" subtype="normal_part"/><part id="2" subtype="{subtype}"/>'
    return {
        "3D/3dmodel.model": model(group(3, (1, 2), 'p:path="/3D/Objects/o.model"'), ITEM),
        "3D/Objects/o.model": model(mesh_object(1, CUBE) + mesh_object(2, bar, 'type="other"')),
        "Metadata/model_settings.config": f'<config><object id="3">{parts}</object></config>',
    }


def prusa(kind):
    volumes = "".join(
        f'<volume firstid="{i}" lastid="{i + 11}">'
        f'<metadata key="volume_type" value="{k}"/></volume>'
        for i, k in ((0, "ModelPart"), (12, kind))
    )
    return {
        "3D/3dmodel.model": model(mesh_object(3, CUBE + BAR), ITEM),
        "Metadata/Slic3r_PE_model.config": f'<config><object id="3">{volumes}</object></config>',
    }


def beside(**bar):
    objects = mesh_object(3, CUBE) + mesh_object(2, BAR, **bar)
    return {"3D/3dmodel.model": model(objects, ITEM + '<item objectid="2"/>')}


CURA = '<metadatagroup><metadata name="cura:anti_overhang_mesh">True</metadata></metadatagroup>'
ELSEWHERE = {
    "_rels/.rels": '<all><Relationship Target="/a.model" Type="x/3dmodel"/></all>',
    "a.model": model(mesh_object(3, BAR), '<item objectid="3" p:path="/3D/B.model"/>'),
    "3D/B.model": model(mesh_object(3, CUBE)),
}


def plate(*items):
    """Object 3 is the cube, 2 the bar, and 1 a ring that fits round the cube."""
    ring = trimesh.creation.annulus(25, 30, 10, sections=8)
    objects = mesh_object(3, CUBE) + mesh_object(2, BAR) + mesh_object(1, ring)
    placed = (
        f'<item objectid="{id_}" transform="1 0 0 0 1 0 0 0 1 {x} 0 0" printable="{printable}"/>'
        for id_, x, printable in items
    )
    return {"3D/3dmodel.model": model(objects, "".join(placed))}


def saved(folder, files):
    with zipfile.ZipFile(path := folder / "part.3mf", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def read(folder, files):
    path = saved(folder, files)
    return trimesh.Trimesh(**trimesh.triangles.to_kwargs(read_triangles(path).triangles))


@pytest.mark.parametrize(
    ("files", "volume"),
    [
        (bambu("negative_part"), PIERCED),
        (bambu("support_blocker"), WHOLE),
        (bambu("modifier_part"), WHOLE),
        (prusa("NegativeVolume"), PIERCED),
        (prusa("SupportEnforcer"), WHOLE),
        (beside(attributes='type="support"'), WHOLE),
        (beside(inside=CURA), WHOLE),
        (ELSEWHERE, WHOLE),
        (plate((2, 100, 0), (3, 0, 1), (2, 0, "false")), WHOLE),
    ],
)
def test_only_what_would_be_printed_is_read(files, volume, tmp_path):
    mesh = read(tmp_path, files)
    np.testing.assert_allclose(mesh.bounds, CUBE.bounds)
    assert mesh.volume == pytest.approx(volume)


@pytest.mark.parametrize("files", [bambu("normal_part"), prusa("ModelPart"), beside()])
def test_a_second_part_is_read(files, tmp_path):
    assert read(tmp_path, files).extents.tolist() == [30, 30, 80]


@pytest.mark.parametrize(
    ("items", "widths"),
    [
        ([(3, 0, 1), (3, 99, 0), (2, 300, 1)], {"part.3mf#1": 30, "part.3mf#3": 10}),
        ([(3, 0, 1), (1, 0, 1)], {"part.3mf#1": 30, "part.3mf#2": 60}),
        ([(3, 0, 1), (3, 99, 1), (2, 20.01, 1)], {"part.3mf#1": 40.01, "part.3mf#2": 30}),
        ([(3, 0, 1), (3, 30, 1)], {"part.3mf": 60}),
    ],
    ids=["apart", "one inside a ring", "two of three touch", "all touch"],
)
def test_each_separate_object_of_a_plate_is_a_part(items, widths, tmp_path):
    saved(tmp_path, plate(*items))
    files = mesh_files([tmp_path])
    assert mesh_files(files) == files
    found = {file.name: np.ptp(read_triangles(file).triangles[..., 0]) for file in files}
    assert found == pytest.approx(widths)


def test_a_tables_row_may_name_a_plate_or_one_of_its_objects(tmp_path):
    files = mesh_files([saved(tmp_path, plate((3, 0, 1), (2, 99, 1)))])
    (table := tmp_path / "parts.csv").write_text("file,density\npart.3mf,1200\npart.3mf#2,2700")
    assert [facts.density for facts in facts_of(files, str(table))] == [1200, 2700]


INSTANCES = mesh_object(12, CUBE) + "".join(group(i, [i + 1] * 10) for i in range(3, 12))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (bambu("negative_part", OPEN_BAR), "negative volume.*not closed"),
        ({"3D/3dmodel.model": model(INSTANCES, ITEM)}, "12,000,000,000 faces, over the limit"),
        ({"3D/3dmodel.model": model(group(3, [7]), ITEM)}, "object 7 .* is missing"),
        (plate((3, 0, 0)), "no printable object"),
        (plate((3, 0, 1), (2, 99, 1)), "separate objects, which are part.3mf#1, part.3mf#2"),
        (beside(inside="<beamlattice/>"), "beamlattice"),
    ],
)
def test_what_cannot_be_read_whole_is_refused_with_its_cause(files, cause, tmp_path):
    with pytest.raises(BuildError, match=f"part.3mf.*{cause}"):
        read(tmp_path, files)
