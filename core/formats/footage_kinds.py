"""Which files are videos. Light to import: Blender reads it as the extension is enabled."""

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm", ".mts", ".mpg", ".mpeg", ".wmv")
