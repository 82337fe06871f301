"""What `motions.read_motion` opens, for file browsers and messages. It loads at once."""

MOTION_SUFFIXES = (".npz", ".pt", ".pkl", ".smpl", ".json", ".bvh")
MOTION_KINDS = (
    "a LAMP Mocap result (.npz), AMASS (.npz), GVHMR (hmr4d_results.pt), WHAM, AIST++ or GLAMR (.pkl), "
    ".smpl, Meta's LAMP (.json) or BVH"
)
