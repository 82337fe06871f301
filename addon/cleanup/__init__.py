"""Flags and Clean Up on what the scene now holds."""
