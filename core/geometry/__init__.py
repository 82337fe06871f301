"""Rotations, lenses, trajectories and rays."""
