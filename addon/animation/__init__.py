"""Reading and editing any object's animation: keys, NLA layers and poses. Nothing here knows of takes."""
