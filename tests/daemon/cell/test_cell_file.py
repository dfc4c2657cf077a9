"""The cell file's template, and the refusal of bad frames and limits."""

import re
from string import Template

import msgspec
import pytest

from motiond.daemon.cell.cell_file import CellFile
from motiond.daemon.cell.loading import load_cell
from motiond.daemon.jobs.library import load_library
from motiond.models import MotionError
from tests.daemon.cell_work import A, Bench
from tests.shared import ROOT


def test_three_points_on_a_line_make_no_frame(tmp_path):
    with pytest.raises(MotionError, match=r"frames\.f: xy_plane is 1 mm from the x axis"):
        Bench(tmp_path, frames={"f": {"origin": [0, 0, 0], "x_axis": [100, 0, 0], "xy_plane": [300, 1, 0]}})


def test_a_name_that_only_looks_like_a_known_one_is_refused_with_the_cause(tmp_path):
    frame = {"origin": "Tra\u0308ger", "x_axis": [100, 0, 0], "xy_plane": [0, 100, 0]}
    with pytest.raises(MotionError, match="accents are encoded unlike those of 'Träger'"):
        Bench(tmp_path, points={"Träger": {"pose": [0] * 6}}, frames={"f": frame})


def test_limits_and_frames_in_other_units_get_a_hint(tmp_path):
    with pytest.raises(MotionError, match="look like metres"):
        Bench(tmp_path, frames={"f": {"origin": [0.7, 0, 0], "x_axis": [1.3, 0, 0], "xy_plane": [0.7, 0.6, 0]}})
    with pytest.raises(MotionError, match="looks like radians"):
        Bench(tmp_path, [0] * 6, limits={"lower": [-1.5] * 6, "upper": [2.5] * 6}).run({"joints": A})


def test_the_template_loads_with_every_key_switched_on_and_the_manual_lists_them_all(tmp_path):
    template = Template((ROOT / "daemon/cell/template.toml").read_text())
    text = template.substitute(model='"hp20d"', links="", directory='"state"')
    (tmp_path / "cell.toml").write_text(re.sub(r"(?m)^# (?!policy)(?=\[|\w+ = )", "", text))
    (tmp_path / "pick.toml").write_text('[[moves]]\npoint = "pick"')
    assert load_library(load_cell(tmp_path / "cell.toml")).programs.keys() == {1}
    records = msgspec.json.schema_components([CellFile])[1]
    keys = {key for name in records.keys() - {"DhTable", "DhRow", "Tracks"} for key in records[name]["properties"]}
    quoted = " ".join(re.findall("`[^`\n]+`", (ROOT / "docs/cell-file.md").read_text()))
    assert keys - set(re.findall(r"\w+", quoted)) == set()
