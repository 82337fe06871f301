"""Readers of 2D keypoints."""
