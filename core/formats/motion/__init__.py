"""Readers of other tools' motion. `formats.motions.read_motion` chooses among them."""
