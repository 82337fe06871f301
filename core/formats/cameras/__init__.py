"""Readers of other tools' calibrations."""
