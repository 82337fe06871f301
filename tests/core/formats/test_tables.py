import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lamp_mocap.core.errors import InputError
from lamp_mocap.core.formats.tables import open_table
from lamp_mocap.core.formats.trajectories import read_trajectory
from support import shared

CLEAN = "time,left_x,left_y,score\n0.5,1904.25,-3,0.75\n1.0,12.5,2000,1\n"
VALUES = [[0.5, 1904.25, -3, 0.75], [1, 12.5, 2000, 1]]
AS_SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "blanks": "# " + CLEAN.replace(",", "  "),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case and spaces": CLEAN.replace("time,left_x,left_y", "TIME, Left X ,Left-Y"),
    "empty rows": "\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Take 3, été 2026,,\nsep=,\n" + CLEAN,
    "quotes": 'time,left_x,left_y,score\n"0,5","1904,25","-3","0,75"\n"1,0","12,5","2000","1"',
    "thousands": "time;left_x;left_y;score\n0,5;1.904,25;\u22123;0,75\n1;12,5;2.000;1\n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "two files joined": CLEAN.replace("1.0,", "time,left_x,left_y,score\n1.0,"),
    "other columns": "note,score,left_y,left_x,time\na b,0.75,-3,1904.25,0.5\n,1,2000,12.5,1\n",
}


def read(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return open_table(tmp_path / "table.csv").numbers(["time", "left_x", "left_y", "score"])


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    assert read(tmp_path, AS_SAVED[form]).tolist() == VALUES


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "n/a", "#DIV/0!", "1e300"])
def test_a_cell_with_no_value_is_nan(tmp_path, cell):
    assert np.isnan(read(tmp_path, CLEAN.replace("12.5", cell))).nonzero() == ([1], [1])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN[:-3], "line 3 has 3 values, not 4, so the file may be cut short"),
        (CLEAN.replace("12.5", "12,5"), "line 3 has 5 values"),
        (CLEAN.replace("12.5", "about 12"), "line 3 holds 'about 12'"),
        (CLEAN.replace("score", "left_x"), "2 columns named `left_x`"),
        (CLEAN.replace("left_y", "other"), "no column named `left_y`"),
        ("\0".join(CLEAN), "not a table of UTF-8 text"),
    ],
)
def test_a_bad_table_names_the_line_and_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_compressed_table_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "points.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 900)[:-20])
    with pytest.raises(InputError, match="cut short"):
        open_table(tmp_path / "points.csv.gz").numbers([0])


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 4), min_size=1, max_size=5),
    st.sampled_from([",.", ";,", ";.", "\t,", "\t.", " .", "|."]),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, rows, marks):
    lines = [
        ["time", "left_x", "left_y", "score"],
        *([repr(x).replace(".", marks[1]) for x in r] for r in rows),
    ]
    found = read(tmp_path_factory.mktemp("table"), "\n".join(map(marks[0].join, lines)))
    assert found.tolist() == [list(row) for row in rows]


@pytest.mark.parametrize(
    ("file", "poses", "seconds", "first_x"),
    [
        ("formats/tum_trajectory/freiburg1_xyz-groundtruth.txt", 3000, 30.09, 1.3563),
        ("formats/tum_trajectory/freiburg1_xyz-rgbdslam.txt", 788, 26.56, 1.344379),
        ("aria/quest3_hot3d/headset_trajectory.csv", 15, 14 / 30, 0.003497),
    ],
)
def test_real_trajectories(file, poses, seconds, first_x):
    path = read_trajectory(shared("data/" + file))
    assert len(path.time) == poses
    assert np.ptp(path.time) == pytest.approx(seconds, abs=0.01)
    assert path.position[0, 0] == pytest.approx(first_x, abs=1e-6)


def test_eurocs_header_gives_the_unit_and_the_order_of_the_quaternion(tmp_path):
    header = (
        "#timestamp [ns],p_RS_R_x [m],p_RS_R_y [m],p_RS_R_z [m],q_RS_w [],q_RS_x [],q_RS_y [],q_RS_z []\n"
    )
    (tmp_path / "data.csv").write_text(header + "2000000000,1,2,3,0.8,0.6,0,0\n")
    path = read_trajectory(tmp_path / "data.csv")
    assert [*path.time, *path.position[0], *path.quat_xyzw[0]] == pytest.approx([2, 1, 2, 3, 0.6, 0, 0, 0.8])
