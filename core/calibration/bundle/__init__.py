"""Bundle adjustment of cameras, clocks and the floor against the people in view. Start at `adjust.py`."""
