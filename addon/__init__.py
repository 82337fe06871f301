"""Blender's side: scene building, retargeting, rendering, settings and background jobs."""
