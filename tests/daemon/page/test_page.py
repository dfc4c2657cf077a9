"""What the daemon gives the live page, and to whom."""

import http.client

import numpy as np
import pytest

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.process import write_cell
from motiond.daemon.graphics.cell_drawing import draw_cell
from motiond.daemon.graphics.scene import draw_scene
from motiond.daemon.modbus.registers import JobKind, Register, to_words
from motiond.daemon.page.register_table import register_table
from tests.daemon.harness import Daemon

TOKEN = "0123456789abcdef-token"


@pytest.fixture(scope="module")
def cell(tmp_path_factory, compiled):
    tables = {"http": {"token": TOKEN}, "streamer": {"late_tick_limit": 30}, "modbus": {"heartbeat_timeout": 30}}
    zones = {"press": {"shape": "box", "center": [1700, 0, 200], "size": [400, 400, 400]}}
    yield (daemon := Daemon(tmp_path_factory.mktemp("cell"), zones=zones, **tables))
    daemon.stop()
    assert "Traceback" not in daemon.child.output.read_text()


def get(daemon, path, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", daemon.child.client.port)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response


def test_only_the_static_shell_is_served_without_the_token_and_never_in_a_frame(cell):
    shell = get(cell, "/")
    policy = shell.getheader("Content-Security-Policy")
    assert shell.status == 200 and shell.getheader("X-Frame-Options") == "DENY"
    assert "frame-ancestors 'none'" in policy and "default-src 'none'" in policy
    assert "unsafe" not in policy.partition("script-src")[2].partition(";")[0]
    for path in ("live", "jobs", "scene", "path", "registers", "reports/x", "page.html"):
        assert get(cell, f"/page/{path}").status == 401
    authorized = {"Authorization": f"Bearer {TOKEN}"}
    for query in ("live?after=x", "live?after=nan", "posture?joints=1,2", "posture?joints=1,2,3,4,5,inf"):
        assert get(cell, f"/page/{query}", **authorized).status == 400
    assert get(cell, "/page/live?tool=gone&frame=gone", **authorized).status == 200
    assert get(cell, "/page/reports/x", **authorized).status == 404
    assert get(cell, "/page/live", **authorized, **{"Sec-Fetch-Site": "cross-site"}).status == 403


@pytest.mark.parametrize("low_first", [False, True])
def test_registers_are_decoded_by_name(low_first):
    image = [0] * 200
    image[Register.CONTROL], image[Register.JOB_KIND], image[Register.PREFER] = 3, JobKind.POSE, 9
    image[Register.TARGET : Register.TARGET + 4] = to_words("f", [1100.5, float("nan")], low_first)
    image[Register.TEST_PATTERN.span] = to_words("I", [0x12345678], low_first)
    values = {register.name: register.value for register in register_table(image, 6, low_first)}
    assert (values["CONTROL"], values["JOB_KIND"], values["PREFER"]) == ("3: enable, hold", "2: pose", "9: not defined")
    assert (values["TARGET"], values["TEST_PATTERN"]) == ("1100.5  nan  0  0  0  0", "0x12345678")


def test_zones_are_drawn_where_they_are_in_mm(tmp_path):
    box = {"shape": "box", "center": [1000, 0, 200], "size": [600, 0, 400], "rotation": [0, 0, 90]}
    floor = {"shape": "plane", "point": [5000, 0, -50], "normal": [0, 0, 1]}
    write_cell(tmp_path / "cell.toml", {"zones": {"sheet": box, "floor": floor}})
    sheet, ground = draw_scene(load_cell(tmp_path / "cell.toml")).zones
    assert (min(sheet.points), max(sheet.points), sheet.faint) == ([999, -300, 0], [1001, 300, 400], False)
    assert ground.faint and np.mean(ground.points, axis=0) == pytest.approx([0, 0, -50])


def test_a_margin_is_drawn_on_the_side_that_the_robot_is_on(tmp_path):
    box = {"shape": "box", "center": [0, 0, 0], "margin": 50}
    zones = {
        "crate": box | {"center": [1500, 0, 0], "size": [200, 200, 200]},
        "fence": box | {"size": [6000, 6000, 6000], "keep": "in"},
        "ceiling": {"shape": "plane", "point": [0, 0, 2500], "normal": [0, 0, -1], "margin": 50},
    }
    write_cell(tmp_path / "cell.toml", {"zones": zones})
    crate, fence, ceiling = (zone.margin_corners for zone in draw_cell(load_cell(tmp_path / "cell.toml")).zones)
    assert (max(crate), max(fence)) == ([1650, 150, 150], [2950, 2950, 2950])
    assert np.mean(ceiling, axis=0) == pytest.approx([0, 0, 2450])
