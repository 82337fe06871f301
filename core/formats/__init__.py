"""Readers and writers. Axes and units are converted here, once."""
