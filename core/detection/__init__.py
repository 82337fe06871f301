"""Video to 2D keypoints."""
