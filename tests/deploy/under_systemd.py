"""Run as process 1 of new namespaces: starts a real systemd with the unit, and puts it through its life."""

import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil

from motiond.daemon.cell.loading import load_cell
from motiond.daemon.client.http import Client
from motiond.drivers.sim.plant import Plant
from tests.daemon.harness import limit_shares, until

PRIVATE_SYSTEM = """
mount -t tmpfs none /run; mount -t tmpfs none /sys/fs/cgroup; ip link set lo up
mkdir -p /run/systemd/system /run/systemd/journal /run/user /run/none
for group in . init.scope app.slice motiond.service app.slice/motiond.service; do
    mkdir -p /sys/fs/cgroup/systemd/$group; touch /sys/fs/cgroup/systemd/$group/cgroup.procs
done
"""


def systemctl(*arguments):
    return subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True).stdout.strip()


def show(name):
    return systemctl("show", "motiond", "--value", "-p", name)


def main(folder):
    assert os.getpid() == 1, "this mounts over /run, so it runs only in namespaces of its own"
    subprocess.run(["sh", "-ec", PRIVATE_SYSTEM], check=True)
    journal, entries = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), []
    journal.bind("/run/systemd/journal/socket")
    threading.Thread(target=lambda: entries.extend(iter(lambda: journal.recv(1 << 16), b"")), daemon=True).start()
    os.environ.update(XDG_RUNTIME_DIR="/run/user", HOME="/run/user", SYSTEMD_UNIT_PATH=str(folder / "units"))
    os.environ.update(SYSTEMD_GENERATOR_PATH="/run/none", SYSTEMD_ENVIRONMENT_GENERATOR_PATH="/run/none")
    subprocess.Popen(["/lib/systemd/systemd", "--user", "--log-target=console"])
    until(lambda: show("LoadState") == "loaded")

    systemctl("start", "motiond")
    config = folder / "etc/cell.toml"
    client, robot = Client.for_cell(config), load_cell(config).robot
    assert client.request("GET", "/status")["state"] == "idle"
    until(lambda: show("StatusText") == "idle")
    until(lambda: any(b"MOTIOND_EVENT=ready\n" in entry and b"MOTIOND_DRIVER=sim\n" in entry for entry in entries))
    print("ready, with journal fields")
    with config.open("a") as cell:
        cell.write("points.rest.joints = [0, 0, 0, 0, 0, 0]\ntools.pin.pose = [0, 0, 90, 0, 0, 0]  # by hand\n")
    systemctl("reload", "motiond")
    client.request("POST", "/teach", b'{"name": "here", "tool": "pin"}')
    assert "# by hand\n\n[points.here]" in config.read_text() and config.stat().st_mode & 0o777 == 0o640
    assert "here" in client.request("GET", "/cell")["points"]
    client.request("POST", "/jobs", b'{"moves": [{"point": "rest"}], "dry_run": true}')

    for restarts, hung in enumerate(("service", "streamer"), 1):
        service = int(show("MainPID"))
        children = psutil.Process(service).children()
        (streamer,) = (child.pid for child in children if "motiond.daemon.streamer" in child.cmdline())
        os.kill(service if hung == "service" else streamer, signal.SIGSTOP)
        until(lambda: int(show("NRestarts")) == restarts, 90)  # noqa: B023
        if hung == "streamer":  # systemd would do this, but here it has no real control group to signal
            os.kill(streamer, signal.SIGKILL)
        until(lambda: show("ActiveState") == "active", 90)
        print(f"restarted by the watchdog when the {hung} hung")

    client.request("POST", "/reset")
    job = client.request("POST", "/jobs", b'{"moves": [{"joints": [170, 0, 0, 0, 0, 0]}]}')
    until(lambda: client.request("GET", "/status")["progress"] > 15)
    systemctl("stop", "motiond")
    _, setpoints = Plant(folder / "var/state", robot.home).setpoints()
    assert (show("ActiveState"), show("Result")) == ("inactive", "success")
    assert max(limit_shares(setpoints, robot.limits)) <= 1 and 0 < np.degrees(setpoints[-1, 0]) < 169
    until(lambda: any(job["id"].encode() in entry and b"MOTIOND_OUTCOME=aborted" in entry for entry in entries))
    print("stopped on a ramp")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
