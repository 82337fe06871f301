"""The skeleton, its kinematics, and the meshes that dress it."""
