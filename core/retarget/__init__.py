"""Mapping motion between our skeleton and other humanoid rigs."""
