import contextlib

import numpy as np
import pytest

from motiond.models import ErrorCode, MotionError
from motiond.models import csv_table as tables
from motiond.models.csv_table import joint_layouts, read_table

XYZ = ("x", "y", "z")


def read(folder, text, *layouts):
    path = folder / "table.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(path, *(layouts or [XYZ]))


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z\n1100,-2.5,0\n4,5,6\n",
        "1100,-2.5,0\n4,5,6",
        "\ufeffX;Y;Z\r\n1100;-2,5;0\r\n;;\r\n\r\n4;5;6;\r\n",
        "1100;-2,5;0\r4;5;6\r",
        "Pallet 3, left side\n\nZ [mm]\tnote\ty (mm)\tx_mm\n0\tfirst, slowly\t-2.5\t1.1e3\n6\t\t5\t+4\n",
        "# x y z\n  1100   -2.5  0\n# the second\n4 5 6\n",
        "Points taught on the left fixture\n1100 -2.5 0\n4 5 6\n",
        'sep=,\n"x", "y", "z"\nmm,mm,mm\n"1100","\N{MINUS SIGN}2,5","0"\n"x", "y", "z"\n4, 5, 6\n',
        "Maße\nx;y;z\n1100;-2.5;0\n4;5;6\n".encode("cp1252"),
    ],
)
def test_every_way_of_saving_gives_the_same_numbers(tmp_path, text):
    assert read(tmp_path, text).values.tolist() == [[1100, -2.5, 0], [4, 5, 6]]


def test_rows_keep_their_line_and_label(tmp_path):
    table = read(tmp_path, "Name,x,y,z\n\npick,1,2,3\nplace,4,5,6\n")
    assert (list(table.lines), table.labels) == ([3, 4], ["pick", "place"])


def test_joints_may_be_named_or_numbered(tmp_path):
    layouts = joint_layouts(["S", "L"])
    assert read(tmp_path, "l,s\n2,1", *layouts).values.tolist() == [[1, 2]]
    assert read(tmp_path, "Joint 2,Joint 1\n2,1", *layouts).values.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y,z\n", "no rows"),
        ("x,y,c\n1,2,3", "line 1 has no column z"),
        ("a b c\n1 2 3", "line 1 has no column x, y, z"),
        ("x,y,z,x\n1,2,3,4", "2 columns called 'x'"),
        ("x [m],y [m],z [m]\n1,2,3", "is in m"),
        ("x,y,z\nm,m,m\n1,2,3", "line 2 names the unit m"),
        ("1,2\n", "line 1 has 2 values"),
        ("1,2,3\n4,5\n", "line 2: z is empty"),
        ("1,2O,3\n4,5,6\n", "line 1: y is '2O'"),
        ("x,y,z\n1,5,2,3\n", "line 2 has 4 values"),
        ("x,y,z\n1,nan,3\n", "line 2: y is 'nan'"),
        ("x,y,z\n1,1e999,3\n", "line 2: y is '1e999'"),
        ("x,y,z\n#N/A,2,3\n4,5,6", "line 2: x is '#N/A'"),
        ("x;y;z\n1.100;2,5;3\n", "different marks"),
        ("x;y;z\n1.100;200;3\n", "'1.100' on line 2 may hold a thousands separator"),
        ('x,y,z\n"1,100",200,3\n', "'1,100' on line 2 may hold a thousands separator"),
        ("name,x,y,z\n#a,1,2,3\n", "line 2 starts with #"),
        ("name,x,y,z\na,1,2,3\nTotal,1,2,3\n", "line 3 is a summary row"),
        ('x,y,z,note\n1,2,3,"open\n4,5,6,next\n', "line 2 opens a quotation mark"),
        ("x,y,z\n1,2,3".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(MotionError, match=f"table.csv: .*{message}") as refusal:
        read(tmp_path, text)
    assert refusal.value.code == ErrorCode.INVALID_FILE


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    with pytest.raises(MotionError) as refusal:
        read(tmp_path, "1,2,3\n" * 3)
    assert refusal.value.code == ErrorCode.TOO_LARGE


def test_random_text_gives_finite_numbers_or_a_refusal(tmp_path):
    rng, accepted = np.random.default_rng(0), 0
    pieces = ["x,y,z\n", "1,2,3\n", "1,2,3\n", "1;2;3\n", *'1.,;\t\n\r"#-e ']
    for _ in range(500):
        with contextlib.suppress(MotionError):
            values = read(tmp_path, "".join(rng.choice(pieces, 4))).values
            assert values.shape[1] == 3 and np.isfinite(values).all()
            accepted += 1
    assert accepted


def test_three_decimals_beside_whole_numbers_of_their_size_are_no_thousands(tmp_path):
    (path := tmp_path / "poses.csv").write_text("x;y\n70;0\n75.853;0\n")
    assert tables.read_table(path, "xy").values[:, 0].tolist() == [70, 75.853]
    path.write_text("x;y\n0;0\n24.000;0\n")
    with pytest.raises(MotionError, match="thousands separator"):
        tables.read_table(path, "xy")
