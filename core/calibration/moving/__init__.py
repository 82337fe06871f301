"""One moving camera: its path and lens from the background, and its scale and vertical from the people."""
