"""Evaluates a shape: labels its grasps, computes its fitness, and makes its stored record."""
