"""Take the manual's picture of the live page: `.venv/bin/python -m scripts.page_picture`"""

import shutil
import tempfile
import tomllib
from pathlib import Path

from playwright.sync_api import expect

from tests.daemon.browser import chromium
from tests.daemon.harness import Daemon
from tests.daemon.page.operating import PANEL, Operator

ROOT = Path(__file__).parents[1]
EXAMPLE, PICTURE = ROOT / "deploy/machine_tending", ROOT / "docs/page.png"
OVER_THE_TRAY = {"point": "slot", "tool": "loader", "shift": [0, 0, 200]}


def take_picture(daemon, browser):
    daemon.post("/inputs", {"door_open": True})
    assert daemon.run(OVER_THE_TRAY)["outcome"] == "done"
    panel = Operator(browser, f"http://127.0.0.1:{daemon.child.client.port}/#programs", PANEL)
    panel.unlock("25")
    panel.button("Preview").click()
    expect(panel["#plan"]).to_be_visible()
    panel["#preview-time"].fill("2.6")
    panel.page.wait_for_timeout(3000)  # for the second robot to be drawn there
    panel.page.screenshot(path=PICTURE)


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        shutil.copy(EXAMPLE / "tend.toml", folder)
        tables = tomllib.loads((EXAMPLE / "cell.toml").read_text())
        daemon = Daemon(Path(folder), http={"input_timeout": 600}, streamer={"late_tick_limit": 30}, **tables)
        try:
            take_picture(daemon, browser)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
