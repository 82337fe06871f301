"""A take's objects in the scene: armatures, bodies, cameras and the floor, and what is stored with them."""
