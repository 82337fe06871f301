"""Checking a capture's world, cameras and clocks against the people in it."""
