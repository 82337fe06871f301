"""The whole pipeline as arrays in, arrays out. Nothing here imports bpy."""
