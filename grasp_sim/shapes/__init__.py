"""Turns genomes and users' meshes into shapes, which have a surface and a grid of voxels."""

from grasp_sim.shapes.parts import Part
from grasp_sim.shapes.random_parts import random_part
from grasp_sim.shapes.shape import MeshShape, Shape, Solid
from grasp_sim.shapes.smoothing import VoxelShape, smooth_solid

__all__ = ["MeshShape", "Part", "Shape", "Solid", "VoxelShape", "random_part", "smooth_solid"]
