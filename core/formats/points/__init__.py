"""Other tools' 3D points, as truth or as another method's result."""
