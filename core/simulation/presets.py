"""The names of the built-in rigs and mounts. Light to import: Blender's panels list them."""

# Each preset: what it is, and its usual mount.
PRESETS = {
    "aria-gen1": ("Aria Gen 1: two side fisheyes and the colour camera", "head"),
    "aria-gen2": ("Aria Gen 2: four fisheyes", "head"),
    "quest3": ("Quest 3: the two front fisheyes", "head"),
    "stereo": ("Stereo Pair: two cameras 12 cm apart, on a tripod", "fixed"),
    "phone": ("Phone: one camera, held upright", "hand"),
    "studio": ("Studio Ring: four cameras around the stage", "fixed"),
    "ankle": ("Ankle Height: two fisheyes, as on a floor robot", "fixed"),
    "overhead": ("Overhead: one fisheye that looks down from the ceiling", "fixed"),
}
MOUNTS = {
    "fixed": "The cameras are where the rig puts them, and follow its recorded trajectory if it has one",
    "still": "The cameras hold their first pose",
    "head": "The rig is worn on the head of someone who watches the others",
    "hand": "The rig is held by someone who films the first person",
}
