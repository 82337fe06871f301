"""LAMP Mocap: multi-camera motion capture for Blender.

This file must not import bpy: the command line and the background jobs load the package without Blender.
"""
