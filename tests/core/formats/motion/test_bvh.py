import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from lamp_mocap.core.arrays import norm
from lamp_mocap.core.body.skeleton import ANKLES, BALLS, HIPS, KNEES
from lamp_mocap.core.body.soles import posed_soles, rest_soles
from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.motion.bvh import parse_bvh
from lamp_mocap.core.formats.motion.source import Source
from lamp_mocap.core.formats.motions import read_motion
from support import shared
from support.humanoids import made_up_bones


def bvh_text(frames=4, unit=100.0, up="y", without=()):
    """A figure that walks 10 cm a frame and lifts its left thigh by 5 degrees a frame."""
    bones = {name: bone for name, bone in made_up_bones().items() if name not in ("Ground", *without)}
    axes = np.eye(3) if up == "z" else np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    order = []

    def block(name, origin):
        order.append(name)
        x, y, z = unit * axes @ np.subtract(bones[name][1], origin)
        channels = "6 Xposition Yposition Zposition" if name == "Hips" else "3"
        lines = [f"{'ROOT' if name == 'Hips' else 'JOINT'} {name}", "{", f"OFFSET {x:.5f} {y:.5f} {z:.5f}"]
        lines.append(f"CHANNELS {channels} Zrotation Xrotation Yrotation")
        inner = [block(child, bones[name][1]) for child in bones if bones[child][0] == name]
        return "\n".join([*lines, *(inner or ["End Site\n{\nOFFSET 0.0 0.0 0.0\n}"]), "}"])

    tree, rows = block("Hips", (0, 0, 0)), np.zeros((frames, 3 + 3 * len(order)))
    rows[:, :3] = unit * (np.outer(np.arange(frames), (0, -0.1, 0)) + np.array([0, 0, 0.8])) @ axes.T
    rows[:, 4 + 3 * order.index("Thigh_L")] = -5 * np.arange(frames)
    table = "\n".join(" ".join(f"{value:.4f}" for value in row) for row in rows)
    return f"HIERARCHY\n{tree}\nMOTION\nFrames: {frames}\nFrame Time: 0.03333\n{table}\n"


def read(tmp_path, text):
    (tmp_path / "a.bvh").write_bytes(text.encode())
    return read_motion(tmp_path / "a.bvh")


@pytest.mark.parametrize(("unit", "up"), [(100, "y"), (1, "z"), (1000, "y")])
def test_joints_are_where_the_channels_put_them(tmp_path, unit, up):
    (track,) = read(tmp_path, bvh_text(unit=unit, up=up)).tracks
    hip, knee = (np.array(made_up_bones()[name][1]) for name in ("Thigh_L", "Calf_L"))
    expected = hip + Rotation.from_euler("x", -15, degrees=True).apply(knee - hip) + (0, -0.3, 0)
    assert np.allclose(track.joints[3, 4] - track.pelvis[0], expected - (0, 0, 0.8), atol=1e-4)
    assert np.allclose(track.time, np.arange(4) / 30)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(".", ","),
        lambda text: text.replace("\n{", " {").replace(" ", "\t"),
        lambda text: "Exported by hand\n" + text.upper(),
        lambda text: text.replace("Frames: 4", "Frames: 5"),
    ],
)
def test_files_as_people_save_them_give_the_same_motion(tmp_path, change):
    clean, changed = (read(tmp_path, text).tracks[0] for text in (bvh_text(), change(bvh_text())))
    assert np.array_equal(clean.joints, changed.joints) and np.array_equal(clean.time, changed.time)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (bvh_text()[:900], "no MOTION"),
        (bvh_text()[:-40], "cut short"),
        (bvh_text().replace("Frames: 4", "Frames: 9"), "4 of its 9 frames"),
        (bvh_text().replace("Frames: 4", "Frames: 99999999999"), "the limit is"),
        (bvh_text().replace(" -15.0000 ", " nan "), "NaN or infinity in frame 4"),
        (bvh_text().replace("0.03333", "0"), "0 frames a second"),
        (bvh_text().replace("}", "", 1), "braces"),
        (bvh_text().replace("CHANNELS 3", "CHANNELS 4", 1), "CHANNELS of 'Back0'"),
        (bvh_text(without=["Arm_R"]), "right upper arm, right forearm, right hand"),
        ("ROOT a {" * 2000 + bvh_text(), "joints, and the limit"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_bad_file_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=f"a.bvh.*{words}"):
        read(tmp_path, text)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_shuffled_words_give_motion_or_one_error(tmp_path):
    rng, words, refused = np.random.default_rng(0), re.split(r"(\s+)", bvh_text(frames=2)), 0
    for _ in range(ROUNDS := 150):
        changed = list(words)
        for place in rng.integers(len(words), size=2):
            changed[place] = rng.choice([words[rng.integers(len(words))], "", "1e8", "-0", "{", "inf"])
        try:
            assert np.isfinite(read(tmp_path, "".join(changed)).tracks[0].points).all()
        except InputError:
            refused += 1
    assert ROUNDS / 3 < refused < ROUNDS


# The thigh is its OFFSET's length in the file's unit; a file of no usual unit gets an average leg.
@pytest.mark.parametrize(
    ("name", "seconds", "thigh_m"),
    [
        ("accad_Male1_B3_Walk", 182 / 30, 0.455),
        ("cmu1_jumping_jacks", 124 / 30, 0.42),
        ("cmu_daz_09_01", 144 / 120, 0.37),
        ("cmu_motionbuilder_01_01", 2750 / 120, 0.395),
        ("fair1_dab", 338 / 30, 0.41),
        ("rokoko_jesse_dance", 1006 / 100, 0.43),
    ],
)
def test_real_files_stand_on_flat_feet(name, seconds, thigh_m):
    (track,) = read_motion(shared(f"data/bvh/{name}.bvh")).tracks
    assert track.time[-1] == pytest.approx(seconds, abs=1e-3)
    assert norm(track.joints[0, 1] - track.joints[0, 4]) == pytest.approx(thigh_m, abs=0.02)
    turns = track.turns()
    lowest = posed_soles(track.rest_points, turns, track.joints)[..., 2].min((1, 2))
    assert abs(np.percentile(lowest, 3)) < 0.045 and np.median(turns[:, [9, 15], 2, 1], 0).min() > 0.85
    assert np.percentile(turns[:, 7:9, 2, 1], 90) > 0.97
    # Knees bend backward and elbows forward, or a limb would be twisted half a turn.
    assert np.median(track.pose_rotvecs[:, 4:6, 0]) > 0
    assert np.median(track.pose_rotvecs[:, 18:20, 1] * (-1, 1)) > 0


@pytest.mark.parametrize("name", ["cmu1_jumping_jacks", "cmu_motionbuilder_01_01", "fair1_dab"])
def test_files_with_more_joints_than_ours_are_followed_closely(name):
    bvh, (track,) = parse_bvh(Source(path := shared(f"data/bvh/{name}.bvh"))), read_motion(path).tracks
    names = [joint.name for joint in bvh.joints]
    ends = [
        next(names.index(n) for n in options.split() if n in names)
        for options in ("Hips", "LeftAnkle LeftFoot", "LeftWrist LeftHand", "Head")
    ]
    theirs, ours = bvh.posed(ends)[1][-len(track) :], track.joints[:, [0, 7, 20, 15]]
    theirs, ours = (norm(points[:, 1:] - points[:, :1]) for points in (theirs, ours))
    misses = abs(theirs * ours[0, 0] / theirs[0, 0] - ours).mean(0)
    assert (misses < (1e-6, 0.005, 0.01)).all()


def test_legs_follow_hips_that_move_on_the_pelvis():
    bvh, (track,) = parse_bvh(Source(path := shared("data/faults/motion/hips.bvh"))), read_motion(path).tracks
    names = [f"{side}{part}" for part in ("UpLeg", "Leg", "Foot") for side in ("Left", "Right")]
    theirs = bvh.posed([[joint.name for joint in bvh.joints].index(name) for name in names])[1]
    misses = theirs[..., [0, 2, 1]] * (1, -1, 1) * 0.0254 / 0.45 - track.joints[:, HIPS + KNEES + ANKLES]
    assert norm(misses - misses.mean((0, 1))).max() < 0.003


def test_a_toe_joint_under_the_ankle_is_not_the_ball():
    (track,) = read_motion(shared("data/faults/motion/forefoot.bvh")).tracks
    tips = rest_soles(track.rest_points)[..., 2].max(1) - track.rest_points[ANKLES, 2]
    assert (
        tips == pytest.approx([0.222, 0.222], abs=0.015) and abs(track.pose_rotvecs[:, BALLS, 0]).max() < 0.05
    )
