"""OpenUSD with its physics schemas: a stage for each object, and one for the gripper."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade
from scipy.spatial.transform import Rotation
from trimesh.convex import convex_hull

from grasp_data.exports.assets import CLOSING_SPEED, Link, assets, links_of
from grasp_data.exports.common import Export
from grasp_data.mesh import Floats, Ints
from grasp_data.records import GraspObject


def write(export: Export, out: Path) -> None:
    """Writes a stage for each object and for the gripper, with the stored grasps."""
    for name, o in assets(export, out):
        _save(_object(name, o), out / f"{name}.usd")
    gripper = _gripper(export.selection.gripper, float(export.selection.physics["friction"]))
    _save(gripper, out / "gripper.usd")


def _save(stage: Usd.Stage, path: Path) -> None:
    """Writes a stage. Its layer could not be passed instead, as that dies with the stage."""
    stage.GetRootLayer().Export(str(path))


def _object(name: str, o: GraspObject) -> Usd.Stage:
    """Returns a stage with one rigid body: its mass, its surface, and its pieces as colliders."""
    stage, root = _stage(name, float(o.friction))
    UsdPhysics.RigidBodyAPI.Apply(root)
    moments, axes = np.linalg.eigh(o.inertia)
    axes[:, 0] *= np.linalg.det(axes)
    mass = UsdPhysics.MassAPI.Apply(root)
    mass.CreateMassAttr(float(o.mass))
    mass.CreateCenterOfMassAttr(Gf.Vec3f(0))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
    mass.CreatePrincipalAxesAttr(Gf.Quatf(*Rotation.from_matrix(axes).as_quat(scalar_first=True)))

    _add_mesh(stage, f"/{name}/surface", o.vertices, o.faces)
    UsdGeom.Scope.Define(stage, f"/{name}/pieces")
    for number, corners in enumerate(o.pieces):
        hull = convex_hull(corners)
        piece = _add_mesh(stage, f"/{name}/pieces/piece_{number}", hull.vertices, hull.faces)
        piece.CreatePurposeAttr(UsdGeom.Tokens.guide)  # So it is not drawn.
        _make_collider(piece.GetPrim())
        collider = UsdPhysics.MeshCollisionAPI.Apply(piece.GetPrim())
        collider.CreateApproximationAttr(UsdPhysics.Tokens.convexHull)
    return stage


def _gripper(gripper: Mapping[str, Any], friction: float) -> Usd.Stage:
    """Describes an articulation with a free palm. The left finger follows the driven right one."""
    stage, root = _stage("gripper", friction)
    UsdPhysics.ArticulationRootAPI.Apply(root)
    palm, *fingers = links_of(gripper)
    hand = _add_link(stage, palm, 0.0)
    travel = float(gripper["stroke"]) / 2
    bodies = [_add_link(stage, finger, finger.opens_along * travel) for finger in fingers]
    UsdPhysics.FilteredPairsAPI.Apply(bodies[0]).CreateFilteredPairsRel().AddTarget(
        bodies[1].GetPath()
    )
    right, left = (
        _add_slide(hand, body, finger.opens_along, travel)
        for body, finger in zip(bodies, fingers, strict=True)
    )

    # The one drive bears both fingers' forces. It is a damper, so its target is a speed.
    force = 2 * float(gripper["force"])
    drive = UsdPhysics.DriveAPI.Apply(right, UsdPhysics.Tokens.linear)
    drive.CreateMaxForceAttr(force)
    drive.CreateStiffnessAttr(0.0)
    drive.CreateDampingAttr(force / CLOSING_SPEED)

    # USD has no gear of its own. PhysX's keeps left + gearing * right at 0, and it goes by the
    # name of a rotation even on a slide.
    left.AddAppliedSchema("PhysxMimicJointAPI:rotX")
    left.CreateRelationship("physxMimicJoint:rotX:referenceJoint", False).AddTarget(right.GetPath())
    left.CreateAttribute("physxMimicJoint:rotX:gearing", Sdf.ValueTypeNames.Float, False).Set(-1.0)
    return stage


def _add_link(stage: Usd.Stage, link: Link, x: float) -> Usd.Prim:
    body = UsdGeom.Xform.Define(stage, f"/gripper/{link.name}")
    body.AddTranslateOp().Set(Gf.Vec3d(x, 0, 0))
    UsdPhysics.RigidBodyAPI.Apply(body.GetPrim())
    UsdPhysics.MassAPI.Apply(body.GetPrim()).CreateMassAttr(link.mass)
    for number, box in enumerate(link.boxes):
        cube = UsdGeom.Cube.Define(stage, body.GetPath().AppendChild(f"box_{number}"))
        cube.AddTranslateOp().Set(Gf.Vec3d(*box[:3]))
        cube.AddScaleOp().Set(Gf.Vec3f(*box[3:]))  # A cube reaches from -1 to 1.
        _make_collider(cube.GetPrim())
    return body.GetPrim()


def _add_slide(hand: Usd.Prim, finger: Usd.Prim, opens_along: int, travel: float) -> Usd.Prim:
    """Adds a joint whose position is the finger's distance from the middle."""
    joint = UsdPhysics.PrismaticJoint.Define(hand.GetStage(), f"{finger.GetPath()}_joint")
    joint.CreateBody0Rel().AddTarget(hand.GetPath())
    joint.CreateBody1Rel().AddTarget(finger.GetPath())
    joint.CreateAxisAttr(UsdPhysics.Tokens.x)
    turn = Gf.Quatf(1) if opens_along > 0 else Gf.Quatf(0, 0, 0, 1)  # Half a turn about z.
    joint.CreateLocalRot0Attr(turn)
    joint.CreateLocalRot1Attr(turn)
    joint.CreateLowerLimitAttr(0.0)
    joint.CreateUpperLimitAttr(travel)
    return joint.GetPrim()


def _stage(name: str, friction: float) -> tuple[Usd.Stage, Usd.Prim]:
    """Starts a stage in SI units, with a default prim and a material of this friction."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    root = UsdGeom.Xform.Define(stage, f"/{name}").GetPrim()
    stage.SetDefaultPrim(root)
    material = UsdShade.Material.Define(stage, f"/{name}/material")
    surface = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    surface.CreateStaticFrictionAttr(friction)
    surface.CreateDynamicFrictionAttr(friction)
    return stage, root


def _make_collider(prim: Usd.Prim) -> None:
    """Lets a prim collide with its stage's friction. A material on its parent would not count."""
    stage = prim.GetStage()
    material = UsdShade.Material.Get(
        stage, stage.GetDefaultPrim().GetPath().AppendChild("material")
    )
    UsdPhysics.CollisionAPI.Apply(prim)
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material, materialPurpose="physics")


def _add_mesh(stage: Usd.Stage, path: str, vertices: Floats, faces: Ints) -> UsdGeom.Mesh:
    mesh = UsdGeom.Mesh.Define(stage, path)
    mesh.CreatePointsAttr(vertices.astype(np.float32))
    mesh.CreateFaceVertexCountsAttr([3] * len(faces))
    mesh.CreateFaceVertexIndicesAttr(faces.ravel().tolist())
    mesh.CreateExtentAttr(np.array([vertices.min(axis=0), vertices.max(axis=0)], np.float32))
    mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    return mesh
