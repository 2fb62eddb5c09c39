"""Runs the scorer on a depth image or a cloud in a camera's frame. See docs/guides/camera.md."""
