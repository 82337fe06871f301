"""A made-up skeleton, for tests with and without Blender."""

import numpy as np
from scipy.spatial.transform import Rotation


def made_up_bones(spine=3, arms_down=0.0):
    """{name: (parent, head)} of a stocky, long-armed figure that faces -Y."""
    bones = {"Ground": (None, (0, 0, 0)), "Hips": ("Ground", (0, 0, 0.8))}
    for k in range(spine):
        bones[f"Back{k}"] = (list(bones)[-1], (0, 0.01, 0.9 + 0.35 * k / max(spine - 1, 1)))
    chest = list(bones)[-1]
    bones |= {"Neck": (chest, (0, 0, 1.42)), "Head": ("Neck", (0, -0.02, 1.52))}
    for side, x in (("L", 1), ("R", -1)):
        arm = Rotation.from_euler("y", x * arms_down, degrees=True).apply((x, 0, 0))
        shoulder = np.array((x * 0.22, 0, 1.36))
        chains = {
            "Hips": {
                "Thigh": (x * 0.13, 0, 0.74),
                "Calf": (x * 0.16, -0.02, 0.44),
                "Foot": (x * 0.19, 0.02, 0.1),
            }
            | {"Toe": (x * 0.22, -0.14, 0.03)},
            chest: {"Clavicle": (x * 0.04, 0, 1.34), "Arm": shoulder, "Forearm": shoulder + 0.33 * arm}
            | {
                "Forearm_Twist": shoulder + 0.48 * arm,
                "Hand": shoulder + 0.63 * arm,
                "Finger": shoulder + 0.73 * arm,
            },
        }
        for parent, chain in chains.items():
            for name, head in chain.items():
                bones[f"{name}_{side}"], parent = (parent, tuple(head)), f"{name}_{side}"
    return bones
